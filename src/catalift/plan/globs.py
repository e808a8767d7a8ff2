"""Refuses globs that would miss. They are over the source's names, while plans show the target's too."""

from collections.abc import Collection

from catalift.model.errors import FatalError, suggest
from catalift.model.names import Selection
from catalift.model.status import ObjectStatus


def refuse_catalogs(selection: Selection, known: Collection[ObjectStatus]) -> None:
    """An ``--exclude`` that misses would migrate or delete just what it was to spare."""
    for glob in (*selection.include, *selection.exclude):
        head, _, rest = glob.partition(".")
        if not rest or any(item.name.lower().startswith(f"{head}.") for item in known) or "*" in head:
            continue
        if "." in rest or any(item.target and item.target.startswith(f"{head}.") for item in known):
            raise FatalError(
                f"{glob} starts with a catalog, and --include and --exclude take the source's schema.table",
                f"Write {rest}, or whatever the source calls it",
            )


def refuse_no_match(selection: Selection, known: Collection[ObjectStatus]) -> None:
    wanted = Selection(selection.include)
    if wanted.include and known and not any(wanted.has(*item.name.split(".", 1)) for item in known):
        names = {name for item in known for name in (item.name, item.name.partition(".")[0])}
        raise FatalError(f"Nothing matches {wanted.as_flags}", suggest(wanted.include[0], names))
