"""Judges a source's objects as they stream past, and keeps only the figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from catalift.assess.rules import findings_of
from catalift.model.inventory import Assessment, Finding, FindingCount, FormatCount
from catalift.model.names import Selection
from catalift.model.objects import HiveObject, Model, Schema, Table
from catalift.model.status import ObjectStatus, Outcome

STALE = "has changed in the source since it was migrated"
GONE = "is no longer in the source; what was migrated is kept"


class Survey:
    def __init__(
        self,
        snapshot: int,
        statuses: Iterable[ObjectStatus],
        outcomes: dict[str, Outcome],
        on_progress: Callable[[HiveObject], None],
    ) -> None:
        self._on_progress = on_progress
        self._snapshot = snapshot
        self._earlier = {(status.name, status.kind): status for status in statuses}
        self._outcomes = outcomes
        self._kinds: Counter[str] = Counter()
        self._formats: dict[str, Counter[str]] = defaultdict(Counter)
        self._statuses: list[ObjectStatus] = []
        self.findings: list[Finding] = []

    def watch(self, objects: Iterable[HiveObject]) -> Iterator[HiveObject]:
        for item in objects:
            self._kinds[item.kind] += 1
            self.findings += findings_of(item)
            if not isinstance(item, Schema):
                self._statuses.append(self._status_of(item))
            if isinstance(item, Table):
                figures = self._formats[item.format]
                figures["tables"] += 1
                figures["managed"] += item.managed
                figures["size"] += item.size or 0
                figures["unsized"] += item.size is None
            self._on_progress(item)
            yield item

    def _status_of(self, item: HiveObject) -> ObjectStatus:
        status = self._earlier.pop((item.key, item.kind), None)
        if status is None:
            return ObjectStatus(item.key, item.kind, reason="is not planned yet")
        outcome = self._outcomes.get(status.step)
        if status.state not in ("verified", "stale") or outcome is None or isinstance(item, Schema | Model):
            return status
        behind = outcome.is_behind(item, self._snapshot)
        return replace(outcome.status, state="stale", reason=STALE) if behind else outcome.status

    def statuses(self, selection: Selection) -> list[ObjectStatus]:
        """Of all that was seen, and of what was migrated earlier and not seen now."""
        kept = [status for status in self._earlier.values() if status.state in ("verified", "stale")]
        return self._statuses + [unseen(status, selection) for status in kept]

    def assessment(self, source: str) -> Assessment:
        formats = sorted(self._formats.items(), key=lambda pair: -pair[1]["tables"])
        groups: dict[tuple[str, str], list[str]] = defaultdict(list)
        for finding in self.findings:
            groups[finding.severity, finding.code].append(finding.object)
        order = sorted(groups, key=lambda key: (key[0], -len(groups[key]), key[1]))
        return Assessment(
            source,
            self._snapshot,
            schemas=self._kinds["schema"],
            tables=self._kinds["table"],
            views=self._kinds["view"],
            functions=self._kinds["function"],
            volumes=self._kinds["volume"],
            formats=tuple(FormatCount(name, **figures) for name, figures in formats),
            findings=tuple(FindingCount(*key, len(groups[key]), min(groups[key])) for key in order),
        )


def unseen(status: ObjectStatus, selection: Selection) -> ObjectStatus:
    """A migrated object that a snapshot lacks: gone, unless the snapshot did not look for it."""
    schema, _, name = status.name.partition(".")
    return replace(status, state="stale", reason=GONE) if selection.has(schema, name) else status
