"""MySQL."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pymysql

from tests.servers.conda import Programs
from tests.servers.database import PASSWORD, USER, Database, JdbcDriver
from tests.servers.maven import Jars
from tests.servers.process import HOST, free_port, listening, run, scratch, serve

PROGRAMS = Programs("mysql", ("mysql-server==9.6.0",))
# From the type descriptions of later drivers, Hive builds invalid CREATE TABLE statements.
JARS = Jars("mysql-jdbc", ("mysql:mysql-connector-java:5.1.49",), without=("*:*",))
DRIVER = JdbcDriver("com.mysql.jdbc.Driver", JARS, "?useSSL=false&allowPublicKeyRetrieval=true")
USERS = f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO {USER} WITH GRANT OPTION;\n"
SETTINGS = (
    "--skip-log-bin",
    "--performance-schema=OFF",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-flush-method=nosync",
    "--innodb-doublewrite=OFF",
    "--innodb-redo-log-capacity=16M",
)


@dataclass(frozen=True)
class MySql:
    port: int

    def database(self, name: str) -> Database:
        return Database("mysql", self.port, name, DRIVER)

    def connect(self, name: str | None = None) -> pymysql.Connection:
        return pymysql.connect(host=HOST, port=self.port, user=USER, password=PASSWORD, database=name, autocommit=True)

    def create_database(self, name: str | None = None, charset: str = "latin1") -> Database:
        """The default `charset` is the one that Hive's schema asks for: wider characters overflow its indexes."""
        name = name or f"test_{uuid.uuid4().hex[:12]}"
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(f"CREATE DATABASE `{name}` CHARACTER SET {charset}")
        return self.database(name)


@contextmanager
def mysql_server() -> Iterator[MySql]:
    with scratch("mysql") as folder, free_port() as port:
        mysqld = [PROGRAMS.fetch() / "bin/mysqld", "--no-defaults", f"--datadir={folder}/data", *SETTINGS]
        if os.geteuid() == 0:
            mysqld.append("--user=root")
        users = folder / "users.sql"
        users.write_text(USERS)
        run([*mysqld, "--initialize", f"--init-file={users}"], folder)
        network = [f"--bind-address={HOST}", f"--port={port}", "--socket=mysql.sock", "--mysqlx=OFF"]
        with serve("MySQL", [*mysqld, *network], folder, ready=lambda: listening(port)):
            yield MySql(port)
