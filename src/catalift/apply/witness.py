"""Fingerprints a source file's rows on their way into a copy, so that checking the copy need not decode it again."""

from contextlib import suppress
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from catalift.model import types
from catalift.model.objects import Column
from catalift.reconcile.columns import ColumnPair
from catalift.reconcile.queries import Queries
from catalift.reconcile.verify import side_for
from catalift.storage import files
from catalift.storage.projection import duck_type
from catalift.storage.scan import scan, scan_decoded
from catalift.storage.snapshot import DataFile, Snapshot

_HELD_BYTES = 16 << 20
_BATCHES = "decoded"


class _Tally(NamedTuple):
    rows: int
    hashes: int


class Witness:
    """Sees each batch of a snapshot's one file, as the reader hands it over."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, source: Snapshot) -> None:
        self._connection = connection
        self.source = source
        self._held: list[Any] = []
        self._size = 0
        self.tallies: list[_Tally] = []

    def see(self, batch: Any) -> None:
        self._held.append(batch)
        self._size += batch.get_total_buffer_size()
        if self._size > _HELD_BYTES:
            self.flush()

    def flush(self) -> None:
        held, self._held, self._size = self._held, [], 0
        if not held:
            return
        # A value that cannot be read fails the writer too, which says why. Rows left out here make no copy agree.
        with suppress(duckdb.Error), self._connection.cursor() as cursor:
            cursor.register(_BATCHES, pa.Table.from_batches(held))
            self.tallies.append(_tally(cursor, scan_decoded(self.source, _BATCHES), self.source.columns))


def agree(connection: duckdb.DuckDBPyConnection, witnesses: list[Witness], copy: Snapshot) -> bool:
    """Whether the copy's files, read back, hold just the rows that were seen, and the source's are as they were."""
    columns = witnesses[0].source.columns
    if _shape(columns) != _shape(copy.columns):
        return False
    seen = [tally for witness in witnesses for tally in witness.tallies]
    if _tally(connection, scan(connection, copy), columns) != (sum(t.rows for t in seen), sum(t.hashes for t in seen)):
        return False
    sources = [file for witness in witnesses for file in witness.source.files]
    return all(files.spread(_is_unchanged, sources, [file.location for file in sources]))


def _shape(columns: tuple[Column, ...]) -> dict[str, str]:
    return {column.name: duck_type(types.parse(column.type)) for column in columns}


def _tally(connection: duckdb.DuckDBPyConnection, query: str, columns: tuple[Column, ...]) -> _Tally:
    side = side_for(query, columns)
    pairs = [ColumnPair(column, column) for column in side.columns]
    [(rows, _, hashes)] = connection.execute(Queries((side, side), pairs).total(0)).fetchall()
    return _Tally(rows, hashes or 0)


def _is_unchanged(file: DataFile) -> bool:
    try:
        now = files.stat(file.location)
    except FileNotFoundError:
        return False
    # Asked about one file, a cloud tells its time in whole seconds.
    step = 1 if files.is_local(file.location) else 1_000_000_000
    return (now.size, now.modified // step) == (file.size, file.modified // step)
