"""A proxy that counts the requests on their way to a storage server, and can turn some away as a busy S3 does."""

import re
import socket
import socketserver
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from tests.servers.process import HOST

_REQUEST = re.compile(rb"([A-Z]+) (\S+) HTTP/1\.1\r\n")
_SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


@dataclass
class Proxy:
    """`requests` are by kind: `LIST`, `COPY`, or else the method. `sent` and `received` are the client's bytes."""

    port: int = 0
    requests: Counter[str] = field(default_factory=Counter)
    sent: int = 0
    received: int = 0
    busy: Counter[str] = field(default_factory=Counter)
    """How many more requests of each kind are answered with SlowDown."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def reset(self) -> None:
        self.requests, self.sent, self.received = Counter(), 0, 0

    def note_sent(self, data: bytes) -> bytes | None:
        """A client waits for each answer, so a request always starts a read. Gives the proxy's own answer, if any."""
        with self.lock:
            self.sent += len(data)
            if request := _REQUEST.match(data):
                kind = _kind(request[1].decode(), request[2], data)
                self.requests[kind] += 1
                if self.busy[kind]:
                    self.busy[kind] -= 1
                    head = f"HTTP/1.1 503 Slow Down\r\nContent-Length: {len(_SLOW_DOWN)}\r\nConnection: close\r\n\r\n"
                    return head.encode() + _SLOW_DOWN * (kind != "HEAD")
        return None

    def note_received(self, data: bytes) -> None:
        with self.lock:
            self.received += len(data)


def _kind(method: str, target: bytes, data: bytes) -> str:
    if b"list-type=" in target or b"comp=list" in target:
        return "LIST"
    return "COPY" if b"-copy-source:" in data.partition(b"\r\n\r\n")[0].lower() else method


@contextmanager
def counting_proxy(port: int) -> Iterator[Proxy]:
    proxy = Proxy()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((HOST, port)) as server:
                answers = threading.Thread(target=_pass, args=(server, self.request, proxy.note_received), daemon=True)
                answers.start()
                _pass(self.request, server, proxy.note_sent)
                answers.join()

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 256

    with Server((HOST, 0), Relay) as listener:
        proxy.port = listener.server_address[1]
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            listener.shutdown()


def _pass(source: socket.socket, sink: socket.socket, note) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            if answer := note(data):
                source.sendall(answer)
                break
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
