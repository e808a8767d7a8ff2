"""What only a Delta table's log knows, asked of the engine."""

import json

from msgspec.structs import replace

from catalift.model.objects import Table
from catalift.model.secrets import redact_values
from catalift.sources.spark_sql.metastore import Metastore


def with_log(table: Table, metastore: Metastore) -> Table:
    """The metastore's copy of the properties is left out, since it trails the log.

    The version takes another statement, and matters only once the table has a copy, so it is not asked for here.
    """
    name = metastore.name(table.schema, table.name)
    (detail,) = metastore.session.run(f"DESCRIBE DETAIL {name}").as_dicts()
    return replace(
        table,
        comment=table.comment if detail["description"] is None else detail["description"] or None,
        partition_columns=tuple(json.loads(detail["partitionColumns"] or "[]")),
        properties=redact_values(dict(sorted(json.loads(detail["properties"] or "{}").items()))),
        size=None if detail["sizeInBytes"] is None else int(detail["sizeInBytes"]),
        rows=None,
    )
