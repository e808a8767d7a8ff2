"""What the user last gave, so that later commands need not repeat it. It holds no secret."""

import sqlite3

import msgspec

from catalift.model.plans import Choices
from catalift.state.store import as_json


class Memory(msgspec.Struct, frozen=True, omit_defaults=True):
    source: str | None = None
    source_as_given: str | None = None
    target: str | None = None
    target_as_given: str | None = None
    """Each with the options that say where SQL runs, which are no part of its identity."""
    storage: str | None = None
    choices: Choices | None = None
    """Those of the last plan."""


def recall(db: sqlite3.Connection) -> Memory:
    row = db.execute("SELECT value FROM memory WHERE key = 'last'").fetchone()
    return msgspec.json.decode(row[0], type=Memory) if row else Memory()


def remember(db: sqlite3.Connection, **given: object) -> None:
    db.execute("REPLACE INTO memory VALUES ('last', ?)", (as_json(msgspec.structs.replace(recall(db), **given)),))
