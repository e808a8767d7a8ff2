"""What a source catalog has that its copy lacks, once a run has ended."""

from catalift.model.plans import Plan
from catalift.model.status import GONE, ObjectStatus
from catalift.model.steps import CreateSchema
from catalift.state.journal import Journal


def failed_schemas(plan: Plan, journal: Journal) -> list[ObjectStatus]:
    """An empty schema has no object that would tell of its failure."""
    return [
        ObjectStatus(step.schema, "schema", step.id, None, "failed", None, *failure)
        for step in plan.steps
        if plan.source_catalog and isinstance(step, CreateSchema)
        if (failure := journal.failure_of(step.id) or journal.failure_of(step.catalog))
    ]


def left_over(plan: Plan, journal: Journal) -> tuple[ObjectStatus, ...] | None:
    if plan.source_catalog is None:
        return None
    ended = {(status.name, status.kind): status for status in journal.statuses.values()}
    statuses = (ended.get((status.name, status.kind), status) for status in plan.objects)
    return (*failed_schemas(plan, journal), *filter(_is_left, statuses))


def _is_left(status: ObjectStatus) -> bool:
    """What is skipped and still has a name in the target is there already."""
    return not (status.state == "verified" or status.reason == GONE or (status.state == "skipped" and status.target))
