"""The steps that would take back what runs have made."""

import sqlite3

import msgspec

from catalift.model.steps import DropEntry, Undo
from catalift.state.store import as_json

_DECODER: msgspec.json.Decoder[Undo] = msgspec.json.Decoder(Undo)


def record(db: sqlite3.Connection, source: str, target: str, undo: Undo) -> None:
    key = source, target, undo.id
    if isinstance(undo, DropEntry) and undo.copy is None:
        # A name that once had a copy keeps its folder on record, so that a rollback still removes it.
        row = db.execute("SELECT body FROM undos WHERE source = ? AND target = ? AND step = ?", key).fetchone()
        if row and isinstance(earlier := _DECODER.decode(row[0]), DropEntry):
            undo = msgspec.structs.replace(undo, copy=earlier.copy, copied_from=earlier.copied_from)
    db.execute("REPLACE INTO undos VALUES (?, ?, ?, ?)", (*key, as_json(undo)))


def forget(db: sqlite3.Connection, source: str, target: str, step: str) -> None:
    db.execute("DELETE FROM undos WHERE source = ? AND target = ? AND step = ?", (source, target, step))


def recorded(db: sqlite3.Connection, source: str, target: str) -> list[Undo]:
    rows = db.execute("SELECT body FROM undos WHERE source = ? AND target = ? ORDER BY step", (source, target))
    return [_DECODER.decode(body) for (body,) in rows]
