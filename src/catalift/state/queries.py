"""Users' queries on the inventory. Its tables are views over the stored facts, made afresh for each query."""

import re
import sqlite3
from pathlib import Path
from typing import Any

from catalift.model.errors import FatalError, suggest
from catalift.model.results import Rows
from catalift.state import overview, store
from catalift.state.views import VIEWS

_INTERNAL = {
    "facts",
    "judged",
    "kept_access",
    "last_comparisons",
    "last_plans",
    "memory",
    "outcomes",
    "run_requests",
    "undos",
    "volume_files",
}
_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}


def run(folder: Path, query: str) -> Rows:
    with store.opened(folder, create=False) as db:
        if overview.is_empty(db):
            raise FatalError(f"There is no inventory in {folder}", "Run catalift assess first, or pass --state")
        return _answer(db, query)


def _answer(db: sqlite3.Connection, query: str) -> Rows:
    for name, text in VIEWS.items():
        db.execute(f"CREATE TEMP VIEW {name} AS {text}")
    stored = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    tables = sorted({*VIEWS, *stored} - _INTERNAL)
    columns = {name: [d[0] for d in db.execute(f"SELECT * FROM {name} LIMIT 0").description] for name in tables}
    db.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY)
    try:
        cursor = db.execute(query)
        rows: list[tuple[Any, ...]] = cursor.fetchall()
    except sqlite3.Error as error:
        raise FatalError(f"The query failed: {error}", _advice(str(error), query, columns)) from error
    if cursor.description is None:
        raise FatalError("The query is empty", f"The inventory has: {', '.join(tables)}")
    return Rows(tuple(column[0] for column in cursor.description), rows)


def _advice(error: str, query: str, columns: dict[str, list[str]]) -> str:
    missing = error.partition(": ")[2]
    if error.startswith(("no such table", 'near "."')):
        tables = f"The inventory has: {', '.join(columns)}. For migrated tables, pass --on target"
        return f"{suggest(missing, columns)} {tables}".strip()
    if error.startswith("no such column"):
        words = set(re.findall(r"\w+", query.lower()))
        known = list(dict.fromkeys(column for table in columns if table in words for column in columns[table]))
        return f"{suggest(missing.rpartition('.')[2], known)} There are: {', '.join(known)}".strip()
    return "The inventory can only be read" if "not authorized" in error or "cannot modify" in error else ""
