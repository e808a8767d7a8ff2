"""Gathers what a rollback is planned from: the journal, the inventory, the code and what the target holds."""

import sqlite3

from catalift.model.inventory import Inventory
from catalift.model.names import Selection
from catalift.model.plans import Rollback
from catalift.plan.code_rollback import FixedCode
from catalift.plan.globs import refuse_catalogs, refuse_no_match
from catalift.plan.rollback import plan_rollback
from catalift.plan.survey import read_for_rollback
from catalift.plan.users_of_files import places_in_use, sparing_shared
from catalift.sources import Source
from catalift.state import objects, snapshots, undos
from catalift.targets import Target


def rollback_for(
    db: sqlite3.Connection, reader: Source, target: Target, selection: Selection, code_only: bool
) -> Rollback:
    source = reader.address
    if selection != Selection():
        outcomes = objects.outcomes(db, source, target.address).values()
        known = [*objects.statuses(db, source), *(outcome.status for outcome in outcomes)]
        refuse_catalogs(selection, known)
        refuse_no_match(selection, known)
    recorded = sparing_shared(db, target.address, undos.recorded(db, source, target.address))
    code = FixedCode(source, recorded, selection)
    if code_only:
        return code.alone(target.address)
    inventory = snapshots.load(db, source) or Inventory(source, 0)
    destination = read_for_rollback(db, target, inventory, recorded)
    in_use = places_in_use(db, reader, recorded)
    return code.first_in(plan_rollback(recorded, selection, inventory, destination, in_use, code.kept))
