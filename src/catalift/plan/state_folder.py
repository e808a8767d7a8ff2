"""Keeps what is migrated out of the state folder, which people delete to start afresh."""

import sqlite3
from pathlib import Path

from catalift.model import locations
from catalift.model.errors import FatalError
from catalift.model.plans import Plan
from catalift.model.status import COPIES, GONE
from catalift.plan.places import source_places
from catalift.state import snapshots
from catalift.storage import files


def check_outside(state: Path, db: sqlite3.Connection, plan: Plan) -> None:
    """A folder that also holds the source's tables, as the demo's may, is not one that anybody deletes as state."""
    folder = files.real(locations.from_user(str(state)))

    def is_inside(place: str | None) -> bool:
        return bool(place) and locations.is_within(files.real(locations.from_user(place or "")), folder)

    made = (item for item in plan.objects if item.strategy in (*COPIES, "volume") and item.reason != GONE)
    if is_inside(plan.target):
        what, fix = f"The target {plan.target}", "Give a --target outside it"
    elif is_inside(plan.storage):
        what, fix = f"The storage {locations.for_user(plan.storage or '')}", "Give a --storage outside it"
    # The planner has followed the links in a copy's location.
    elif copy := next((item for item in made if locations.is_within(item.location or "", folder)), None):
        what, fix = f"The copy of {copy.name}", "Give it a place outside it"
    else:
        return
    inventory = snapshots.load(db, plan.source)
    if not (inventory and any(is_inside(place) for place, _ in source_places(inventory))):
        raise FatalError(
            f"{what} is inside the state folder {state}, and deleting the state would delete what is migrated",
            f"{fix}, after catalift rollback if anything has been migrated there",
        )
