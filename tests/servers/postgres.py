"""PostgreSQL."""

import os
import signal
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psycopg

from tests.servers.conda import Programs
from tests.servers.database import PASSWORD, USER, Database, JdbcDriver
from tests.servers.maven import Jars
from tests.servers.process import HOST, free_port, run, scratch, serve

PROGRAMS = Programs("postgresql", ("postgresql==18.6",))
JARS = Jars("postgresql-jdbc", ("org.postgresql:postgresql:42.7.7",), without=("*:*",))
DRIVER = JdbcDriver("org.postgresql.Driver", JARS)
NOBODY = 65534
SETTINGS = {
    "listen_addresses": HOST,
    "unix_socket_directories": "",
    "max_connections": "300",
    "timezone": "UTC",
    "fsync": "off",
    "synchronous_commit": "off",
    "full_page_writes": "off",
}


@dataclass(frozen=True)
class Postgres:
    port: int

    def database(self, name: str) -> Database:
        return Database("postgresql", self.port, name, DRIVER)

    def connect(self, name: str = "postgres") -> psycopg.Connection:
        return psycopg.connect(self.database(name).url, autocommit=True)

    def create_database(self, name: str | None = None) -> Database:
        name = name or f"test_{uuid.uuid4().hex[:12]}"
        with self.connect() as connection:
            connection.execute(f'CREATE DATABASE "{name}"')
        return self.database(name)

    def is_ready(self) -> bool:
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def postgres_server() -> Iterator[Postgres]:
    with scratch("postgres") as folder, free_port() as port:
        prefix, user = PROGRAMS.fetch(), None
        (folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root, and no other user can reach a cache in root's home.
            prefix, user = PROGRAMS.install_copy(folder / "programs"), NOBODY
            os.chown(folder, user, user)
        access = [f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"]
        run([prefix / "bin/initdb", "data", *access, "--encoding=UTF8", "--locale=C", "--no-sync"], folder, user=user)
        settings = [f"--{name}={value}" for name, value in SETTINGS.items()]
        command = [prefix / "bin/postgres", "-D", "data", "-p", str(port), *settings]
        server = Postgres(port)
        # SIGKILL would leave its shared memory behind.
        with serve("PostgreSQL", command, folder, ready=server.is_ready, user=user, stop=signal.SIGQUIT):
            yield server
