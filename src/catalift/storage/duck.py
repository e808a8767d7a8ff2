"""The embedded DuckDB, set up one way for every use."""

import shutil
import tempfile
import weakref
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

import duckdb
from fsspec import AbstractFileSystem

from catalift.storage import files


def connect() -> duckdb.DuckDBPyConnection:
    """A database in memory that downloads nothing and spills to a private folder. Give each thread a ``cursor()``."""
    spill = tempfile.mkdtemp(prefix="catalift-")
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            # A cached block would hide a file that has changed since, and hold memory that is never read twice.
            "enable_external_file_cache": False,
            "preserve_insertion_order": False,
            "temp_directory": spill,
        }
    )
    weakref.finalize(connection, shutil.rmtree, spill, ignore_errors=True)
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL enable_geoparquet_conversion = false")
    connection.register_filesystem(_Stores())
    return connection


class _Stores(AbstractFileSystem):  # type: ignore[misc]
    """Lets DuckDB read what ``files.path_of`` names. Its own clients for the clouds are downloads."""

    protocol = files.PROTOCOL
    cachable = False

    def __init__(self) -> None:
        super().__init__()
        self._sizes: dict[str, int] = {}

    def _location(self, path: str) -> str:
        return unquote(self._strip_protocol(path))

    def _open(self, path: str, mode: str = "rb", **_: Any) -> Any:
        file = files.open_input(self._location(path))
        self._sizes[self._location(path)] = file.size()
        return file

    def size(self, path: str) -> int:
        """DuckDB asks only about a file that it has opened, so this takes no request."""
        return self._sizes[self._location(path)]

    def modified(self, path: str) -> datetime:
        """It serves only DuckDB's caches, which are off."""
        return datetime.now(UTC)

    def glob(self, path: str, **_: Any) -> list[str]:
        """These names hold no wildcards."""
        return [path]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "type": "file"}
