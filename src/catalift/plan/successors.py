"""Tables of the source that have taken the name of one that was dropped after it had migrated."""

from catalift.model.catalog import Held, Origin
from catalift.model.objects import Table
from catalift.plan.destination import Destination


def why_another(table: Table, held: Held, to: Destination) -> str | None:
    """Jobs drop and make a table again all the time, so it is another only if an assessment has missed it between."""
    outcome = to.outcomes.get(str(held.name))
    if not (outcome and outcome.was_gone and held.origin) or held.made_as == "view" or held.is_at(table.location):
        return None
    if Origin.of("", table).birth == held.origin.birth:
        return None
    return f"was dropped and made anew in the source, so only {held.name} has the earlier table's rows"
