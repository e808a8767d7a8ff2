"""Reads tables' definitions again, so that rows in a partition or folder newer than the snapshot are compared too."""

import glob
from collections.abc import Callable, Mapping

from catalift.model.errors import CataliftError, FatalError
from catalift.model.names import Selection
from catalift.model.objects import Table
from catalift.sources import EngineSource, Source
from catalift.storage.inspection import inspect
from catalift.storage.mounts import resolved


def as_now(
    tables: Mapping[str, Table], open_source: Callable[[], Source], mounts: Mapping[str, str]
) -> Mapping[str, Table]:
    """By key in lower case, and without those that the source has lost."""
    schemas = {glob.escape(table.schema).replace(".", "?") for table in tables.values()}
    try:
        source = open_source()
        reader = source.unsized() if isinstance(source, EngineSource) else source
        read = (resolved(item, mounts) for item in reader.read(Selection(tuple(schemas), within=frozenset(tables))))
        found = {item.key.lower(): item for item in read if isinstance(item, Table)}
    except CataliftError as error:
        instead = "--as-assessed compares the partitions and folders that the last assess saw"
        raise FatalError(error.cause, f"{error.fix}. Or {instead}" if error.fix else instead) from error
    return {key: _completed(found[key], old, mounts) for key, old in tables.items() if key in found}


def _completed(table: Table, old: Table, mounts: Mapping[str, str]) -> Table:
    """A metastore knows only where a Delta table is, and its log is read anew for each comparison."""
    if table.format != "delta" or not table.location:
        return table
    return old if (old.format, old.location) == (table.format, table.location) else inspect(table, mounts)
