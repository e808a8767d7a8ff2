"""CSV and JSON files as sides. Their text is not given a type by guessing, which could make ``007`` equal ``7``."""

import glob
import re
from pathlib import Path

import duckdb

from catalift.engines import embedded
from catalift.engines.engine import Typed
from catalift.model import locations
from catalift.model.errors import CataliftError
from catalift.model.types import Scalar
from catalift.reconcile.json_files import json_reader
from catalift.reconcile.sides import Side
from catalift.sql.quoting import quote, string
from catalift.storage.listing import is_hidden, open_folder

_TEXT_FILE = re.compile(r".*\.(?:csv|tsv|json|jsonl|ndjson)(?:\.gz|\.zst)?", re.I | re.S)
# Left to guess, the reader skips lines that it takes for comments or for a preamble.
_CSV = "header = true, all_varchar = true, allow_quoted_nulls = false, quote = '\"', comment = '', skip = 0"
_JSON_FILE = re.compile(r".*json\w?(?:\.gz|\.zst)?", re.I | re.S)
_UNTYPED = Scalar("untyped")


def is_text(name: str) -> bool:
    return _TEXT_FILE.fullmatch(name) is not None


def literal_paths(files: list[Path]) -> str:
    """As a list in DuckDB's SQL, in which nothing is a wildcard."""
    return "[" + ", ".join(string(glob.escape(str(file))) for file in files) + "]"


def text_side(connection: duckdb.DuckDBPyConnection, path: Path) -> Side | None:
    """A CSV or JSON file, or a folder that holds nothing else."""
    files = _files(path)
    if not files:
        return None
    formats = {_JSON_FILE.fullmatch(file.name) is not None for file in files}
    if len(formats) > 1:
        raise CataliftError(f"{path} holds both CSV and JSON files", "Keep each table in a folder of its own")
    # The reader's own partitions would include the folders above the table's.
    common = f"{literal_paths(files)}, hive_partitioning = false"
    try:
        reader, columns = json_reader(connection, common) if formats.pop() else _csv(connection, common, len(files) > 1)
    except CataliftError as error:
        raise CataliftError(
            f"{path} cannot be read: {'its lines do not form a table' if 'sniffing' in error.cause else error.cause}",
            error.fix
            or "It must be UTF-8. In CSV, the first line names the columns, and all lines have them all and end alike",
        ) from error
    return _partitioned(reader, columns, [file.relative_to(path).parts[:-1] for file in files])


def _partitioned(reader: str, columns: list[Typed], folders: list[tuple[str, ...]]) -> Side:
    """As in Spark, a folder's value wins over a column of that name in its files."""
    spelt = [list(filter(None, map(locations.parse_partition_folder, parts))) for parts in folders]
    names = {name.lower(): name for parts in spelt for name, _ in parts}
    values = [{name.lower(): value for name, value in parts} for parts in spelt]
    if any(found.keys() != names.keys() for found in values):
        raise CataliftError(
            f"Only some of the files are in folders for {', '.join(names.values())}", "Move the others, or remove them"
        )
    if names and any(column.name.lower() == "file_index" for column in columns):
        raise CataliftError("A column named file_index cannot be read from partition folders", "Rename it")
    own = [column for column in columns if column.name.lower() not in names]
    selected = [quote(column.name) for column in own]
    for key, name in names.items():
        texts = ("NULL" if (value := found[key]) is None else string(value) for found in values)
        selected.append(f"CAST([{', '.join(texts)}] AS VARCHAR[])[CAST(file_index AS BIGINT) + 1] AS {quote(name)}")
    partitions = (Typed(name, _UNTYPED, "text") for name in names.values())
    return Side(f"SELECT {', '.join(selected)} FROM {reader}", (*own, *partitions))


def _csv(connection: duckdb.DuckDBPyConnection, common: str, several: bool) -> tuple[str, list[Typed]]:
    reader = f"read_csv({common}, {_CSV}, union_by_name = {several})"
    names = [column.name for column in embedded.describe(connection, f"FROM {reader}")]
    # Where no separator fits every line of a file, the reader takes each line for one cell.
    for name in names:
        cells = re.split(r"[,;|\t]", name)
        if len(cells) > 1 and (len(names) == 1 or {cell.strip('"') for cell in cells} <= set(names)):
            raise CataliftError("its lines do not all have the same number of cells")
    return reader, [Typed(name, _UNTYPED, "text") for name in names]


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        if is_text(path.name) and not path.stat().st_size:
            raise CataliftError(f"{path} is empty", "Check that the export finished")
        return [path] if is_text(path.name) else []
    # One file tells a folder of Parquet, which is then listed only once.
    visible = (file for file in path.rglob("*") if not any(map(is_hidden, file.relative_to(path).parts)))
    if not is_text(next((file.name for file in visible if file.is_file()), "")):
        return []
    location = locations.from_user(str(path))
    found = [file for own in open_folder(location).files.values() for file in own]
    if not all(is_text(file.name) for file in found):
        return []
    return sorted(path / file.location.removeprefix(f"{location}/") for file in found)
