"""How each file of a source table becomes a file of its copy."""

import uuid
from typing import Protocol as Interface
from urllib.parse import quote

import duckdb
from msgspec.structs import replace

from catalift.model import locations
from catalift.model.digest import digest
from catalift.model.errors import CataliftError
from catalift.model.objects import Table
from catalift.sql.quoting import string
from catalift.storage import delta_log, delta_metadata, files
from catalift.storage.deletions import DeletionVector
from catalift.storage.delta_log import Add, Domain, Log, Metadata, Protocol
from catalift.storage.footers import Footer
from catalift.storage.formats.settings import Parquet
from catalift.storage.inspection import with_log
from catalift.storage.scan import projection_of, scan
from catalift.storage.snapshot import DataFile, Snapshot
from catalift.storage.tables import snapshot_of

_LONGEST_FOLDER_NAME = 200


class Transfer(Interface):
    """One source table, fixed at the moment that it was opened."""

    operation: str
    table: Table
    snapshot: Snapshot
    domains: tuple[Domain, ...]

    def describe(self, earlier: Log | None) -> tuple[Protocol, Metadata]: ...

    def path(self, index: int) -> str:
        """Where one of the snapshot's files goes: its ``stem_for``, a period, and what else shapes its bytes."""

    def carry(self, index: int, destination: str, connection: duckdb.DuckDBPyConnection) -> Add:
        """Writes that file, and returns the action that adds it."""


def open_transfer(table: Table) -> Transfer:
    return Clone(table) if table.format == "delta" else Conversion(table)


def stem_for(file: DataFile, snapshot: Snapshot) -> str:
    """The start of a file's path in the copy. It follows from the source file and format, so a rerun knows it."""
    folders = [
        locations.partition_folder(*pair) for pair in zip(snapshot.partition_columns, file.partition, strict=True)
    ]
    if any(len(folder.encode()) > _LONGEST_FOLDER_NAME for folder in folders):
        folders = []
    return "/".join(
        [*folders, f"part-{digest(file.location, file.size, file.modified, file.partition, snapshot.format)}"]
    )


def as_uri(path: str) -> str:
    return quote(path, safe="/=")


def vector_for(file: DataFile) -> DeletionVector | None:
    """A file's deletion vector in the copy."""
    if file.deleted is None or (location := file.deleted.location("")) is None:
        return file.deleted
    return file.deleted.renamed(uuid.UUID(digest(location)))


def _copy_bytes(file: DataFile, location: str) -> None:
    try:
        files.copy(file.location, location)
    except FileNotFoundError as error:
        raise CataliftError(f"the file {locations.for_user(file.location)} is missing") from error
    if files.stat(location).size != file.size:
        raise CataliftError(
            f"{locations.for_user(file.location)} is not the size that it was listed with",
            "If the table was being written, run again",
        )


class Clone:
    """Delta to Delta. No row is decoded."""

    operation = "CLONE"

    def __init__(self, table: Table) -> None:
        assert table.location is not None
        self._log = delta_log.read(table.location, table.mounts)
        self._vectors: set[str] = set()
        self.table = with_log(table, self._log)
        self.snapshot = self._log.snapshot()
        self.domains = self._log.domains

    def describe(self, earlier: Log | None) -> tuple[Protocol, Metadata]:
        return delta_metadata.of_clone(self._log)

    def path(self, index: int) -> str:
        return f"{stem_for(self.snapshot.files[index], self.snapshot)}.parquet"

    def carry(self, index: int, destination: str, connection: duckdb.DuckDBPyConnection) -> Add:
        file, path = self.snapshot.files[index], self.path(index)
        _copy_bytes(file, f"{destination}/{path}")
        vector = vector_for(file)
        source, copy = file.deleted and file.deleted.location(""), vector and vector.location(destination)
        if source and copy and copy not in self._vectors:
            files.copy(source, copy)
            self._vectors.add(copy)
        return replace(self._log.adds[index], path=as_uri(path), deletion_vector=vector, data_change=True)


class Conversion:
    """Any other format to Delta. A Parquet file is copied as it is where that is exact. Others are written again."""

    operation = "CONVERT"
    domains: tuple[Domain, ...] = ()

    def __init__(self, table: Table) -> None:
        self.snapshot = snapshot_of(table)
        self.table = replace(table, partition_columns=self.snapshot.partition_columns)

    def describe(self, earlier: Log | None) -> tuple[Protocol, Metadata]:
        return delta_metadata.of_conversion(self.table, self.snapshot.partition_columns, earlier)

    def path(self, index: int) -> str:
        file = self.snapshot.files[index]
        shape = "" if self._is_exact(file) else f".{digest(projection_of(self.snapshot, file).stored)[:8]}"
        return f"{stem_for(file, self.snapshot)}{shape}.parquet"

    def _is_exact(self, file: DataFile) -> bool:
        return isinstance(self.snapshot.format, Parquet) and projection_of(self.snapshot, file).exact

    def carry(self, index: int, destination: str, connection: duckdb.DuckDBPyConnection) -> Add:
        file, snapshot, path = self.snapshot.files[index], self.snapshot, self.path(index)
        location = f"{destination}/{path}"
        if self._is_exact(file):
            _copy_bytes(file, location)
        else:
            columns = tuple(column for column in snapshot.columns if column.name not in snapshot.partition_columns)
            with files.writing(location) as draft, connection.cursor() as cursor:
                rows = scan(cursor, Snapshot(columns, (), (file,), format=snapshot.format))
                cursor.execute(f"COPY ({rows}) TO {string(draft)} (FORMAT parquet, USE_TMP_FILE false)")
        written = files.stat(location)
        return Add(
            path=as_uri(path),
            size=written.size,
            partition_values=dict(zip(snapshot.partition_columns, file.partition, strict=True)),
            modification_time=written.modified // 1_000_000,
            data_change=True,
            stats=Footer(location).statistics(),
        )
