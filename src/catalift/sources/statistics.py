"""Size and rows, from statistics that nothing shows to be stale."""

import re
from collections.abc import Mapping

from catalift.sources.stored import StoredTable

SPARK_SIZE = "spark.sql.statistics.totalSize"
SPARK_ROWS = "spark.sql.statistics.numRows"
ACCURATE = "COLUMN_STATS_ACCURATE"
KEYS = (SPARK_SIZE, SPARK_ROWS, ACCURATE, "totalSize", "numRows")

_BASIC_STATS = re.compile(r'^true$|"BASIC_STATS"\s*:\s*"true"', re.I)


def size_and_rows(table: StoredTable, *, hive_counts: bool) -> tuple[int | None, int | None]:
    """The table's own figures, or else the sum over its partitions where each of them has one.

    ``hive_counts`` is false for Spark's data source tables, which Spark writes without telling Hive.
    """
    size, rows = _figures(table.parameters, hive_counts and not table.partition_keys)
    if table.partitions and (size is None or rows is None):
        sizes, counts = zip(*(_figures(part.parameters, hive_counts) for part in table.partitions), strict=True)
        size = _total(sizes) if size is None else size
        rows = _total(counts) if rows is None else rows
    return size, rows


def _total(figures: tuple[int | None, ...]) -> int | None:
    return None if None in figures else sum(filter(None, figures))


def _figures(parameters: Mapping[str, str], hive_counts: bool) -> tuple[int | None, int | None]:
    spark = _number(parameters.get(SPARK_SIZE)), _number(parameters.get(SPARK_ROWS))
    if not (hive_counts and _BASIC_STATS.search(parameters.get(ACCURATE, ""))):
        return spark
    # Hive marks a new table's zeros as accurate, and the mark outlives writes by other engines.
    hive = _number(parameters.get("totalSize")) or None, _number(parameters.get("numRows")) or None
    if any(a is not None and b is not None and a != b for a, b in zip(spark, hive, strict=True)):
        return None, None
    return hive[0] or spark[0], hive[1] or spark[1]


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 19 else None
