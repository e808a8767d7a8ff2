"""What a plan or a rollback does to a workspace's code."""

from collections import Counter
from collections.abc import Iterator

from catalift.cli.screen import Screen
from catalift.model.code_steps import Change, CodeStep, EditCode
from catalift.model.plans import Plan
from catalift.model.text import count

_LISTED = 40


def show_code(screen: Screen, plan: Plan, everything: bool) -> None:
    steps = [step for step in plan.steps if isinstance(step, CodeStep)]
    if not steps:
        return
    edits = count(sum(len(step.changes) for step in steps), "edit")
    kinds = Counter(step.place.kind for step in steps)
    places = ", ".join(count(number, kind) for kind, number in kinds.items())
    screen.line()
    screen.line(f"Code: {edits} {'in' if isinstance(steps[0], EditCode) else 'taken back first, in'} {places}.")
    rows = [row for step in steps for row in _rows(step)]
    shown = rows if everything else rows[:_LISTED]
    screen.table(shown)
    screen.more(len(rows) - len(shown))


def _rows(step: CodeStep) -> Iterator[tuple[str, str, str, str]]:
    for number, change in enumerate(step.changes):
        where = f"{change.part}, line {change.line}" if change.part else f"line {change.line}"
        yield "" if number else step.name, where, _said(change), f"for {', '.join(change.targets)}"


def _said(change: Change) -> str:
    if change.old and change.new:
        return f"{change.old} → {change.new}"
    return f"insert {change.new}" if change.new else f"remove {change.old}"
