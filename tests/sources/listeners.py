"""Small servers on loopback that misbehave."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from tests.servers.process import HOST


@contextmanager
def listener(handle):
    """Calls ``handle`` with each connection, and yields the server."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                handle(self.request)

    with socketserver.ThreadingTCPServer((HOST, 0), Handler) as server:
        server.port = server.server_address[1]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def answering(answer):
    """Says ``answer`` to whatever it is told, and waits for the client to leave."""

    def handle(client):
        while client.recv(4096):
            client.sendall(answer)

    return listener(handle)


def proxy(port, lets_through):
    """Forwards to ``port``, and hangs up on a request that ``lets_through`` refuses."""

    def handle(client):
        with socket.create_connection((HOST, port)) as server:
            while True:
                ready = select.select([client, server], [], [])[0][0]
                data = ready.recv(65536)
                if not data or (ready is client and not lets_through(data)):
                    return
                (server if ready is client else client).sendall(data)

    return listener(handle)
