"""Appends a run's records to tables outside the inventory: on Spark, or as Parquet in a folder."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from catalift.engines.drivers import scheme_of
from catalift.model import locations
from catalift.model.errors import FatalError
from catalift.reconcile.pairs import Ref
from catalift.reconcile.places import Places, name_on
from catalift.sql.quoting import backtick, spark_string
from catalift.state.reconciliations import TABLES, Record
from catalift.storage import files

_ROWS_PER_INSERT = 1000
_ARROW = {"timestamp": pa.timestamp("us", "UTC"), "boolean": pa.bool_(), "bigint": pa.int64(), "string": pa.string()}


def publisher(places: Places, where: str) -> Callable[[Sequence[Record]], None]:
    """Makes the tables now, so that a wrong address is known before any pair is compared."""
    ref = Ref.of(where)
    if not ref.address and not scheme_of(where):
        return partial(_to_folder, locations.from_user(where))
    if scheme_of(ref.address) != "sc":
        raise FatalError("Results cannot be written there", "Give a folder, or sc://HOST:PORT#CATALOG.SCHEMA")
    spark = places.spark(ref.address)
    names = [f"{name_on(spark, ref.name)}.{table}" for table in TABLES]
    for name, columns in zip(names, TABLES.values(), strict=True):
        declared = ", ".join(f"{backtick(column)} {_type(column)}" for column in columns)
        spark.execute(f"CREATE TABLE IF NOT EXISTS {name} ({declared}) USING DELTA")

    def insert(records: Sequence[Record]) -> None:
        # By position, since the table that Lakebridge's guide creates spells one column "databicks_table".
        for at, (name, columns) in enumerate(zip(names, TABLES.values(), strict=True)):
            rows = [f"({', '.join(map(_literal, columns, record[at]))})" for record in records]
            for start in range(0, len(rows), _ROWS_PER_INSERT):
                spark.execute(f"INSERT INTO {name} VALUES {', '.join(rows[start : start + _ROWS_PER_INSERT])}")

    return insert


def _to_folder(folder: str, records: Sequence[Record]) -> None:
    import pyarrow.parquet as pq

    for at, (table, columns) in enumerate(TABLES.items()):
        values = zip(*(record[at] for record in records), strict=True)
        arrays = {name: pa.array(cells).cast(_ARROW[_type(name)]) for name, cells in zip(columns, values, strict=True)}
        with files.writing(f"{folder}/{table}/{records[0][0].recon_id}.parquet") as path:
            pq.write_table(pa.table(arrays), path)


def _type(column: str) -> str:
    suffixes = {"timestamp": "timestamp", "matches": "boolean", "count": "bigint"}
    return suffixes.get(column.rpartition("_")[2], "string")


def _literal(column: str, value: Any) -> str:
    return f"CAST({'NULL' if value is None else spark_string(str(value))} AS {_type(column)})"
