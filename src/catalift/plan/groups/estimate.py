"""How long the rate limits make a plan take."""

from collections import Counter

from catalift.model.group_steps import ChangeAccess, ChangeRights, CreateGroup, DeleteGroup, GroupPlan, RenameGroup
from catalift.model.groups import Survey
from catalift.workspace.directory import ACCOUNT_SCIM, SCIM, SCIM_LAG, group_path
from catalift.workspace.limits import Limit, limit_of
from catalift.workspace.permissions import kind_of


def seconds_for(plan: GroupPlan, survey: Survey) -> int:
    """The APIs work side by side, so the busiest decides. Statements on table ACLs have no such limit."""
    calls: Counter[Limit] = Counter()
    renames = lag = 0
    for step in plan.steps:
        if isinstance(step, RenameGroup | ChangeRights):
            calls[limit_of("PATCH", group_path("id"))] += 1
            renames += isinstance(step, RenameGroup)
        elif isinstance(step, DeleteGroup):
            calls[limit_of("DELETE", group_path("id", SCIM if step.group.local else ACCOUNT_SCIM))] += 1
        elif isinstance(step, CreateGroup):
            calls[limit_of("POST", f"{ACCOUNT_SCIM}/Groups")] += 1
        elif isinstance(step, ChangeAccess) and (kind := kind_of(step.key)):
            calls.update(limit_of(method, kind.path("id")) for method in ("GET", "POST"))
            lag = max(lag, kind.api.lag if plan.verb == "migrate" else 0)
    settling = SCIM_LAG * any(isinstance(step, RenameGroup | DeleteGroup) for step in plan.steps)
    # The last rename has to show in the slowest API before that is written to.
    renaming = limit_of("PATCH", group_path("id")).seconds_for(renames) + lag * plan.batches if renames else 0
    reads = Counter(limit_of("GET", kind.path("id")) for key in survey.objects if (kind := kind_of(key)))
    reading = _busiest(reads)
    if plan.verb == "cleanup" and plan.steps:
        # It renames, waits until that shows, reads again and deletes, each after the other.
        shown = max((kind.api.lag for key in survey.objects if (kind := kind_of(key))), default=SCIM_LAG)
        writing = sum(limit.seconds_for(number) for limit, number in calls.items())
        return writing + max(shown, SCIM_LAG + reading) + settling
    return max(_busiest(calls) + settling * plan.batches, renaming) + reading * (plan.batches - 1)


def _busiest(calls: Counter[Limit]) -> int:
    return max((limit.seconds_for(number) for limit, number in calls.items()), default=0)
