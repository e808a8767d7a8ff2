"""A snapshot of a source, and what the rules found in it."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from catalift.model.access import Grant, Principal, UnreadGrants
from catalift.model.errors import FatalError, suggest
from catalift.model.names import HIVE_CATALOG, Selection
from catalift.model.objects import Function, HiveObject, Model, Schema, Table, View, Volume

INVENTORY_TABLES = ("tables", "udfs", "grants", "groups")
"""The parts of the inventory that can be refreshed alone. ``tables`` includes schemas, views and volumes."""


def tables_named(only: str | Iterable[str]) -> frozenset[str]:
    """From ``--only``: one or several, perhaps joined by commas. None stands for all."""
    names = {name.strip().lower() for name in (only if isinstance(only, str) else ",".join(only)).split(",")} - {""}
    if unknown := min(names - {*INVENTORY_TABLES}, default=None):
        advice = f"{suggest(unknown, INVENTORY_TABLES)} There are: {', '.join(INVENTORY_TABLES)}"
        raise FatalError(f"--only cannot refresh {unknown}", advice.strip())
    return frozenset(names or INVENTORY_TABLES)


class Finding(msgspec.Struct, frozen=True, gc=False):
    kind: str
    object: str
    severity: Literal["blocker", "warning", "note"]
    code: str
    message: str
    """Worded to follow the object's name."""
    fix: str = ""


class Inventory(msgspec.Struct, frozen=True):
    source: str
    snapshot: int
    selection: Selection = Selection()
    schemas: tuple[Schema, ...] = ()
    tables: tuple[Table, ...] = ()
    views: tuple[View, ...] = ()
    functions: tuple[Function, ...] = ()
    grants: tuple[Grant, ...] = ()
    unread_grants: tuple[UnreadGrants, ...] = ()
    principals: tuple[Principal, ...] = ()
    newest: int = 0
    """The newest snapshot of any part."""
    volumes: tuple[Volume, ...] = ()
    models: tuple[Model, ...] = ()

    @property
    def objects(self) -> list[HiveObject]:
        return [*self.schemas, *self.relations, *self.functions]

    @property
    def catalog(self) -> str:
        return self.schemas[0].catalog if self.schemas else HIVE_CATALOG

    @property
    def is_unity(self) -> bool:
        """Whether the source is a catalog of Unity Catalog."""
        return self.catalog != HIVE_CATALOG

    @property
    def relations(self) -> list[Table | View]:
        return [*self.tables, *self.views]


class FormatCount(msgspec.Struct, frozen=True):
    format: str
    tables: int
    managed: int
    size: int
    """Bytes, of those whose size is known."""
    unsized: int


class FindingCount(msgspec.Struct, frozen=True):
    severity: str
    code: str
    objects: int
    example: str


class Assessment(msgspec.Struct, frozen=True):
    """What one ``assess`` saw, in figures. ``Migration.sql`` has the details."""

    source: str
    snapshot: int
    schemas: int
    tables: int
    views: int
    functions: int
    formats: tuple[FormatCount, ...]
    findings: tuple[FindingCount, ...]
    grants: int = 0
    groups: int = 0
    notes: tuple[str, ...] = ()
    """Each storage that could not be looked at, and why."""
    volumes: int = 0

    @property
    def unreadable(self) -> int:
        return sum(count.objects for count in self.findings if count.code in ("unreadable", "unreadable-grants"))
