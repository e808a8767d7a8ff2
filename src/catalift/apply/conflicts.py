"""What keeps a step from replacing the table or view that it finds under its name."""

from collections.abc import Callable

from catalift.model.catalog import Entry, Held
from catalift.model.errors import CataliftError
from catalift.model.steps import UNREGISTERED, CopyTable


def check_replaceable(held: Held, *, is_ours: bool) -> None:
    if not is_ours:
        raise CataliftError(f"{held.name} exists, and catalift did not make it from this", "Run plan again")
    if held.edited:
        raise CataliftError(f"{held.name} is not as catalift wrote it", "Exclude it, or drop that and run again")


def check_nothing_added(step: CopyTable, has_more: Callable[[], object]) -> None:
    """Before a copy of Hive's partitions takes the place of a pointer, which reads all that are in the folder."""
    if step.replaces == "point" and step.source.partitions is not None and has_more():
        raise CataliftError(f"{step.target} reads files that Hive does not list, which a copy would lose", UNREGISTERED)


def check_unprotected(entry: Entry, tag: str | None = None) -> None:
    """A table that is made anew gets its grants back, and would show their holders what was hidden from them."""
    if entry.protection or tag:
        what = f"a {entry.protection.replace('-', ' ')}" if entry.protection else f"the tag {tag}"
        raise CataliftError(
            f"someone has put {what} on {entry.name}, which this could remove",
            "Exclude the table; or take that off, run again and put it back, while nobody can read what it hides",
        )
