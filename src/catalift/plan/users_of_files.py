"""Where the sources keep files, beyond what the latest snapshot shows. A rollback deletes nothing there."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from catalift.model.errors import CataliftError
from catalift.model.names import HIVE_CATALOG, Selection
from catalift.model.objects import HiveObject, Table, Volume
from catalift.model.steps import DropEntry, Undo, copy_of
from catalift.sources import Source
from catalift.state import objects, places, undos
from catalift.state.last_seen import last_seen
from catalift.state.memory import recall_each
from catalift.storage import files
from catalift.storage.mounts import resolved


def places_in_use(db: sqlite3.Connection, source: Source, recorded: list[Undo]) -> list[tuple[str, str]]:
    """Each with its user's name: all of the source as it is now, and what any snapshot has seen of the others."""
    if not any(copy_of(undo) for undo in recorded):
        return []
    mounts = places.mounts(db, source.address)
    try:
        now = list(_places(resolved(item, mounts) for item in source.read(Selection())))
    except CataliftError as error:
        logging.getLogger("catalift").warning(
            "The source cannot be read (%s), so only the inventory tells which tables use a copy's files.", error.cause
        )
        return list(_places(last_seen(db)))
    return now + list(_places(last_seen(db, but=source.address)))


def sparing_shared(db: sqlite3.Connection, target: str, recorded: list[Undo]) -> list[Undo]:
    """Targets that were given one storage register the same copies, whose files then go with the last entry."""
    sources = filter(None, (memory.source for memory in recall_each(db)))
    ends = {(source, other) for source in sources for other, _ in objects.outcomes_everywhere(db, source)}
    shared = {copy_of(undo) for source, other in ends if other != target for undo in undos.recorded(db, source, other)}
    return [
        replace(undo, copy=None, copied_from=None)
        if isinstance(undo, DropEntry) and undo.copy and undo.copy in shared
        else undo
        for undo in recorded
    ]


def _places(items: Iterable[HiveObject]) -> Iterator[tuple[str, str]]:
    """A scan of folders finds copies too, and a catalog that is a source may be this migration's target."""
    for item in items:
        if isinstance(item, Volume) and item.location:
            yield files.real(item.location), str(item.full_name.tagged(item.kind))
        elif isinstance(item, Table) and not item.unregistered:
            name = item.key if item.catalog == HIVE_CATALOG else str(item.full_name)
            yield from ((files.real(place), name) for place in item.places)
