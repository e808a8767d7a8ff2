"""Takes a snapshot: reads a source, looks at storage where a decision needs it, judges and stores."""

import sqlite3
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain

from msgspec.structs import replace

from catalift.assess.access import AccessCrawl
from catalift.assess.survey import Survey
from catalift.model.access import Grant
from catalift.model.inventory import INVENTORY_TABLES, Assessment
from catalift.model.names import Selection
from catalift.model.objects import Function, HiveObject, Schema, Table, View
from catalift.model.status import COPIES
from catalift.sources import Source
from catalift.state import objects, snapshots, store
from catalift.storage.inspection import inspect, needs_inspection

_INSPECTORS = 8
_BACKLOG = 256


def crawl(
    db: sqlite3.Connection,
    source: Source,
    selection: Selection,
    target: str | None,
    on_progress: Callable[[HiveObject], None],
    only: Collection[str] = INVENTORY_TABLES,
    listed: Sequence[Grant] | None = None,
) -> Assessment:
    """A crawl that fails leaves the inventory as it was. ``listed`` takes the place of the last file of grants."""
    outcomes = objects.outcomes(db, source.address, target)
    copied = {outcome.status.name for outcome in outcomes.values() if outcome.status.strategy in COPIES}
    with store.transaction(db):
        access = AccessCrawl(db, source, selection, only, listed)
        snapshot = snapshots.begin(db, source.address, selection, only)
        tables_as_of, tables_selected = snapshots.latest(db, source.address, "tables") or (snapshot, selection)
        survey = Survey(tables_as_of, objects.statuses(db, source.address), outcomes, on_progress)
        found = chain(_kept(db, source.address, only), _inspected(_fresh(source, selection, only), copied))
        facts = chain(access.watch(survey.watch(found)), access.facts(tables_selected))
        snapshots.add(db, source.address, snapshot, facts)
        survey.findings += access.findings
        snapshots.set_findings(db, source.address, survey.findings)
        objects.set_statuses(db, source.address, survey.statuses(tables_selected))
    return replace(survey.assessment(source.address), snapshot=snapshot, grants=access.grants, groups=access.groups)


def _kept(db: sqlite3.Connection, source: str, only: Collection[str]) -> list[HiveObject]:
    """The objects of the inventory's tables that are not refreshed. They are judged again with the rest."""
    kept: list[HiveObject] = [] if "udfs" in only else [*snapshots.current(db, source, Function)]
    if "tables" not in only:
        kept += snapshots.current(db, source, Schema)
        kept += snapshots.current(db, source, Table)
        kept += snapshots.current(db, source, View)
    return kept


def _fresh(source: Source, selection: Selection, only: Collection[str]) -> Iterator[HiveObject]:
    for item in source.read(selection) if "tables" in only or "udfs" in only else ():
        if ("udfs" if isinstance(item, Function) else "tables") in only:
            yield item


def _inspected(found: Iterable[HiveObject], copied: set[str]) -> Iterator[HiveObject]:
    waiting: deque[Future[Table]] = deque()
    with ThreadPoolExecutor(_INSPECTORS) as pool:
        for item in found:
            if isinstance(item, Table) and needs_inspection(item, item.key in copied):
                waiting.append(pool.submit(inspect, item))
            else:
                yield item
            if len(waiting) > _BACKLOG:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
