"""Reads JSON files so that no value is lost: text stays text at any depth, and no number is rounded."""

import re
from typing import Any

import duckdb

from catalift.engines import embedded
from catalift.engines.engine import Typed
from catalift.model import types
from catalift.model.errors import CataliftError
from catalift.model.types import Array, DataType, Field, Scalar, Struct
from catalift.reconcile import encoding, kinds
from catalift.sql.quoting import quote, string

_STRING = r'"(?:[^"\\]|\\.)*"'
_TEXTS = {*kinds.INSTANTS, "time", "string", "other"}
"""What the reader takes text for."""


def json_reader(connection: duckdb.DuckDBPyConnection, files: str) -> tuple[str, list[Typed]]:
    """From the first arguments of the reader, its call and its columns."""
    guess = f"FROM read_json({files}, sample_size = -1, union_by_name = true, map_inference_threshold = -1)"
    with embedded.explained():
        relation = connection.sql(guess)
        guessed = dict(zip(relation.columns, relation.types, strict=True))
        _refuse_twins(connection, files, list(guessed))
        if doubles := {name: only for name, found in guessed.items() if (only := _doubles(found))}:
            _refuse_rounding(connection, files, _call(files, doubles))
    columns = []
    for name, found in guessed.items():
        kind = _untyped(typed := embedded.type_of(found))
        columns.append(Typed(name, kind, "text" if kinds.name_of(typed) in _TEXTS else types.render(kind)))
    return _call(files, {name: _declared(found) for name, found in guessed.items()}), columns


def _call(files: str, columns: dict[str, str]) -> str:
    declared = ", ".join(f"{string(name)}: {string(kind)}" for name, kind in columns.items())
    return f"read_json({files}, columns = {{{declared}}})"


def _untyped(kind: DataType) -> DataType:
    match kind:
        case Array():
            return Array(_untyped(kind.element))
        case Struct():
            return Struct(tuple(Field(field.name, _untyped(field.type)) for field in kind.fields))
    return Scalar("untyped") if kinds.name_of(kind) in _TEXTS else kind


def _declared(kind: Any) -> str:
    match kind.id:
        case "list":
            return f"{_declared(kind.children[0][1])}[]"
        case "struct":
            return f"STRUCT({', '.join(f'{quote(name)} {_declared(child)}' for name, child in kind.children)})"
    return "VARCHAR" if kinds.name_of(embedded.type_of(kind)) in _TEXTS else str(kind)


def _doubles(kind: Any) -> str | None:
    """A type that holds only the doubles of another, as text."""
    match kind.id:
        case "list":
            return (element := _doubles(kind.children[0][1])) and f"{element}[]"
        case "struct":
            fields = [f"{quote(name)} {inner}" for name, child in kind.children if (inner := _doubles(child))]
            return f"STRUCT({', '.join(fields)})" if fields else None
    return "VARCHAR" if kind.id == "double" else None


def _refuse_twins(connection: duckdb.DuckDBPyConnection, files: str, names: list[str]) -> None:
    """Of two keys that differ only in case, the reader renames one, and would then find no values for it."""
    lower = {name.lower() for name in names}
    if not any(re.sub(r"_\d+$", "", name) in lower - {name} for name in lower):
        return
    keys = f"SELECT DISTINCT unnest(json_keys(json)) AS k FROM read_json_objects({files})"
    if found := connection.execute(
        f"SELECT min(k), max(k) FROM ({keys}) GROUP BY lower(k) HAVING count(*) > 1"
    ).fetchone():
        raise CataliftError(f"its keys {found[0]} and {found[1]} differ only in case", "Rename one")


def _refuse_rounding(connection: duckdb.DuckDBPyConnection, files: str, doubles: str) -> None:
    """A number with more digits than any double is written with would equal its neighbours. So may a whole number in
    a column that fractions have made one of doubles."""
    numbers = f"regexp_extract_all(regexp_replace(json, {string(_STRING)}, '', 'g'), '[0-9][0-9.]{{17,}}')"
    too_long = "length(trim(replace(n, '.', ''), '0')) > 17 AND (n LIKE '%.%' OR TRY_CAST(n AS BIGINT) IS NULL)"
    whole = r"""regexp_extract_all(to_json(catalift_row), '"(-?\d{16,})"[,}\]]', 1)"""
    query = (
        f"SELECT n FROM (SELECT unnest({numbers}) AS n FROM read_json_objects({files})) WHERE {too_long} UNION ALL "
        f"SELECT n FROM (SELECT unnest({whole}) AS n FROM {doubles} catalift_row) "
        f"WHERE NOT ({encoding.cast('n', Scalar('double'))[1]}) LIMIT 1"
    )
    if found := connection.execute(query).fetchone():
        raise CataliftError(f"it holds the number {found[0][:60]}, which would be rounded", "Write it in quotes")
