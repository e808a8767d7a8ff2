"""What only a Delta table's log knows, asked of the engine."""

import json
from typing import Any

from msgspec.structs import replace

from catalift.model.catalog import is_mark
from catalift.model.objects import Table
from catalift.model.secrets import redact_values
from catalift.sources.spark_sql.metastore import Metastore

_RECENT = 10


def with_log(table: Table, metastore: Metastore) -> Table:
    """The metastore's copy of the properties is left out, since it trails the log."""
    name = metastore.name(table.schema, table.name)
    (detail,) = metastore.session.run(f"DESCRIBE DETAIL {name}").as_dicts()
    return replace(
        table,
        comment=detail["description"] or table.comment,
        partition_columns=tuple(json.loads(detail["partitionColumns"] or "[]")),
        properties=redact_values(dict(sorted(json.loads(detail["properties"] or "{}").items()))),
        size=None if detail["sizeInBytes"] is None else int(detail["sizeInBytes"]),
        rows=None,
        data_version=f"{detail['id']}@{_version(name, metastore)}",
    )


def _version(name: str, metastore: Metastore) -> int:
    """That of the newest commit which does more than mark a migration."""
    for limit in f" LIMIT {_RECENT}", "":
        history = metastore.session.run(f"DESCRIBE HISTORY {name}{limit}").as_dicts()
        if versions := [int(commit["version"]) for commit in history if not _only_marks(commit)]:
            return max(versions)
    # The log has been cleaned up to the marks.
    return min((int(commit["version"]) for commit in history), default=1) - 1


def _only_marks(commit: dict[str, Any]) -> bool:
    if commit["operation"] not in ("SET TBLPROPERTIES", "UNSET TBLPROPERTIES"):
        return False
    changed = json.loads(json.loads(commit["operationParameters"] or "{}").get("properties") or "[]")
    return bool(changed) and all(map(is_mark, changed))
