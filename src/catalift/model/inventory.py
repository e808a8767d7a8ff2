"""A snapshot of a source, and what the rules found in it."""

from typing import Literal

import msgspec

from catalift.model.names import Selection
from catalift.model.objects import Function, Schema, Table, View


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

    @property
    def unreadable(self) -> int:
        return sum(count.objects for count in self.findings if count.code == "unreadable")
