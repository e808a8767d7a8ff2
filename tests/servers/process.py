"""Run a server as a child process that cannot outlive this one, in a folder that does not either."""

import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

HOST = "127.0.0.1"
START_TIMEOUT = 240
# Without these, cloud libraries ask a metadata service for credentials, and Spark listens on the machine's address.
ENVIRONMENT = {"AWS_EC2_METADATA_DISABLED": "true", "DO_NOT_TRACK": "1", "SPARK_LOCAL_IP": HOST}

Command = Sequence[str | Path]


class ServerError(Exception):
    """A server could not be fetched or started."""


@contextmanager
def scratch(name: str) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=f"catalift-{name}-")).resolve()
    # The pause lets a server that is being stopped at the same moment finish writing.
    with _if_killed("sh", "-c", 'sleep 2; rm -rf "$0"', folder):
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def free_port(*also_plus: int) -> Iterator[int]:
    """Reserve a port, and those at the given distances above it, against other test runs."""
    while True:
        # Outgoing connections take their ports from above this range.
        port = random.SystemRandom().randrange(10_000, 22_000)
        with ExitStack() as reserved:
            try:
                for number in (port, *(port + offset for offset in also_plus)):
                    # Holding the UDP port claims the number, and leaves the TCP port to a server that is slow to start.
                    reserved.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind((HOST, number))
                    with socket.socket() as probe:
                        probe.bind((HOST, number))
            except OSError:
                continue
            yield port
            return


def listening(port: int) -> bool:
    with socket.socket() as client:
        client.settimeout(1)
        return client.connect_ex((HOST, port)) == 0


def run(command: Command, folder: Path, *, env: Mapping[str, str] = {}, user: int | None = None) -> str:
    """Run a set-up command to its end, and return what it printed."""
    result = subprocess.run(command, capture_output=True, text=True, **_options(folder, env, user))
    if result.returncode:
        raise ServerError(
            f"{command[0]} exited with status {result.returncode}:\n{_tail(result.stdout + result.stderr)}"
        )
    return result.stdout


@contextmanager
def serve(
    name: str,
    command: Command,
    folder: Path,
    *,
    ready: Callable[[], bool],
    env: Mapping[str, str] = {},
    user: int | None = None,
    stop: signal.Signals = signal.SIGKILL,
) -> Iterator[Path]:
    """Start a server, wait until it is `ready`, and yield its log. Its data is disposable, so `stop` is abrupt."""
    log = folder / "server.log"
    with log.open("wb") as output:
        server = subprocess.Popen(
            command, stdout=output, stderr=subprocess.STDOUT, start_new_session=True, **_options(folder, env, user)
        )
    with server, _if_killed("kill", "-s", stop.name.removeprefix("SIG"), "--", f"-{server.pid}"):
        try:
            _wait(name, server, ready, log)
            yield log
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, stop)
            server.wait()


def _wait(name: str, server: subprocess.Popen[bytes], ready: Callable[[], bool], log: Path) -> None:
    deadline = time.monotonic() + START_TIMEOUT
    while not ready():
        if server.poll() is not None:
            problem = f"exited with status {server.returncode}"
        elif time.monotonic() > deadline:
            problem = f"was not ready after {START_TIMEOUT} s"
        else:
            time.sleep(0.1)
            continue
        raise ServerError(f"{name} {problem}. Its log ends:\n{_tail(log.read_text(errors='replace'))}")


@contextmanager
def _if_killed(*command: str | Path) -> Iterator[None]:
    """Run `command` if this process dies inside the block, which closes the pipe that a waiting shell reads."""
    waiting = ["sh", "-c", 'read -r _; "$@"', "sh", *command]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(waiting, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True) as shell:
        try:
            yield
        finally:
            shell.kill()
            shell.wait()


def _options(folder: Path, env: Mapping[str, str], user: int | None) -> dict:
    options = {"cwd": folder, "env": {**os.environ, **ENVIRONMENT, **env}, "stdin": subprocess.DEVNULL}
    return options if user is None else options | {"user": user, "group": user, "extra_groups": []}


def _tail(text: str) -> str:
    return "\n".join(line[:400] for line in text.splitlines()[-60:])
