"""Proves that a copy holds its source's rows."""

import duckdb

from catalift.engines.engine import Typed
from catalift.model import types
from catalift.reconcile.compare import compare
from catalift.reconcile.options import Options
from catalift.reconcile.results import Comparison
from catalift.reconcile.sides import Side
from catalift.storage.scan import scan
from catalift.storage.snapshot import Snapshot

_COUNTS_OF_DIFFERENCES = Options(samples=0)


def compare_snapshots(connection: duckdb.DuckDBPyConnection, source: Snapshot, target: Snapshot) -> Comparison:
    """Compares every row, exactly. It takes one query when they are equal. Give each thread its own cursor."""
    return compare(connection, side_of(connection, source), side_of(connection, target), _COUNTS_OF_DIFFERENCES)


def side_of(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot) -> Side:
    columns = tuple(Typed(column.name, types.parse(column.type), column.type) for column in snapshot.columns)
    return Side(scan(connection, snapshot), columns)
