"""What the linter is told: the new names, and how the code is run."""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, TypeAlias

import msgspec

from catalift.model.names import HIVE_CATALOG, FullName

AccessMode: TypeAlias = Literal["standard", "dedicated", "serverless"]


class Names(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """Where Hive's tables went. Every key is in lower case. With nothing given, names are found but not fixed."""

    tables: Mapping[tuple[str, str], FullName] = {}
    """The tables and views to rename, by schema and name."""
    schemas: Mapping[str, tuple[str, str]] = {}
    """The catalog and new name of each schema that has moved whole, every table keeping its name."""
    waiting: Mapping[tuple[str, str], str] = {}
    """The tables that must keep their names, and why, such as ``it has not been migrated``."""
    catalog: str | None = None
    """The prefix for every schema and table that is listed nowhere above."""
    table_paths: Mapping[str, FullName] = {}
    """The table that now holds the rows of a folder, by normalized location, such as ``dbfs:///mnt/raw/orders``."""
    volumes: Mapping[str, str] = {}
    """The ``/Volumes/…`` path of a folder, by normalized location."""
    mounts: Mapping[str, str] = {}
    """The location behind each mount point, such as ``/mnt/raw``."""

    @cached_property
    def catalogs(self) -> frozenset[str]:
        named = (self.catalog, *(target[0] for target in (*self.tables.values(), *self.schemas.values())))
        return frozenset(catalog.lower() for catalog in named if catalog)

    @property
    def moves_all(self) -> bool:
        return bool(self.catalog and not self.waiting)

    @cached_property
    def held_back(self) -> frozenset[str]:
        """The schemas in which a table is waiting."""
        return frozenset(schema for schema, _ in self.waiting)


class Context(msgspec.Struct, frozen=True, kw_only=True):
    names: Names = Names()
    variables: Mapping[str, str] = {}
    """What the user says that a widget, a setting or an unresolved variable holds. These are certain."""
    parameters: Mapping[str, str] = {}
    """A job's parameters or a pipeline's settings. They win over widgets' defaults, and are guesses as those are."""
    access_mode: AccessMode = "standard"
    runtime: tuple[int, int] | None = None
    """Such as ``(13, 3)``. None stands for a current one."""
    catalog: str = HIVE_CATALOG
    schema: str | None = None
    """Where the code starts. None is ``default``, as a guess."""
    ignore: frozenset[str] = frozenset()
    """Codes, or their beginnings, that are neither reported nor fixed."""
    lineage: bool = True
    """Whether the result lists the tables and paths that the code uses."""


class Entry(msgspec.Struct, frozen=True):
    """A file that is run, spelt as `Files.find` spells it."""

    path: str
    context: Context = Context()
