"""A snapshot as a DuckDB query that gives the rows that Spark reads."""

import re
import uuid
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import duckdb

from catalift.model import locations, types
from catalift.model.errors import CataliftError
from catalift.model.objects import Column
from catalift.sql.quoting import quote, string
from catalift.storage import files
from catalift.storage.footers import Footer, Layout
from catalift.storage.projection import Projection, duck_type, padded
from catalift.storage.snapshot import DataFile, Snapshot

_GLOB = re.compile(r"[*?\[]")


def scan(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot) -> str:
    """The query. Deleted rows go into a table of the connection's database, which its cursors share."""
    groups: dict[Layout, list[DataFile]] = defaultdict(list)
    for file in snapshot.files:
        groups[layout_of(file, snapshot.mapped_by_id)].append(file)
    if not groups:
        nulls = (f"CAST(NULL AS {duck_type(types.parse(c.type))}) AS {quote(c.name)}" for c in snapshot.columns)
        return f"SELECT {', '.join(nulls)} WHERE false"
    return " UNION ALL ".join(_select(connection, snapshot, layout, group) for layout, group in groups.items())


@lru_cache(maxsize=1024)
def layout_of(file: DataFile, by_id: bool) -> Layout:
    return Footer(file.location).layout(by_id)


def projection_of(snapshot: Snapshot, file: DataFile) -> Projection:
    """How the snapshot's data columns are read from the file."""
    layout = layout_of(file, snapshot.mapped_by_id)
    try:
        return _projection(layout, snapshot.columns, snapshot.partition_columns, snapshot.mapping)
    except CataliftError as error:
        raise CataliftError(
            f"{locations.for_user(file.location)} {error.cause}", "Rewrite that file, or correct the table's schema"
        ) from error


@lru_cache(maxsize=64)
def _projection(
    layout: Layout, columns: tuple[Column, ...], partition_columns: tuple[str, ...], mapping: types.Struct | None
) -> Projection:
    data = [index for index, column in enumerate(columns) if column.name not in partition_columns]
    wanted = types.Struct(tuple(types.Field(columns[i].name, types.parse(columns[i].type)) for i in data))
    return Projection(layout, wanted, mapping and types.Struct(tuple(mapping.fields[i] for i in data)))


def _select(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot, layout: Layout, group: list[DataFile]) -> str:
    data = iter(projection_of(snapshot, group[0]).columns)
    values = []
    for column in snapshot.columns:
        if column.name in snapshot.partition_columns:
            place = snapshot.partition_columns.index(column.name)
            value = _partition_value([file.partition[place] for file in group], types.parse(column.type))
        else:
            value = next(data)
        values.append(f"{value} AS {quote(column.name)}")
    # Columns go by position, so that none of a user's can hide file_index or file_row_number.
    positions = ", ".join(f"c{index}" for index in range(len(layout.fields.fields)))
    paths = ", ".join(string(_GLOB.sub(r"[\g<0>]", files.path_of(file.location))) for file in group)
    source = f"read_parquet([{paths}], hive_partitioning = false, can_have_nan = true) AS f({positions})"
    if any(file.deleted for file in group):
        deleted = _deleted_rows(connection, group)
        source += f" ANTI JOIN {deleted} AS d ON d.file = f.file_index AND d.position = f.file_row_number"
    return f"SELECT {', '.join(values)} FROM {source}"


def _partition_value(texts: Sequence[str | None], kind: types.DataType) -> str:
    binary = kind == types.Scalar("binary")
    literals = ["NULL" if text is None else f"encode({string(text)})" if binary else string(text) for text in texts]
    if len(set(literals)) == 1:
        return padded(f"CAST({literals[0]} AS {duck_type(kind)})", kind)
    return padded(f"CAST([{', '.join(literals)}] AS {duck_type(kind)}[])[CAST(f.file_index AS BIGINT) + 1]", kind)


def _deleted_rows(connection: duckdb.DuckDBPyConnection, group: list[DataFile]) -> str:
    import pyarrow as pa

    parts = []
    for index, file in enumerate(group):
        if file.deleted:
            rows = file.deleted.rows()
            positions = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])
            parts.append(pa.table({"file": pa.repeat(index, len(rows)), "position": positions}))
    name = f"deleted_{uuid.uuid4().hex}"
    connection.from_arrow(pa.concat_tables(parts)).create(name)
    return name


def row_count(snapshot: Snapshot) -> int:
    """From the files' footers."""
    return sum(Footer(f.location).rows - (f.deleted.cardinality if f.deleted else 0) for f in snapshot.files)
