"""A database on one of the test servers, as each kind of client addresses it."""

from dataclasses import dataclass

from tests.servers.maven import Jars
from tests.servers.process import HOST

USER = "catalift"
# Distinctive, so that a test can search output for it.
PASSWORD = "not-for-print-7c1e"


@dataclass(frozen=True)
class JdbcDriver:
    class_name: str
    jars: Jars
    url_options: str = ""


@dataclass(frozen=True)
class Database:
    scheme: str
    port: int
    name: str
    driver: JdbcDriver
    host: str = HOST
    user: str = USER
    password: str = PASSWORD

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.user}:{self.password}@{self.host}:{self.port}/{self.name}"

    @property
    def jdbc_url(self) -> str:
        return f"jdbc:{self.scheme}://{self.host}:{self.port}/{self.name}{self.driver.url_options}"
