"""Brings the results of the two sides' queries into the embedded engine."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from catalift.reconcile.sides import Side
from catalift.sql.quoting import string


def spool(batches: Iterable[pa.RecordBatch], schema: pa.Schema, file: Path) -> str:
    """Writes a stream of any length to a file, and gives the embedded engine's query for it."""
    import pyarrow.parquet as pq

    with pq.ParquetWriter(file, schema, use_dictionary=False, write_statistics=False) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return f"SELECT * FROM read_parquet({string(str(file))}, hive_partitioning = false)"


@contextmanager
def gathered(sides: Sequence[Side], queries: Sequence[tuple[str, pa.Schema]]) -> Iterator[list[str]]:
    """Runs a query for each side, at the same time. Gives queries of the embedded engine for the same rows."""
    if all(side.server is None for side in sides):
        yield [query for query, _ in queries]
        return
    with tempfile.TemporaryDirectory(prefix="catalift-") as folder:

        def bring(at: int) -> str:
            server, (query, schema) = sides[at].server, queries[at]
            return spool(server.fetch(query, schema), schema, Path(folder, f"{at}.parquet")) if server else query

        with ThreadPoolExecutor() as pool:
            local = list(pool.map(bring, range(len(sides))))
        yield local
