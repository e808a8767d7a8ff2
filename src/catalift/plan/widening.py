"""``--include`` and ``--exclude`` hold for one command, so a plan says what it takes in that the last one left out."""

import sqlite3
from collections.abc import Iterable

from msgspec.structs import replace

from catalift.model.names import Selection
from catalift.model.plans import Loss, Plan
from catalift.model.text import some
from catalift.state import notes


def with_selections(db: sqlite3.Connection, plan: Plan, given: Iterable[Selection]) -> Plan:
    """Those of its snapshot and of its own flags. A wave is chosen anew each time, and is no part of them."""
    selections = tuple(dict.fromkeys(replace(one, within=None) for one in given if one.as_flags))
    last = notes.read(db, _key(plan), tuple[Selection, ...]) or ()
    left_out = {one: {item.name for item in plan.to_do if not one.has(*item.name.split(".", 1))} for one in last}
    if not (added := sorted(set().union(*left_out.values()))):
        return replace(plan, selections=selections)
    flags = " and ".join(one.as_flags for one in last if left_out[one])
    wider = Loss(
        f"Wider than the last plan, whose {flags} left out {some(added, 3)}. "
        "To keep to a selection, put its include or exclude in catalift.toml",
        tuple(added),
    )
    return replace(plan, selections=selections, losses=(wider, *plan.losses))


def keep_selections(db: sqlite3.Connection, plan: Plan) -> None:
    notes.write(db, _key(plan), plan.selections)


def _key(plan: Plan) -> str:
    return f"selections of {plan.source}"
