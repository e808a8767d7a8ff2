"""Counts that are made where the rows are."""

from collections.abc import Sequence

import duckdb
import pyarrow as pa

from catalift.reconcile.gather import gathered
from catalift.reconcile.sides import Side

_COUNT = pa.schema({"n": pa.int64()})


def count_rows(connection: duckdb.DuckDBPyConnection, sides: Sequence[Side], queries: Sequence[str]) -> list[int]:
    """How many rows each query gives on its side."""
    with gathered(sides, [(f"SELECT count(*) AS n FROM ({query}) t", _COUNT) for query in queries]) as counts:
        return [connection.execute(count).fetchall()[0][0] for count in counts]


def repeated(keys: str) -> str:
    """The values of ``k`` that are on several rows of a query."""
    return f"SELECT k FROM ({keys}) hashes GROUP BY k HAVING count(*) > 1"
