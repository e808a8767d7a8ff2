"""Adds to a table's metadata what only its storage knows."""

from collections.abc import Mapping

from msgspec.structs import replace

from catalift.model import locations
from catalift.model.errors import CataliftError, FatalError
from catalift.model.names import HIVE_CATALOG
from catalift.model.objects import Table
from catalift.model.secrets import redact_values
from catalift.storage import delta_log, files
from catalift.storage.formats.options import READABLE
from catalift.storage.listing import list_table
from catalift.storage.stores import DeniedError, LoginError, unreachable


def needs_inspection(table: Table, copied: bool) -> bool:
    """Whether a decision rests on its storage: Delta's own metadata, whether it can be pointed at, or is stale."""
    if (table.problem and not copied) or table.transactional or not table.is_in_files:
        return False
    # Databricks has spoken for its own table, whose storage it may give to nobody.
    if table.special or (table.data_version and table.catalog != HIVE_CATALOG):
        return False
    if table.format == "delta":
        return True
    return copied or (table.format in READABLE and bool(table.partition_columns) and not table.managed)


def inspect(table: Table, mounts: Mapping[str, str]) -> Table:
    assert table.location is not None
    if any(locations.scheme_of(location) not in files.SCHEMES for location in table.places):
        return _unseen(table)
    try:
        if table.format == "delta":
            return _with_mounts(table, delta_log.read(table.location, mounts))
        snapshot, mismatch = list_table(table)
    except (LoginError, DeniedError) as error:
        return replace(_unseen(table), unread=str(error))
    except FatalError:
        raise
    except (CataliftError, OSError) as error:
        return replace(table, problem=str(error))
    return replace(table, size=snapshot.size, mismatch=mismatch, data_version=snapshot.version)


def _unseen(table: Table) -> Table:
    unsure = table.partitions is not None
    return replace(table, mismatch="has partitions that could not be compared with its folder") if unsure else table


def _with_mounts(table: Table, log: delta_log.Log) -> Table:
    table = with_log(table, log)
    points = {locations.mount_of(location, log.mounts): location for location in log.on_dbfs}
    return replace(
        table,
        mounts={point: log.mounts[point] for point in points if point},
        mismatch="has files that its log names by a path of DBFS" if points else None,
        unread=str(unreachable(points[None])) if None in points else None,
    )


def with_log(table: Table, log: delta_log.Log) -> Table:
    """A Delta table as its log describes it. The metastore's copy of all this may be old or absent."""
    return replace(
        table,
        columns=log.columns,
        partition_columns=log.partition_columns,
        comment=table.comment if log.metadata.description is None else log.metadata.description or None,
        properties=table.properties | redact_values(log.metadata.properties),
        size=sum(add.size for add in log.adds),
        rows=log.rows,
        data_version=log.data_version,
    )
