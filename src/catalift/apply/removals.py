"""Removes a table or view from the target, and the files of its copy."""

from collections.abc import Iterable
from contextlib import suppress

from catalift.model import locations
from catalift.model.catalog import Entry
from catalift.model.errors import CataliftError
from catalift.model.status import Proof
from catalift.model.steps import BY_HAND, DropEntry, DropUnmarked, Step, copy_of
from catalift.storage import delta_log, files, removal
from catalift.targets import Target


class EntryRemoval:
    def __init__(self, step: DropEntry, target: Target) -> None:
        self._step, self._target = step, target
        self.entry: Entry | None = None
        """What the last look found."""
        self._files: list[files.File] = []

    def look(self) -> Proof | None:
        step = self._step
        entry = self.entry = self._target.get(step.target)
        held = entry.held() if entry else None
        if held and not held.is_as_made_from(step.origin):
            raise CataliftError(f"someone else has changed {held.name}", BY_HAND)
        self._files = removal.files_of(step.copy, step.origin) if step.copy else []
        if entry and self._files:
            self._check_source()
        return None if entry or self._files else Proof("is removed")

    def _check_source(self) -> None:
        """The inventory may be older than the moment that someone dropped the source."""
        source, log = self._step.copied_from, delta_log.find(self._step.copy or "")
        if source and log and log.adds and not any(map(removal.holds_data, (source, *self._step.also_from))):
            raise CataliftError(
                f"its source's files in {locations.for_user(source)} are gone, so its copy is all that is left",
                BY_HAND,
            )

    def do(self) -> None:
        if self.entry:
            self._target.delete(self._step.target)
        if self._step.copy and self._files:
            removal.delete(self._step.copy, self._files)


def remove_emptied_folders(steps: Iterable[Step]) -> None:
    """Those of the deleted copies' schemas and catalogs. Each is listed once, however many copies it held."""
    schemas = set()
    for step in steps:
        if isinstance(step, DropEntry | DropUnmarked) and (copy := copy_of(step)):
            name = step.target.untagged()[1]
            if (above := copy.rpartition("/")[0]).endswith(f"/{name.catalog}/{name.schema}"):
                schemas.add(above)
    for folder in *schemas, *{schema.rpartition("/")[0] for schema in schemas}:
        # Storage that cannot be reached has failed its own steps.
        with suppress(CataliftError, OSError):
            files.remove_if_empty(folder)
