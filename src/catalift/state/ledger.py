"""What the journal knows of the things that cannot carry a mark: functions, volumes and the files in those."""

import sqlite3
import threading
from collections.abc import Mapping

import msgspec

from catalift.model.volume_files import CopiedFile
from catalift.state import undos
from catalift.state.store import as_json, transaction

_DECODER = msgspec.json.Decoder(CopiedFile)
_OF_STEP = "FROM volume_files WHERE source = ? AND target = ? AND step = ?"


class Ledger:
    """Safe to call from any thread, with the lock of the journal that shares its connection."""

    def __init__(self, db: sqlite3.Connection, lock: threading.Lock, source: str, target: str) -> None:
        self._db, self._lock, self._ends = db, lock, (source, target)

    def seals(self, step: str) -> tuple[str, ...]:
        with self._lock:
            return undos.seals(self._db, *self._ends, step)

    def files(self, step: str) -> dict[str, CopiedFile]:
        with self._lock:
            rows = self._db.execute(f"SELECT path, body {_OF_STEP}", (*self._ends, step))
            return {path: _DECODER.decode(body) for path, body in rows}

    def note(self, step: str, files: Mapping[str, CopiedFile | None]) -> None:
        """None forgets a file."""
        with self._lock, transaction(self._db):
            for path, file in files.items():
                key = *self._ends, step, path
                if file is None:
                    self._db.execute(f"DELETE {_OF_STEP} AND path = ?", key)
                else:
                    self._db.execute("REPLACE INTO volume_files VALUES (?, ?, ?, ?, ?)", (*key, as_json(file)))
