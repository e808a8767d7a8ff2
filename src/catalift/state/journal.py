"""The journal of one run: each step before it changes anything, and after."""

import sqlite3
import threading

from msgspec.structs import replace

from catalift.model.plans import Plan
from catalift.model.status import COPIES, Outcome, Proof, State, definition_of
from catalift.model.steps import ObjectStep, Step
from catalift.state import objects, snapshots
from catalift.state.store import now, transaction


class Journal:
    """Safe to call from any thread."""

    def __init__(self, db: sqlite3.Connection, plan: Plan) -> None:
        assert plan.target is not None
        self._db = db
        self._source, self._target = plan.source, plan.target
        self._lock = threading.Lock()
        self._causes: dict[str, tuple[str, str]] = {}
        self._snapshot = snapshots.newest(db)
        self.statuses = {item.target: item for item in plan.to_do}
        """Where the plan's objects stand now, by step."""
        values = plan.source, plan.target, plan.snapshot, now()
        self.run = db.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, NULL, NULL)", values).lastrowid or 0

    def started(self, step: Step) -> None:
        self._record(step, "started", "pending", "was being migrated when the run ended, or still is")

    def applied(self, step: Step) -> None:
        self._record(step, "applied", "applied", "is written, and not yet read back")

    def verified(self, step: Step, proof: Proof) -> None:
        self._record(step, "verified", "verified", proof.summary, proof=proof)

    def failed(self, step: Step, cause: str, fix: str) -> None:
        if not isinstance(step, ObjectStep):
            # A catalog or schema has no status of its own, so what waits for it tells why it failed.
            self._causes[step.id] = f": {cause}", fix
        self._record(step, "failed", "failed", cause, fix)

    def held_back(self, step: Step, parent: str) -> None:
        cause, fix = self._causes.get(parent, ("", ""))
        self._record(step, "blocked", "blocked", f"needs {parent}, which failed{cause}", fix or "Mend that first")

    def end(self, result: str) -> None:
        with self._lock:
            self._db.execute("UPDATE runs SET ended_at = ?, result = ? WHERE id = ?", (now(), result, self.run))

    def _record(
        self, step: Step, event: str, state: State, reason: str, fix: str = "", proof: Proof | None = None
    ) -> None:
        outcome = None
        if isinstance(step, ObjectStep):
            status = replace(self.statuses[step.id], state=state, reason=reason, fix=fix, rows=proof and proof.rows)
            definition = definition_of(step.source, step.strategy in COPIES) if proof else ""
            outcome = Outcome(status, definition, proof.data_version if proof else None, self._snapshot)
        with self._lock, transaction(self._db):
            detail = "" if event in ("started", "applied") else reason
            values = self.run, now(), step.id, step.__struct_config__.tag, event, detail
            self._db.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)
            if outcome:
                objects.set_outcome(self._db, self._source, self._target, outcome)
                self.statuses[step.id] = outcome.status
