"""The results of every reconciliation, one row for each pair in each of two tables."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from catalift.state.store import transaction


class ResultRow(NamedTuple):
    recon_id: str
    src_schema: str | None
    src_table: str
    dst_schema: str | None
    dst_table: str
    schema_matches: bool | None = None
    column_comparison: str | None = None
    data_matches: bool | None = None
    source_row_count: int | None = None
    target_row_count: int | None = None
    source_missing_count: int | None = None
    target_missing_count: int | None = None
    error_message: str | None = None


class SummaryRow(NamedTuple):
    timestamp: str
    label: str
    databricks_catalog: str | None
    databricks_schema: str | None
    databricks_table: str
    status: str
    recon_id: str
    row_status: str | None
    column_status: str | None
    schema_status: str | None
    error: str | None


Record: TypeAlias = tuple[ResultRow, SummaryRow]
TABLES = {"recon_results": ResultRow._fields, "table_recon_summary": SummaryRow._fields}


def add(db: sqlite3.Connection, records: Sequence[Record]) -> None:
    with transaction(db):
        for at, (table, columns) in enumerate(TABLES.items()):
            statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
            db.executemany(statement, (record[at] for record in records))


def keep_last(db: sqlite3.Connection, at: str, results: Iterable[tuple[str, str, str]]) -> None:
    """Each pair's source, target and result in JSON."""
    with transaction(db):
        rows = ((source, target, at, body) for source, target, body in results)
        db.executemany("REPLACE INTO last_comparisons VALUES (?, ?, ?, ?)", rows)


def last(db: sqlite3.Connection) -> Iterable[tuple[str, str]]:
    """When each pair was last compared, and its result in JSON."""
    return db.execute("SELECT compared_at, body FROM last_comparisons ORDER BY source, target")


def differences(db: sqlite3.Connection) -> dict[tuple[str, str], str]:
    """When each pair that differs was last compared, by the source's ``schema.name`` and the target's name."""
    query = "SELECT lower(replace(source, '`', '')), lower(replace(target, '`', '')), compared_at"
    query += " FROM last_comparisons WHERE NOT json_extract(body, '$.comparison.matches')"
    return {(".".join(source.split(".")[-2:]), target): at for source, target, at in db.execute(query)}


def exist(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM recon_results").fetchone() is not None
