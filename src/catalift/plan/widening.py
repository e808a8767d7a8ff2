"""The flags that narrow a plan hold for one command, so a plan says what it takes in that the last one left out."""

import sqlite3
from collections.abc import Collection

from msgspec.structs import replace

from catalift.model.names import Selection
from catalift.model.plans import Loss, Plan
from catalift.model.text import some
from catalift.state import notes
from catalift.state.memory import recall


def with_selections(db: sqlite3.Connection, plan: Plan, given: Collection[Selection]) -> Plan:
    """Those of its snapshot and of its own flags. Going on to another wave is asked for, and so is no surprise."""
    selections = tuple(dict.fromkeys(replace(one, within=None) for one in given if one.as_flags))
    last = {one.as_flags: one for one in notes.read(db, _key(plan), tuple[Selection, ...]) or ()}
    memory = recall(db, plan.source)
    if memory.has_plan and memory.choices and memory.choices.wave and all(one.within is None for one in given):
        last[f"--wave {memory.choices.wave}"] = Selection(within=memory.choices.selection.within)
    new = [item.name for item in plan.to_do if item.state == "pending"] if last else []
    left_out = {flag: {name for name in new if not one.has(*name.split(".", 1))} for flag, one in last.items()}
    if not (added := sorted(set().union(*left_out.values()))):
        return replace(plan, selections=selections)
    flags = " and ".join(flag for flag in last if left_out[flag])
    wider = Loss(
        f"Wider than the last plan, whose {flags} left out {some(added, 3)}. "
        "To keep to that, pass it again. An include or exclude lasts in catalift.toml",
        tuple(added),
    )
    return replace(plan, selections=selections, losses=(wider, *plan.losses))


def keep_selections(db: sqlite3.Connection, plan: Plan) -> None:
    notes.write(db, _key(plan), plan.selections)


def _key(plan: Plan) -> str:
    return f"selections of {plan.source}"
