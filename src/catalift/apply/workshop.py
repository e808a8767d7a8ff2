"""What the steps of one run share: the target, the embedded engine, and threads to copy files on."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import duckdb

from catalift.model.catalog import Origin
from catalift.model.errors import CataliftError
from catalift.model.objects import Table, View
from catalift.reconcile.verify import compare_snapshots
from catalift.state.ledger import Ledger
from catalift.storage import duck
from catalift.storage.snapshot import Snapshot
from catalift.targets import Target
from catalift.workspace.addresses import is_databricks
from catalift.workspace.client import Workspace, open_workspace

_FILE_THREADS = 4

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class Workshop:
    def __init__(self, source: str, target: Target, ledger: Ledger) -> None:
        self.ledger = ledger
        self.target = target
        self.source = source
        self._database = duck.connect()
        self._cursors: dict[int, duckdb.DuckDBPyConnection] = {}
        self._files = ThreadPoolExecutor(_FILE_THREADS)
        self._workspace: Workspace | None = None
        self._opening = threading.Lock()

    @property
    def source_workspace(self) -> Workspace | None:
        """Where the source is on Databricks. It is opened on first use."""
        with self._opening:
            if self._workspace is None and is_databricks(self.source):
                self._workspace = open_workspace(self.source.partition("#")[0])
            return self._workspace

    def origin_of(self, relation: Table | View) -> Origin:
        return Origin.of(self.source, relation)

    @property
    def cursor(self) -> duckdb.DuckDBPyConnection:
        """This thread's own."""
        thread = threading.get_ident()
        if thread not in self._cursors:
            self._cursors[thread] = self._database.cursor()
        return self._cursors[thread]

    def spread(self, work: Callable[[_In], _Out], items: list[_In]) -> Iterable[_Out]:
        """Like ``map``, on several threads. When one item fails, no other is left running."""
        if len(items) < 2:
            return map(work, items)
        futures = [self._files.submit(work, item) for item in items]
        try:
            return [future.result() for future in futures]
        finally:
            wait([future for future in futures if not (future.cancel() or future.cancelled())])

    def check_rows(self, source: Snapshot, copy: Snapshot) -> None:
        comparison = compare_snapshots(self.cursor, source, copy)
        if not comparison.matches:
            raise CataliftError(
                f"its copy differs from the source: {comparison.summary}",
                "If the source was being written, run again. Otherwise move the copy's folder away first",
            )

    def abort(self) -> None:
        self.target.cancel()
        self._files.shutdown(wait=False, cancel_futures=True)
        for cursor in list(self._cursors.values()):
            cursor.interrupt()

    def close(self) -> None:
        self._files.shutdown()
        self._database.close()
        if self._workspace:
            self._workspace.close()
