"""Readiness through time: as it is now, what the last snapshot changed, and the series of them all."""

import copy
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from msgspec.structs import replace

from catalift.assess import changes
from catalift.assess.rules.code import NOT_KNOWN
from catalift.assess.rules.codes import UNSEEN
from catalift.assess.rules.estate import KIND_OF_TABLE, WHOLE_TABLE, key_of
from catalift.model.estate import Unread
from catalift.model.inventory import Finding
from catalift.model.names import Selection, split_source
from catalift.model.readiness import Changes, Point, Progress, Standing, Tally
from catalift.model.status import IN_SCHEMAS
from catalift.state import findings as stored_findings
from catalift.state import snapshots, standings, store
from catalift.state.standings import Key

_CODE = "code"
_WITH_CODE = ("job", "submit_run", "pipeline", "dashboard", "query")
_KINDS_IN: dict[str, tuple[str, ...]] = {table: (kind,) for table, kind in KIND_OF_TABLE.items()} | {
    "tables": ("table", "view", "volume"),
    "udfs": ("function",),
    "groups": ("group",),
}


def now(db: sqlite3.Connection, source: str, findings: Iterable[Finding] | None = None) -> dict[Key, Standing]:
    """Every object's standing, by the stored findings unless others are given, and by the latest plan and run."""
    given = stored_findings.load(db, source) if findings is None else findings
    return _standings(db, source, given, standings.current(db, source), standings.states(db, source))


def _standings(
    db: sqlite3.Connection,
    source: str,
    findings: Iterable[Finding],
    before: Mapping[Key, Standing],
    states: Mapping[Key, str | None],
) -> dict[Key, Standing]:
    found: dict[Key, list[Finding]] = defaultdict(list)
    for finding in findings:
        found[finding.kind, finding.object].append(finding)
    gaps = [gap for gap in snapshots.current(db, source, Unread) if not gap.disabled]
    named, called = dict(_named(db, source)), {key_of(gap): gap.name for gap in gaps}
    for key, its in found.items():
        if key not in named and key[0] != "grant" and any(finding.code in UNSEEN for finding in its):
            named[key] = (before[key].name, before[key].owner) if key in before else (called.get(key) or key[1], None)
    # Code that a crawl failed to fetch shows as unresolved, with none of the findings that it had.
    hidden = UNSEEN | {NOT_KNOWN} if any(gap.table == _CODE for gap in gaps) else UNSEEN
    result = {
        key: changes.standing_of(key, name, owner, found.get(key), states.get(key), before.get(key), hidden)
        for key, (name, owner) in named.items()
    }
    linted, _ = snapshots.latest(db, source, _CODE) or (0, None)
    for key in standings.changed_after(db, source, _WITH_CODE, 0 if (WHOLE_TABLE, _CODE) in result else linted):
        if result[key].readiness == "ready":
            result[key] = replace(result[key], readiness="unknown")
    _, selection = snapshots.latest(db, source, "tables") or (0, Selection())
    left_out = {key: was for key, was in before.items() if key not in result and not _selects(selection, key)}
    return left_out | result | {item: changes.unseen(was) for item, was in _unread(before, result)}


def _named(db: sqlite3.Connection, source: str) -> Iterator[tuple[Key, tuple[str, str | None]]]:
    for kind in IN_SCHEMAS:
        yield from (((kind, key), (key, fact.owner)) for key, fact in standings.named(db, source, kind))
    for kind in KIND_OF_TABLE.values():
        yield from (((kind, key), (fact.name or key, fact.owner)) for key, fact in standings.named(db, source, kind))
    groups = (key for key, fact in standings.named(db, source, "principal") if fact.type == "group")
    yield from ((("group", key), (key, None)) for key in groups)


def _selects(selection: Selection, key: Key) -> bool:
    return key[0] not in IN_SCHEMAS or selection.has(*key[1].split(".", 1))


def _unread(before: Mapping[Key, Standing], after: Mapping[Key, Standing]) -> Iterator[tuple[Key, Standing]]:
    """The objects whose whole schema, or whole inventory table, could not be read."""
    kinds = {its for kind, name in after if kind == WHOLE_TABLE for its in _KINDS_IN.get(name, ())}
    schemas = {name for kind, name in after if kind == "schema"}
    for key, standing in {**before, **after}.items() if kinds or schemas else ():
        if key[0] in kinds or (key[0] in IN_SCHEMAS and key[1].partition(".")[0] in schemas):
            yield key, standing


def record(db: sqlite3.Connection, source: str, snapshot: int, findings: Iterable[Finding]) -> Changes:
    """Adds the source's newest snapshot to its history. Judged again, it keeps the migration's states of its time."""
    states: Mapping[Key, str | None] = standings.states(db, source)
    if snapshot in standings.times(db, source):
        states = {key: standing.state for key, standing in standings.current(db, source).items()}
        standings.forget(db, source, snapshot)
    before = standings.current(db, source)
    after = _standings(db, source, findings, before, states)
    ended = [key for key, standing in before.items() if after.get(key) != standing]
    standings.record(db, source, snapshot, ended, (item for key, item in after.items() if before.get(key) != item))
    return last_changes(db, source)


def last_changes(db: sqlite3.Connection, source: str) -> Changes:
    """Between the source's last two snapshots."""
    times = list(standings.times(db, source).items())
    if len(times) < 2:
        return Changes()
    (since, since_time), (snapshot, _) = times[-2:]
    crawled = snapshots.crawled_before(db, source, snapshot)
    watched = [(kind, selection) for table, selection in crawled for kind in _KINDS_IN.get(table, ())]

    def was_watched(key: Key) -> bool:
        return any(kind == key[0] and _selects(selection, key) for kind, selection in watched)

    found = changes.between(*standings.changed(db, source, snapshot), was_watched)
    tables = tuple(change.object for change in found if (change.event, change.kind) == ("new", "table"))
    is_late = bool(tables) and not split_source(source) and standings.was_migrating(db, source, snapshot)
    return Changes(since, since_time, found, tables if is_late else ())


def series(
    db: sqlite3.Connection, source: str, by: Literal["kind", "owner"], present: Iterable[Standing]
) -> tuple[Point, ...]:
    """A point for each snapshot, and one for the ``present`` if that differs from the last."""
    steps = defaultdict(list)
    for snapshot, group, readiness, state, number in standings.steps(db, source, by):
        steps[snapshot].append((group, readiness, state, number))
    points: list[Point] = []
    tallies: dict[str, Tally] = {}
    for snapshot, at in standings.times(db, source).items():
        tallies = _with(tallies, steps[snapshot])
        points.append(Point(snapshot, at, tallies))
    counted = Counter((getattr(item, by) or "", item.readiness, item.state) for item in present)
    latest = _with({}, ((*step, number) for step, number in counted.items()))
    return (*points, Point(None, store.now(), latest)) if latest != tallies else tuple(points)


def _with(tallies: dict[str, Tally], steps: Iterable[tuple[str, str, str | None, int]]) -> dict[str, Tally]:
    """A tally that no step touches is shared with the point before."""
    result = dict(tallies)
    for group, readiness, state, number in steps:
        tally = result[group] = copy.copy(result.get(group) or Tally())
        setattr(tally, readiness, getattr(tally, readiness) + number)
        tally.migrated += number * (state == "verified")
        tally.to_migrate += number * (state is not None)
    return {group: tally for group, tally in sorted(result.items()) if tally.total}


def progress(db: sqlite3.Connection, source: str, present: Iterable[Standing] | None = None) -> Progress:
    """``present`` saves working out ``now`` again."""
    present = list(now(db, source).values() if present is None else present)
    by_kind, by_owner = series(db, source, "kind", present), series(db, source, "owner", present)
    return Progress(source, last_changes(db, source), by_kind, by_owner)
