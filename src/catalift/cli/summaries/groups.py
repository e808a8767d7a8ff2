"""Plans and results for groups, as people and scripts read them."""

from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec

from catalift.cli.screen import Screen
from catalift.model.group_steps import ChangeAccess, GroupPlan, GroupResult
from catalift.model.groups import Pair
from catalift.model.text import count, some

_LISTED, _NAMED = 40, 8
_ORDER = "failed", "blocked", "migrating", "ready", "unpaired", "migrated", "cleaned"
# For each command: what it is about to do, and what it has done.
_WORDS = {
    "create": ("Create", "account group", "created"),
    "migrate": ("Migrate", "group", "migrated and verified"),
    "cleanup": ("Delete", "backup group", "deleted"),
    "rollback": ("Roll back", "group", "rolled back"),
}
_NEXT = {
    "create": "Next: catalift groups migrate --dry-run",
    "migrate": "Until catalift groups cleanup deletes the backup groups, catalift groups rollback undoes this.",
}


def show_plan(screen: Screen, plan: GroupPlan, everything: bool) -> None:
    screen.table([("workspace", plan.workspace), ("pairing", plan.pairing)])
    screen.line()
    to_do = {pair.id for pair in plan.to_do}
    doing = _WORDS[plan.verb][0].lower() if to_do else ""
    pairs = sorted(plan.pairs, key=lambda pair: _ORDER.index(pair.state))
    shown = pairs if everything else pairs[:_LISTED]
    if shown:
        rows = (
            (doing if p.id in to_do else p.state, p.name, p.account or "", f"{p.members:,}", _about(p, plan))
            for p in shown
        )
        screen.table(rows, header=("", "group", "account group", "members", ""), right=[3])
    screen.more(len(pairs) - len(shown))
    if troubles := [row for pair in shown for row in _troubles(pair, plan, None if everything else _NAMED)]:
        screen.line()
        screen.table(troubles)
    if plan.notes:
        screen.line()
        screen.table(("note", note) for note in plan.notes)
    if shown:
        screen.line()
    states = Counter(f"to {doing}" if pair.id in to_do else pair.state for pair in pairs)
    screen.line(", ".join(f"{number:,} {state}" for state, number in states.items()) or _nothing(plan), bold=True)
    if plan.steps and plan.objects_read:
        written = len({step.key for step in plan.steps if isinstance(step, ChangeAccess)})
        changing = f", and {written:,} will change" if written else ""
        batches = f", in {plan.batches} batches" if plan.batches > 1 else ""
        screen.line(f"The permissions on {count(plan.objects_read, 'object')} were read{changing}{batches}.")
    if plan.seconds:
        screen.line(f"By the rate limits, it takes about {_duration(plan.seconds)}.")


def question(plan: GroupPlan) -> str:
    verb, noun, _ = _WORDS[plan.verb]
    return f"{verb} {count(len(plan.to_do), noun)}?" + " This cannot be rolled back." * (plan.verb == "cleanup")


def show_result(screen: Screen, result: GroupResult, everything: bool) -> None:
    was_blocked = {pair.id for pair in result.plan.pairs if pair.state == "blocked"}
    late = [(p.name, p.reason, p.fix) for p in result.pairs if p.state == "blocked" and p.id not in was_blocked]
    states = {pair.state for pair in result.pairs} if result.plan.verb == "validate" else set()
    if "unpaired" in states:
        screen.line("catalift groups create makes the account groups that are missing.")
    if states & {"ready", "migrating"}:
        screen.line(_NEXT["create"])
    if not (result.done or result.failures or late):
        return
    screen.line()
    problems = [*result.failures, *late]
    shown = problems if everything else problems[:_LISTED]
    screen.table(row for name, cause, fix in shown for row in [("✗", name, cause), ("", "", fix)] if row[2])
    screen.more(len(problems) - len(shown))
    _, noun, done = _WORDS[result.plan.verb]
    left = [pair.name for pair in result.plan.to_do if pair.name not in result.done]
    unfinished = f"; {len(left):,} not ({some(left, _NAMED)})" if left else ""
    screen.line(f"{count(len(result.done), noun)} {done}{unfinished}, in {_duration(result.seconds)}", bold=True)
    if result.done and result.plan.verb in _NEXT:
        screen.line(_NEXT[result.plan.verb])


def document(result: GroupResult) -> dict[str, object]:
    plan = result.plan
    return {
        "workspace": plan.workspace,
        "pairing": plan.pairing,
        "groups": [msgspec.structs.asdict(pair) for pair in result.pairs],
        "planned": [pair.name for pair in plan.to_do],
        "steps": plan.steps,
        "notes": plan.notes,
        "objects_read": plan.objects_read,
        "estimated_seconds": plan.seconds,
        "done": result.done,
        "failures": [{"step": step, "cause": cause, "fix": fix} for step, cause, fix in result.failures],
        "seconds": round(result.seconds, 1),
        "ok": result.ok,
    }


def _about(pair: Pair, plan: GroupPlan) -> str:
    if pair.state == "blocked":
        return ""
    if plan.verb == "migrate" and pair.state in ("ready", "migrating"):
        held = ", ".join(f"{noun}: {number:,}" for noun, number in pair.permissions.items()) or "no permissions"
        return f"{pair.reason}; {held}" if pair.reason else held
    return pair.reason if plan.verb in ("validate", "migrate") else ""


def _troubles(pair: Pair, plan: GroupPlan, limit: int | None) -> Iterator[Sequence[str]]:
    lines = [pair.reason] if pair.state == "blocked" else []
    if plan.verb in ("validate", "create", "migrate") and not pair.is_done:
        sides = ("gains", pair.gaining), ("loses", pair.losing), ("is_member() in", pair.views)
        lines += [f"{what}: {some(names, limit)}" for what, names in sides if names]
    lines += [pair.fix] if pair.state == "blocked" else []
    for number, line in enumerate(lines):
        yield ("", "", line) if number else ("✗" if pair.state == "blocked" else "", pair.name, line)


def _nothing(plan: GroupPlan) -> str:
    nothing = {"cleanup": "There is no backup group.", "rollback": "There is no migrated group to roll back."}
    return nothing.get(plan.verb, "The workspace has no local group to migrate.")


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
