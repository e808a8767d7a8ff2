"""Gives a scan of folders what the inventory knows: the paths that are registered, and the names that are taken."""

import sqlite3
from collections.abc import Iterable

from catalift.model.objects import Table
from catalift.model.scans import Scan
from catalift.sources import Source, is_folder
from catalift.state import snapshots
from catalift.storage import files


def scanning(db: sqlite3.Connection, source: Source, scan: Scan) -> Source:
    if not is_folder(source.address):
        return source
    from catalift.sources.folders import FolderSource, Known

    known = Known(_registered(snapshots.registered_tables(db)), snapshots.scanned_names(db, source.address))
    return FolderSource(source.address, scan, known)


def _registered(tables: Iterable[Table]) -> frozenset[str]:
    return frozenset(files.real(location) for table in tables for location in table.places)
