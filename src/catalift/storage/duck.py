"""The embedded DuckDB, set up one way for every use."""

import shutil
import tempfile
import threading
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
    # In a notebook or a REPL, DuckDB would draw its own on stdout.
    connection.execute("SET enable_progress_bar = false")
    connection.register_filesystem(_Stores())
    return connection


def read_ahead(connection: duckdb.DuckDBPyConnection, wanted: bool) -> None:
    """Fetching whole row groups early saves requests in a cloud. On a disk it only doubles a wide table's memory."""
    depth = -1 if wanted else 0
    connection.execute(f"SET GLOBAL disable_parquet_prefetching = {not wanted}; SET GLOBAL read_ahead_depth = {depth}")


class _Stores(AbstractFileSystem):  # type: ignore[misc]
    """Lets DuckDB read what ``files.path_of`` names. Its own clients for the clouds are downloads."""

    protocol = files.PROTOCOL
    cachable = False

    def __init__(self) -> None:
        super().__init__()
        # DuckDB opens a file up to three times for one scan, and each time would be a request or two.
        self._in_use: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()

    def _file(self, path: str) -> Any:
        location = unquote(self._strip_protocol(path))
        if (file := self._in_use.get(location)) is None:
            file = self._in_use[location] = files.open_input(location)
        return file

    def _open(self, path: str, mode: str = "rb", **_: Any) -> "_Handle":
        return _Handle(self._file(path))

    def size(self, path: str) -> int:
        return int(self._file(path).size())

    def modified(self, path: str) -> datetime:
        """It serves only DuckDB's caches, which are off."""
        return datetime.now(UTC)

    def glob(self, path: str, **_: Any) -> list[str]:
        """These names hold no wildcards."""
        return [path]

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "type": "file"}


class _Handle:
    """DuckDB seeks and then reads on one handle from several threads at once, so each thread's seek is kept apart."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self._position = 0
        self._sought: dict[int, int] = {}

    def seek(self, position: int) -> None:
        self._position = self._sought[threading.get_ident()] = position

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        start = self._sought.pop(threading.get_ident(), None)
        if start is None:
            # Text is read from end to end, by whichever thread is free.
            start = self._position
            self._sought.clear()
        size = min(size, self._file.size() - start)
        data = bytes(self._file.read_at(size, start)) if size > 0 else b""
        self._position = start + len(data)
        return data

    def close(self) -> None:
        """The file closes when its last handle lets go."""
        self._file = None
