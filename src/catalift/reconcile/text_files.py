"""CSV and JSON files as sides. Their text is not given a type by guessing, which could make ``007`` equal ``7``."""

import glob
import re
from pathlib import Path

import duckdb

from catalift.engines import embedded
from catalift.engines.engine import Typed
from catalift.model.errors import CataliftError
from catalift.model.types import Scalar
from catalift.reconcile import kinds
from catalift.reconcile.sides import Side
from catalift.sql.quoting import string

_TEXT_FILE = re.compile(r".*\.(?:csv|tsv|json|jsonl|ndjson)(?:\.gz|\.zst)?", re.I | re.S)
# Left to guess, the reader skips lines that it takes for comments or for a preamble.
_CSV = "header = true, all_varchar = true, allow_quoted_nulls = false, quote = '\"', comment = '', skip = 0"
_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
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
    paths = literal_paths(files)
    common = f"{paths}, hive_partitioning = false"
    if any(file.parent != path for file in files) and path.is_dir():
        common = f"{paths}, hive_partitioning = true, hive_types_autocast = false"
    try:
        if "json" in "".join(files[0].suffixes[-2:]).lower():
            return _json(connection, common)
        return _csv(connection, f"FROM read_csv({common}, {_CSV}, union_by_name = {len(files) > 1})")
    except CataliftError as error:
        raise CataliftError(
            f"{path} cannot be read: {'its lines do not form a table' if 'sniffing' in error.cause else error.cause}",
            error.fix
            or "It must be UTF-8. In CSV, the first line names the columns, and all lines have them all and end alike",
        ) from error


def _csv(connection: duckdb.DuckDBPyConnection, query: str) -> Side:
    names = [column.name for column in embedded.describe(connection, query)]
    # Where no separator fits every line, the reader takes each line for one cell.
    if len(names) == 1 and re.search(r"[,;|\t]", names[0]):
        raise CataliftError("its lines do not all have the same number of cells")
    return Side(query, tuple(Typed(name, _UNTYPED, "text") for name in names))


def _json(connection: duckdb.DuckDBPyConnection, common: str) -> Side:
    guess = f"FROM read_json({common}, sample_size = -1, union_by_name = true, map_inference_threshold = -1)"
    found = embedded.describe(connection, guess)
    with embedded.explained():
        spelt = connection.sql(guess).types
        if "DOUBLE" in str(spelt):
            _refuse_rounding(connection, common)
    columns, declared = [], []
    for column, kind in zip(found, spelt, strict=True):
        is_text = kinds.name_of(column.type) in {*kinds.INSTANTS, "time", "string", "other"}
        columns.append(Typed(column.name, _UNTYPED, "text") if is_text else column)
        declared.append(f"{string(column.name)}: {string('VARCHAR' if is_text else str(kind))}")
    return Side(f"FROM read_json({common}, columns = {{{', '.join(declared)}}})", tuple(columns))


def _refuse_rounding(connection: duckdb.DuckDBPyConnection, common: str) -> None:
    """A number with more digits than any double is written with would equal its neighbours."""
    numbers = f"regexp_extract_all(regexp_replace(json, {string(_JSON_STRING)}, '', 'g'), '[0-9][0-9.]{{17,}}')"
    too_long = "length(trim(replace(n, '.', ''), '0')) > 17 AND (n LIKE '%.%' OR TRY_CAST(n AS BIGINT) IS NULL)"
    query = f"SELECT n FROM (SELECT unnest({numbers}) AS n FROM read_json_objects({common})) WHERE {too_long} LIMIT 1"
    if found := connection.execute(query).fetchone():
        raise CataliftError(f"it holds the number {found[0][:60]}, which would be rounded", "Write it in quotes")


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if is_text(path.name) else []
    files = []
    for file in path.rglob("*"):
        if file.is_file() and not any(part.startswith(("_", ".")) for part in file.relative_to(path).parts):
            if not is_text(file.name):
                return []
            files.append(file)
    return sorted(files)
