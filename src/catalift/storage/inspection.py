"""Adds to a table's metadata what only its storage knows."""

from msgspec.structs import replace

from catalift.model import locations
from catalift.model.errors import CataliftError
from catalift.model.objects import Table
from catalift.model.secrets import redact_values
from catalift.storage import delta_log, files
from catalift.storage.listing import list_table


def needs_inspection(table: Table, copied: bool) -> bool:
    """Whether a decision rests on its storage: Delta's own metadata, whether it can be pointed at, or is stale."""
    if table.problem or table.transactional or table.location is None:
        return False
    if table.format == "parquet":
        return copied or (bool(table.partition_columns) and not table.managed)
    return table.format == "delta"


def inspect(table: Table) -> Table:
    assert table.location is not None
    if locations.scheme_of(table.location) not in files.SCHEMES:
        unsure = table.partitions is not None
        return replace(table, mismatch="has partitions that could not be compared with its folder") if unsure else table
    try:
        if table.format == "delta":
            return with_log(table, delta_log.read(table.location))
        snapshot, mismatch = list_table(table)
    except (CataliftError, OSError) as error:
        return replace(table, problem=str(error))
    return replace(table, size=snapshot.size, mismatch=mismatch, data_version=snapshot.version)


def with_log(table: Table, log: delta_log.Log) -> Table:
    """A Delta table as its log describes it. The metastore's copy of all this may be old or absent."""
    return replace(
        table,
        columns=log.columns,
        partition_columns=log.partition_columns,
        comment=log.metadata.description or table.comment,
        properties=table.properties | redact_values(log.metadata.properties),
        size=sum(add.size for add in log.adds),
        rows=log.rows,
        data_version=log.data_version,
    )
