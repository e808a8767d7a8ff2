"""Where each object stands, and what was last done to it."""

import sqlite3
from collections.abc import Iterable

import msgspec

from catalift.model.status import ObjectStatus, Outcome
from catalift.state.store import as_json

_COLUMNS = ", ".join(ObjectStatus.__struct_fields__)
_WRITE = f"REPLACE INTO objects (source, {_COLUMNS}) VALUES (?{', ?' * len(ObjectStatus.__struct_fields__)})"
_DECODER = msgspec.json.Decoder(Outcome)


def statuses(db: sqlite3.Connection, source: str) -> tuple[ObjectStatus, ...]:
    rows = db.execute(f"SELECT {_COLUMNS} FROM objects WHERE source = ? ORDER BY name, kind", (source,))
    return tuple([ObjectStatus(*row) for row in rows])


def set_statuses(db: sqlite3.Connection, source: str, objects: Iterable[ObjectStatus]) -> None:
    db.execute("DELETE FROM objects WHERE source = ?", (source,))
    db.executemany(_WRITE, ((source, *msgspec.structs.astuple(item)) for item in objects))


def set_status(db: sqlite3.Connection, source: str, status: ObjectStatus) -> None:
    db.execute(_WRITE, (source, *msgspec.structs.astuple(status)))


def outcomes(db: sqlite3.Connection, source: str, target: str | None) -> dict[str, Outcome]:
    """By tagged name in the target."""
    rows = db.execute("SELECT name, body FROM outcomes WHERE source = ? AND target = ?", (source, target))
    return {name: _DECODER.decode(body) for name, body in rows}


def forget_outcome(db: sqlite3.Connection, source: str, target: str, status: ObjectStatus) -> None:
    """After a rollback. An object whose latest plan gives it another name keeps that plan's status."""
    db.execute("DELETE FROM outcomes WHERE source = ? AND target = ? AND name = ?", (source, target, status.step))
    db.execute(
        "UPDATE objects SET state = 'pending', reason = 'was rolled back', fix = '', rows = NULL"
        " WHERE source = ? AND name = ? AND kind = ? AND target = ?",
        (source, status.name, status.kind, status.target),
    )


def set_outcome(db: sqlite3.Connection, source: str, target: str, outcome: Outcome) -> None:
    db.execute("REPLACE INTO outcomes VALUES (?, ?, ?, ?)", (source, target, outcome.status.step, as_json(outcome)))
    set_status(db, source, outcome.status)
