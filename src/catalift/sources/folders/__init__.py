"""Tables that no metastore knows, found by scanning folders."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import msgspec

from catalift.model import locations
from catalift.model.errors import CataliftError, FatalError
from catalift.model.names import Selection
from catalift.model.objects import HiveObject, Schema, Table
from catalift.model.scans import Scan
from catalift.sources.folders import names
from catalift.sources.folders.paths import Paths
from catalift.sources.folders.search import Search
from catalift.sources.folders.tables import describe
from catalift.storage import files

LISTERS = 16


class Known(msgspec.Struct, frozen=True):
    registered: frozenset[str] = frozenset()
    """The locations of tables and partitions that a metastore has."""
    names: Mapping[str, str] = {}
    """The location of each ``schema.name`` that is taken, as by an earlier scan."""


class FolderSource:
    def __init__(self, address: str, scan: Scan | None = None, known: Known | None = None) -> None:
        self._root = files.real(locations.from_user(address))
        self._scan, self._known = scan or Scan(), known or Known()
        self.address = locations.for_user(self._root) or "/"

    def read(self, selection: Selection) -> Iterator[HiveObject]:
        root = Root(names.schema_for(self._root.rpartition("/")[2]), self._root)
        return scan_roots([root], selection, self._scan, self._known)


class Root(msgspec.Struct, frozen=True):
    """A folder to scan, and the schema that its tables go in."""

    schema: str
    location: str
    alias: str | None = None
    """The mount point by which users know it."""


def scan_roots(roots: list[Root], selection: Selection, scan: Scan, known: Known) -> Iterator[HiveObject]:
    pool = ThreadPoolExecutor(LISTERS, "scan")
    # One mount may lie within another, and a table belongs to the nearest.
    skipped = known.registered | {root.location for root in roots}
    try:
        for root in roots:
            if not selection.may_have(root.schema):
                continue
            search = Search(root.location, Paths(scan, root.location, root.alias), skipped, known.registered)
            try:
                found = search.run(pool)
            except (CataliftError, OSError) as error:
                raise _unlisted(root, error) from error
            named = names.table_names(root.schema, root.location, [one.location for one in found], known.names)
            wanted = [one for one in found if selection.has(root.schema, named[one.location])]
            blank = Table(root.schema, "", owner=scan.default_table_owner, unregistered=True)
            tables = [msgspec.structs.replace(blank, name=named[one.location], location=one.location) for one in wanted]
            yield Schema(root.schema, root.location)
            yield from pool.map(describe, tables, wanted, [scan] * len(wanted))
    finally:
        pool.shutdown(cancel_futures=True)


def _unlisted(root: Root, error: CataliftError | OSError) -> FatalError:
    """Going on would pass the folder off as empty."""
    where = root.alias or locations.for_user(root.location)
    if isinstance(error, FileNotFoundError):
        return FatalError(f"The folder {where} does not exist", "Check its path, and that its storage is there")
    if isinstance(error, CataliftError):
        return FatalError(f"Cannot scan {where}: {error.cause}", error.fix)
    return FatalError(f"Cannot scan {where}: {error.strerror or error}", "Check that its storage is readable")
