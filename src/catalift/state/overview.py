"""What is read back across the whole state, for ``status``, ``sql`` and the report."""

import sqlite3

from catalift.model.status import Status
from catalift.state import groups, objects, reconciliations, scopes
from catalift.state.memory import recall


def status(db: sqlite3.Connection, source: str | None) -> Status:
    target = recall(db, source).target
    found = objects.statuses(db, source or "") + objects.failed_access(db, source or "", target)
    return Status(source, target, found + groups.statuses(db, source, target))


def is_empty(db: sqlite3.Connection) -> bool:
    return recall(db).source is None and not (reconciliations.exist(db) or scopes.exist(db))


def sources(db: sqlite3.Connection) -> dict[str, str | None]:
    """Every source, with the time of its last snapshot. One known only to lint or to groups has none."""
    query = "SELECT source, max(taken_at) FROM snapshots GROUP BY source ORDER BY min(id)"
    times: dict[str, str | None] = dict(db.execute(query))
    others = db.execute("SELECT source FROM code_files UNION SELECT source FROM group_pairs")
    return times | {source: None for (source,) in others if source not in times}
