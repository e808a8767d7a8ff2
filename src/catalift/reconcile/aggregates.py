"""Compares aggregates by group: each side becomes its groups, and the groups are compared as keyed rows."""

import re
from collections.abc import Mapping
from decimal import Decimal

import duckdb
from msgspec.structs import replace

from catalift.engines.dialect import Dialect, fill
from catalift.model import types
from catalift.model.errors import CataliftError
from catalift.model.types import Scalar
from catalift.reconcile import encoding, kinds
from catalift.reconcile.columns import ColumnPair, find, pair_columns
from catalift.reconcile.options import Options, Tolerance
from catalift.reconcile.shaping import described
from catalift.reconcile.sides import Side
from catalift.sql.quoting import string

_AGGREGATE = re.compile(r"\s*(count|sum|avg|min|max)\s*\(\s*(distinct\s+)?(.+?)\s*\)\s*", re.I | re.S)
_ROUNDING = Tolerance(Decimal("1e-9"), "%")
"""A sum of doubles depends on the order in which they are added."""


def aggregated(
    connection: duckdb.DuckDBPyConnection, source: Side, target: Side, options: Options
) -> tuple[Side, Side, Options]:
    sides = source, target
    pairs = {
        pair.source: pair for pair in pair_columns(source.columns, target.columns, Options(rename=options.rename))[0]
    }

    def pair_of(name: str) -> ColumnPair:
        column = find(name, source.columns, "The source")
        if column not in pairs:
            raise CataliftError(f"The target has no column {column.name}")
        return pairs[column]

    groups = {pair.source.name: [_value(sides, pair, at) for at in (0, 1)] for pair in map(pair_of, options.group_by)}
    measures: dict[str, list[str]] = {}
    tolerances = {}
    for text in options.aggregates or ("count(*)",):
        match = _AGGREGATE.fullmatch(text)
        if not match or (match[3] == "*" and (match[1].lower() != "count" or match[2])):
            fix = "Write count(*), or count, count(distinct), sum, avg, min or max of a column"
            raise CataliftError(f"{text} is not an aggregate that catalift knows", fix)
        call = f"{match[1].lower()}({'distinct ' if match[2] else ''}"
        if match[3] == "*":
            measures["count(*)"] = ["count(*)"] * 2
            continue
        pair = pair_of(match[3])
        name, adds = f"{call}{pair.source.name})", call.startswith(("sum", "avg"))
        values = [_value(sides, pair, at, number=adds) for at in (0, 1)]
        # Engines round an exact average to different scales.
        if call.startswith("avg") or (adds and {kinds.name_of(c.type) for c in pair.of(0)} & kinds.FLOATING):
            values = [fill(side.sql.double, value) for side, value in zip(sides, values, strict=True)]
            tolerances[name] = _ROUNDING
        measures[name] = [f"{call}{value})" for value in values]

    ours, theirs = (described(connection, side, _query(side, at, groups, measures)) for at, side in enumerate(sides))
    tolerances |= {find(name, ours.columns, "The aggregate").name: given for name, given in options.tolerances.items()}
    keyed = replace(options, key=tuple(groups), check_key=False, select=(), drop=(), rename={}, tolerances=tolerances)
    return ours, theirs, keyed


def _query(side: Side, at: int, groups: Mapping[str, list[str]], measures: Mapping[str, list[str]]) -> str:
    selected = ", ".join(f"{sql[at]} AS {side.sql.quote(name)}" for name, sql in {**groups, **measures}.items())
    grouping = f" GROUP BY {', '.join(sql[at] for sql in groups.values())}" if groups else ""
    return f"SELECT {selected} FROM ({side.query}) t{grouping}"


def _value(sides: tuple[Side, Side], pair: ColumnPair, at: int, *, number: bool = False) -> str:
    side, (ours, theirs) = sides[at], pair.of(at)
    value, own, other = f"t.{side.sql.quote(ours.name)}", kinds.name_of(ours.type), kinds.name_of(theirs.type)
    if own == "untyped" and side.server is None:
        if other in kinds.EXACT or (number and other not in kinds.FLOATING):
            return _read(
                value, ours.name, Scalar("decimal", (kinds.MAX_DIGITS, kinds.scale_for(ours.type, theirs.type)))
            )
        if other in kinds.FLOATING | kinds.INSTANTS | {"boolean"}:
            return _read(value, ours.name, Scalar(other))
    if own in kinds.TEXTS and isinstance(side.sql, Dialect):
        # Under its own collation, a column may group "a" with "A".
        return fill(side.sql.text["char" if "char" in (own, other) else "string"], value)
    return value


def _read(text: str, column: str, kind: Scalar) -> str:
    """A cell that was skipped or rounded could leave an aggregate equal, so it is an error."""
    value, exact, _ = encoding.cast(text, kind)
    refusal = f"{string(f'{column} holds ')} || {text} || {string(f', which is no {types.render(kind)}')}"
    return f"CASE WHEN {value} IS NOT NULL AND ({exact}) THEN {value} WHEN {text} <> '' THEN error({refusal}) END"
