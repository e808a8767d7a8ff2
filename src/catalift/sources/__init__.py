"""Metadata in. Each back end loads only when an address names it."""

import os
import re
from collections.abc import Iterator
from typing import Protocol

from catalift.model.errors import FatalError, suggest
from catalift.model.names import Selection
from catalift.model.objects import HiveObject

_SCHEMES = ("thrift", "glue", "postgresql", "mysql", "mssql", "sqlite")
_SCHEME = re.compile(r"\s*(?:jdbc:)?([A-Za-z][\w+]*):/")


class Source(Protocol):
    @property
    def address(self) -> str:
        """The source's identity: canonical, with no password, and usable again as an address."""
        ...

    def read(self, selection: Selection) -> Iterator[HiveObject]:
        """The selected schemas, tables, views and functions. A schema comes before what it holds."""
        ...


def open_source(address: str, password: str | None = None) -> Source:
    """Checks the address. Nothing connects until ``read``."""
    from catalift.engines import databases

    if address.lstrip().lower().startswith("thrift:"):
        from catalift.sources.thrift import ThriftSource

        return ThriftSource(address)
    if address.lstrip().lower().startswith("glue:"):
        from catalift.sources.glue import GlueSource

        return GlueSource(address)
    if databases.is_database(address):
        from catalift.sources.database import DatabaseSource

        return DatabaseSource(databases.parse_address(address, password))
    if is_folder(address):
        from catalift.sources.folders import FolderSource

        return FolderSource(address)
    raise _unknown(address)


def is_folder(address: str) -> bool:
    """Whether it is a storage URL or a path. A bare word must exist, since it may as well be a host."""
    from catalift.storage import files

    if scheme := _SCHEME.match(address):
        return scheme[1].lower() in files.SCHEMES
    return address.startswith(("/", ".", "~")) or os.path.exists(address)


def _unknown(address: str) -> FatalError:
    """Quotes only the scheme, since the rest may hold a password."""
    fix = "Use thrift://HOST:9083, its database (postgresql://, mysql://, mssql://, sqlite:///), glue:// or a folder"
    match = _SCHEME.match(address)
    if not match:
        return FatalError("The source is not an address, or a folder that exists", fix)
    scheme = match[1].lower()
    if scheme in ("http", "https"):
        return FatalError("A Unity Catalog is read one catalog at a time", "Name it with --source-catalog")
    if scheme in ("hive", "hive2"):
        return FatalError("The source is the address of HiveServer2, not of the metastore", fix)
    return FatalError(
        f"No source has an address that starts with {scheme}://", f"{suggest(scheme, _SCHEMES)} {fix}".strip()
    )
