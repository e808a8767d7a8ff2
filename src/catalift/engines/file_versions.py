"""A version of a table that has no log, from a listing that an engine makes."""

from catalift.engines.sessions import Session, StatementError
from catalift.model.digest import digest
from catalift.model.objects import Table
from catalift.sql.quoting import backtick


def files_version(session: Session, table: Table) -> str | None:
    """It changes when the table's files do, and opens none of them. None where they may not be listed."""
    if not table.is_in_files:
        return None
    places = [table.stated_location or table.places[0], *table.places[1:]]
    listed = " UNION ALL ".join(f"SELECT path, length, modificationTime FROM binaryFile.{backtick(p)}" for p in places)
    total = "sum(CAST(xxhash64(path, length, modificationTime) AS DECIMAL(38, 0)))"
    try:
        return digest(session.run(f"SELECT count(*), {total} FROM ({listed})").values)
    except StatementError:
        return None
