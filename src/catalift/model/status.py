"""Where each object stands, and the record of what was done to it."""

from collections import Counter
from typing import Literal, TypeAlias

import msgspec

from catalift.model.catalog import is_mark
from catalift.model.digest import digest
from catalift.model.names import tagged
from catalift.model.objects import Function, Table, Unmarked, View, Volume

Strategy: TypeAlias = Literal["point", "clone", "convert", "view", "function", "volume", "blocked", "skip"]
State: TypeAlias = Literal["pending", "applied", "verified", "stale", "failed", "blocked", "skipped"]
COPIES = ("clone", "convert")


class ObjectStatus(msgspec.Struct, frozen=True, gc=False):
    name: str
    """``schema.name`` in the source."""
    kind: str
    target: str | None = None
    strategy: Strategy | None = None
    """None until a plan has covered it."""
    state: State = "pending"
    location: str | None = None
    """Where the target's files are, or will be."""
    reason: str = ""
    fix: str = ""
    """The next step, for an object that is blocked or has failed."""
    size: int | None = None
    rows: int | None = None

    @property
    def step(self) -> str:
        """The id of the step that makes it, and the key of its outcome."""
        return tagged(self.target or "", self.kind)


class Status(msgspec.Struct, frozen=True):
    source: str | None
    target: str | None
    objects: tuple[ObjectStatus, ...]

    @property
    def counts(self) -> dict[State, int]:
        return dict(Counter(item.state for item in self.objects))


class Proof(msgspec.Struct, frozen=True):
    """What reading a step's work back has shown."""

    summary: str
    rows: int | None = None
    data_version: str | None = None


class Outcome(msgspec.Struct, frozen=True, gc=False):
    """The last thing that happened to one name in one target."""

    status: ObjectStatus
    definition: str
    """The ``definition_of`` the object that was migrated."""
    data_version: str | None
    snapshot: int
    """The newest snapshot at the time."""

    def is_behind(self, relation: Table | View | Unmarked, snapshot: int) -> bool:
        """Whether the source, as that snapshot saw it, has moved on since."""
        copied = self.status.strategy in (*COPIES, "volume")
        if definition_of(relation, copied) != self.definition:
            return True
        version = relation.data_version if isinstance(relation, Table | Volume) else None
        return copied and snapshot > self.snapshot and version not in (None, self.data_version)


def definition_of(relation: Table | View | Unmarked, copied: bool) -> str:
    """A digest of all that the target takes from the metastore. A pointed table follows new partitions by itself."""
    if isinstance(relation, Function):
        return digest(relation.routine, relation.comment, relation.context)
    if isinstance(relation, Volume):
        return digest(relation.managed, relation.location, relation.comment)
    shared = relation.columns, relation.comment, {k: v for k, v in relation.properties.items() if not is_mark(k)}
    if relation.special:
        return relation.special
    if isinstance(relation, View):
        return digest(shared, relation.text, relation.context, relation.query_columns)
    layout = relation.format, relation.location, relation.options, relation.partition_columns
    return digest(shared, layout, relation.partitions if copied else (relation.managed, relation.mismatch))
