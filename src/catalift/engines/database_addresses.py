"""Addresses of relational databases, as URLs or as JDBC spells them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlencode

from catalift.model.errors import FatalError, suggest

_SCHEME = re.compile(r"\s*(jdbc:)?(postgres(?:ql)?|mysql|mariadb|mssql|sqlserver|sqlite):(.*?)\s*", re.I | re.S)
_SYNONYMS = {"postgres": "postgresql", "mariadb": "mysql", "sqlserver": "mssql"}
_SERVER = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::(\d{1,5}))?(?:/([^/?;@#]*))?(?:[?;](.*))?", re.S)
_LOGIN_OPTION = re.compile(r"[?;&](?:user|username|password)=", re.I)
_OPTION = re.compile(r"([\w.-]+)=(?:\{((?:[^}]|\}\})*)\}|([^&;]*))")
_PERCENT_ENCODED = re.compile(r"(?:[^%@#]|%[0-9A-Fa-f]{2})*")
# JDBC's ways to ask for TLS, so that a pasted address is never less secure than it says.
_JDBC_OPTIONS = {
    ("postgresql", "ssl", "true"): ("sslmode", "verify-full"),
    ("mysql", "usessl", "true"): ("sslmode", "required"),
    ("mysql", "requiressl", "true"): ("sslmode", "required"),
    ("mysql", "verifyservercertificate", "true"): ("sslmode", "verify_ca"),
}
_TLS_OPTIONS = ("sslmode", "sslrootcert", "sslcert", "sslkey")
_OPTIONS = {"postgresql": (*_TLS_OPTIONS, "currentschema"), "mysql": _TLS_OPTIONS, "mssql": ("encrypt",)}
_PORTS = {"postgresql": 5432, "mysql": 3306, "mssql": 1433}


@dataclass(frozen=True)
class DatabaseAddress:
    """Where a database is. Its text is canonical, and neither that nor its ``repr`` holds the password."""

    dialect: str
    """``postgresql``, ``mysql``, ``mssql`` or ``sqlite``."""
    database: str
    """Its name, or the absolute path of a SQLite file."""
    host: str = ""
    port: int = 0
    user: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    password: str | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        if self.dialect == "sqlite":
            return f"sqlite:///{self.database}"
        user = f"{quote(self.user, safe='')}@" if self.user else ""
        host = f"[{self.host}]" if ":" in self.host else self.host
        query = f"?{urlencode(sorted(self.options.items()), safe='/', quote_via=quote)}" if self.options else ""
        return f"{self.dialect}://{user}{host}:{self.port}/{quote(self.database, safe='')}{query}"


def is_database(address: str) -> bool:
    return _SCHEME.fullmatch(address) is not None


def parse_address(address: str, password: str | None = None) -> DatabaseAddress:
    """Reads a URL or its JDBC spelling. A password in the address wins over ``password``.

    No error quotes the address: in a malformed one, there is no telling which part is the password.
    """
    match = _SCHEME.fullmatch(address)
    if not match:
        raise FatalError(
            "That is not a database address", "Start it with postgresql://, mysql://, mssql:// or sqlite:///"
        )
    jdbc, dialect, rest = bool(match[1]), _SYNONYMS.get(match[2].lower(), match[2].lower()), match[3]
    if dialect == "sqlite":
        return _parse_sqlite(rest if jdbc else rest[3:] if rest.startswith("///") else "")
    malformed = FatalError(f"The {dialect} address is malformed", f"Write it as {dialect}://USER@HOST:PORT/DATABASE")

    # A password may hold any character, so the login runs to the last "@" that is not in an option.
    login, _, _ = _LOGIN_OPTION.split(rest)[0][2:].rpartition("@")
    server = _SERVER.fullmatch(rest[2:].removeprefix(f"{login}@"))
    if not rest.startswith("//") or not server or int(server[2] or 0) > 65535:
        raise malformed
    options = {
        key.lower(): braced.replace("}}", "}") or _decode(plain)
        for key, braced, plain in _OPTION.findall((server[4] or "").replace("&amp;", "&"))
    }
    user, _, secret = login.partition(":")
    database = unquote(server[3] or "") or options.pop("databasename", "") or options.pop("database", "")
    if not database:
        raise malformed
    return DatabaseAddress(
        dialect,
        database,
        host=server[1].strip("[]").lower(),
        port=int(server[2] or 0) or _PORTS[dialect],
        user=options.pop("user", "") or options.pop("username", "") or unquote(user),
        password=options.pop("password", "") or _decode(secret) or password,
        options=_known_options(dialect, options, jdbc),
    )


def _parse_sqlite(path: str) -> DatabaseAddress:
    if not path or "\0" in path:
        raise FatalError("The sqlite address is malformed", "Write sqlite:///relative.db or sqlite:////absolute.db")
    return DatabaseAddress("sqlite", os.path.realpath(os.path.expanduser(path)))


def _decode(text: str) -> str:
    """Text that is evidently not percent-encoded, such as ``p@ss%20``, is taken as it stands."""
    return unquote(text) if _PERCENT_ENCODED.fullmatch(text) else text


def _known_options(dialect: str, given: dict[str, str], jdbc: bool) -> dict[str, str]:
    known = _OPTIONS[dialect]
    options = dict(pair for (d, k, v), pair in _JDBC_OPTIONS.items() if d == dialect and given.get(k, "").lower() == v)
    for key, value in given.items():
        if key in known:
            options[key] = value
        elif not jdbc:
            fix = suggest(key, known) or f"It takes {', '.join(known)}"
            raise FatalError(f"The {dialect} address has an option that catalift does not know", fix)
    return options
