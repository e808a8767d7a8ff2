"""The way in: a table, or a bare location, as a snapshot."""

from catalift.model import locations, types
from catalift.model.errors import CataliftError
from catalift.model.objects import Column, Table
from catalift.storage import delta_log
from catalift.storage.listing import list_table, open_folder, partition_text
from catalift.storage.snapshot import Snapshot


def snapshot_of(table: Table) -> Snapshot:
    """The files that hold a table's rows now."""
    if table.location is None or table.format not in ("delta", "parquet"):
        raise CataliftError(f"catalift cannot read {table.format} tables yet")
    if table.format == "delta":
        return delta_log.read(table.location, table.mounts).snapshot()
    return list_table(table)[0]


def snapshot_at(location: str) -> Snapshot:
    """A Delta folder, a folder of Parquet files or one such file, with no metastore to give its columns."""
    from catalift.storage.footers import Footer, natural_type

    if log := delta_log.find(location):
        return log.snapshot()
    folder = open_folder(location)
    fields: dict[str, types.Field] = {}
    for layout in dict.fromkeys(Footer(file.location).layout() for found in folder.files.values() for file in found):
        for field in layout.fields.fields:
            if field.name.lower() not in fields or fields[field.name.lower()].type == types.Scalar("void"):
                fields[field.name.lower()] = field
    if not fields:
        raise CataliftError(f"there are no data files in {locations.for_user(location)}")
    columns = {key: Column(field.name, types.render(natural_type(field.type))) for key, field in fields.items()}
    spelt = [values for path in folder.files if (values := folder.partition_of(path))]
    for key in spelt[0] if spelt else ():
        columns.setdefault(key, Column(key, partition_type([values.get(key) for values in spelt])))
    # With no table to say otherwise, every file counts.
    options = {} if spelt else {"recursiveFileLookup": "true"}
    snapshot = list_table(Table("", "", tuple(columns.values()), location=location, options=options))[0]
    if snapshot.left_out:
        raise CataliftError(f"{locations.for_user(location)} holds files both in partition folders and outside them")
    return snapshot


def partition_type(values: list[str | None]) -> str:
    """The narrowest type that spells each value as its folder does."""
    for kind in ("int", "bigint", "date", "boolean"):
        try:
            texts = [(value, partition_text(value, Column("", kind))) for value in values if value]
        except CataliftError:
            continue
        limit = {"int": 2**31, "bigint": 2**63}.get(kind)
        if texts and all(value == text and (limit is None or abs(int(value)) < limit) for value, text in texts):
            return kind
    return "string"
