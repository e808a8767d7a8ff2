"""Copies, conversions and checks in this process."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar
from weakref import WeakKeyDictionary

import duckdb
from msgspec.structs import replace

from catalift.apply.witness import Witness, agree
from catalift.model import locations
from catalift.model.errors import CataliftError
from catalift.model.objects import Table
from catalift.reconcile.verify import compare_snapshots, require_match
from catalift.storage import duck, files
from catalift.storage.delta_actions import Add
from catalift.storage.delta_log import Log
from catalift.storage.formats.settings import Parquet
from catalift.storage.transfers import Transfer, as_uri, open_transfer, rewrite

_FILE_THREADS = 4
_LEAST_WITNESSED = 256 << 10
"""A smaller file is decoded again sooner than a query of its own is planned."""

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class EmbeddedLabour:
    def __init__(self) -> None:
        self._database = duck.connect()
        self._cursors: dict[int, duckdb.DuckDBPyConnection] = {}
        self._files = ThreadPoolExecutor(_FILE_THREADS)
        self._witnesses: WeakKeyDictionary[Transfer, dict[int, Witness]] = WeakKeyDictionary()

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """This thread's own."""
        thread = threading.get_ident()
        if thread not in self._cursors:
            self._cursors[thread] = self._database.cursor()
        return self._cursors[thread]

    def spread(self, work: Callable[[_In], _Out], items: list[_In]) -> list[_Out]:
        """Like ``map``, on several threads. When one item fails, no other is left running."""
        if len(items) < 2:
            return list(map(work, items))
        futures = [self._files.submit(work, item) for item in items]
        try:
            return [future.result() for future in futures]
        finally:
            wait([future for future in futures if not (future.cancel() or future.cancelled())])

    def open(self, table: Table) -> Transfer:
        return open_transfer(table)

    def carry(self, transfer: Transfer, numbers: list[int], destination: str) -> list[Add]:
        copied: set[str] = set()
        witnesses = self._witnesses[transfer] = {}
        snapshot = transfer.snapshot

        def convert(number: int) -> None:
            file, location = snapshot.files[number], f"{destination}/{transfer.path(number)}"
            if isinstance(snapshot.format, Parquet) or file.size < _LEAST_WITNESSED:
                return rewrite(snapshot, number, location, self.cursor())
            witness = witnesses[number] = Witness(self._database, replace(snapshot, files=(file,)))
            rewrite(snapshot, number, location, self.cursor(), witness.see)
            return witness.flush()

        def carry_one(number: int) -> Add:
            pairs = transfer.copies(number, destination)
            for source, copy in pairs:
                # Many data files share one file of deletion vectors.
                if copy not in copied:
                    copied.add(copy)
                    _copy(source, copy)
            if not pairs:
                convert(number)
            return transfer.add(number, destination)

        return self.spread(carry_one, numbers)

    def check(self, transfer: Transfer, copy: Log, unchecked: list[tuple[int, Add]] | None = None) -> None:
        source = transfer.snapshot
        numbers: Iterable[int] = range(len(source.files))
        if unchecked is not None:
            numbers, copy = [number for number, _ in unchecked], replace(copy, adds=tuple(add for _, add in unchecked))
        # Whatever a witness cannot vouch for is read again, which also tells how the two differ.
        if witnesses := self._witnesses.pop(transfer, None):
            paths = {as_uri(transfer.path(number)) for number in witnesses}
            theirs = replace(copy, adds=tuple(add for add in copy.adds if add.path in paths))
            if agree(self.cursor(), list(witnesses.values()), theirs.snapshot()):
                numbers = [number for number in numbers if number not in witnesses]
                copy = replace(copy, adds=tuple(add for add in copy.adds if add.path not in paths))
        source = replace(source, files=tuple(source.files[number] for number in numbers))
        require_match(compare_snapshots(self.cursor(), source, copy.snapshot()))

    def cancel(self) -> None:
        self._files.shutdown(wait=False, cancel_futures=True)
        for cursor in list(self._cursors.values()):
            cursor.interrupt()

    def close(self) -> None:
        self._files.shutdown()
        self._database.close()


def _copy(source: str, copy: str) -> None:
    try:
        files.copy(source, copy)
    except FileNotFoundError as error:
        raise CataliftError(f"the file {locations.for_user(source)} is missing") from error
