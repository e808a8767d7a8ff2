"""The files of a copy that catalift itself writes, whichever catalog they are then registered in."""

from catalift.apply.workshop import Workshop
from catalift.model import locations, text
from catalift.model.errors import CataliftError
from catalift.model.objects import Table
from catalift.model.status import Proof
from catalift.model.steps import CopyTable
from catalift.storage import files
from catalift.storage.copies import Copy
from catalift.storage.scan import row_count


def check_scanned(table: Table) -> None:
    """Before a table is converted whose columns come from a sample of its files."""
    if table.unregistered and table.format != "delta":
        from catalift.sources.folders.coverage import check_covered

        check_covered(table)


class CopiedFiles:
    def __init__(self, step: CopyTable, shop: Workshop, properties: dict[str, str]) -> None:
        assert step.location is not None
        source, destination = files.real(step.source.location or "none:"), files.real(step.location)
        if locations.is_within(destination, source) or locations.is_within(source, destination):
            raise CataliftError(
                "its copy would overlap its own files", "Choose a --storage outside the source's tables"
            )
        self._copy = Copy(step.source, step.location, shop.origin_of(step.source), properties, shop.labour)
        self._level = self._checked = False
        self.table = self._copy.table

    def look(self) -> Proof | None:
        log = self._copy.read_back()
        self._level = log is not None
        if log is None:
            return None
        if not self._checked:
            self._copy.check(log)
            self._checked = True
        rows = row_count(log.snapshot()) if log.rows is None else log.rows
        summary = f"has the source's {text.count(rows, 'row')}"
        if left_out := self._copy.source.left_out:
            summary += f"; its folder also holds {text.count(left_out, 'file')} that Spark does not read, not copied"
        if not self._copy.source.version:
            summary += "; it is not stored in files, so later changes to it are not seen"
        return Proof(summary, rows, self._copy.source.version)

    def do(self) -> None:
        if not self._level:
            check_scanned(self.table)
            self._copy.write()
            self._checked = True
