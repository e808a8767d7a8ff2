"""Takes a snapshot: reads a source, looks at storage where a decision needs it, judges and stores."""

import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from catalift.assess.survey import Survey
from catalift.model.inventory import Assessment
from catalift.model.names import Selection
from catalift.model.objects import HiveObject, Table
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
) -> Assessment:
    """A crawl that fails leaves the inventory as it was."""
    outcomes = objects.outcomes(db, source.address, target)
    copied = {outcome.status.name for outcome in outcomes.values() if outcome.status.strategy in COPIES}
    with store.transaction(db):
        snapshot = snapshots.begin(db, source.address, selection)
        survey = Survey(snapshot, objects.statuses(db, source.address), outcomes, on_progress)
        snapshots.add(db, source.address, snapshot, survey.watch(_inspected(source.read(selection), copied)))
        snapshots.set_findings(db, source.address, survey.findings)
        objects.set_statuses(db, source.address, survey.statuses(selection))
    return survey.assessment(source.address)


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
