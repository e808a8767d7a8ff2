"""What keeps a step from replacing the table or view that it finds under its name."""

from collections.abc import Callable

from catalift.model.catalog import Entry, Held
from catalift.model.errors import CataliftError
from catalift.model.names import FullName
from catalift.model.objects import Table
from catalift.model.steps import GIVE_WAY, UNREGISTERED, CopyTable


def check_replaceable(held: Held, *, is_ours: bool) -> None:
    if not is_ours:
        raise CataliftError(f"{held.name} exists, and catalift did not make it from this", "Run plan again")
    if held.edited:
        raise CataliftError(f"{held.name} is not as catalift wrote it", GIVE_WAY)


def check_nothing_added(step: CopyTable, has_more: Callable[[], object]) -> None:
    """Before a copy of Hive's partitions takes the place of a pointer, which reads all that are in the folder."""
    if step.replaces == "point" and step.source.partitions is not None and has_more():
        raise CataliftError(f"{step.target} reads files that Hive does not list, which a copy would lose", UNREGISTERED)


def emptied(name: FullName, fix: str = GIVE_WAY) -> CataliftError:
    """People tidy Hive by emptying tables, and an old job may make a dropped one again."""
    return CataliftError(f"its source is empty now, so {name} is all that is left", fix)


def check_not_left_behind(name: FullName, here: int | None, there: int | None) -> None:
    """Before a pointer follows Hive to another folder. ``here`` and ``there`` are the times of the newest files."""
    if here is not None and (there is None or there < here):
        raise CataliftError(f"has moved to a folder that lacks the latest files of {name}", GIVE_WAY)


def check_no_column_lost(entry: Entry, source: Table) -> None:
    """Databricks keeps no seal on a pointer's columns, and only a Delta table shares them with Hive."""
    if entry.held().made_as != "point" or entry.format == "delta" or not source.columns:
        return
    known = {column.name.lower() for column in source.columns}
    if extra := next((column.name for column in entry.columns if column.name.lower() not in known), None):
        raise CataliftError(
            f"{entry.name} has the column {extra}, which Hive lacks",
            "If jobs write it there, add it in Hive too, then assess. Otherwise drop the table in the target",
        )


def check_unprotected(entry: Entry, tag: str | None = None) -> None:
    """A table that is made anew gets its grants back, and would show their holders what was hidden from them."""
    if entry.protection or tag:
        what = f"a {entry.protection.replace('-', ' ')}" if entry.protection else f"the tag {tag}"
        raise CataliftError(
            f"someone has put {what} on {entry.name}, which this could remove",
            "Exclude the table; or take that off, run again and put it back, while nobody can read what it hides",
        )
