"""Keeps the columns that mention a table resolving once it has its new name.

Spark lets a column's qualifier be any ending of the table's full name, so a prefix alone disturbs only those that
name the old catalog.
"""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from catalift.lint.flow.trace import Visit
from catalift.lint.formats.cells import Source
from catalift.lint.judge.verdicts import Level, Verdict
from catalift.lint.parse.sql_references import HIVE_CATALOGS
from catalift.lint.parse.sql_tokens import dotted_names
from catalift.sql.quoting import spark_name
from catalift.sql.spelling import Name, Words, respell, words
from catalift.sql.splice import Edit

_DOUBT = "columns may be qualified by its old name"
_DOTTED = re.compile(r"(?<![\w`])(?:`?\w++`?\.)++(?=[\w*`])")
_STARTS_A_STRING = re.compile(rf"""(?<=["']){_DOTTED.pattern}""")


class _Mentions(NamedTuple):
    columns: dict[Words, list[tuple[Name, int]]]
    """Those that may name a schema and a table, each with how many of its parts do."""
    prefixes: set[str]
    aliases: set[str]
    """Every word that stands alone, or ends a table's name."""
    unaliased: Counter[str]
    hinted: bool


@lru_cache(maxsize=4)
def _mentions(visit: Visit) -> _Mentions:
    tables = [reference for reference in visit.statement.references if reference.parts]
    starts = {table.start for table in tables}
    names = [name for name in dotted_names(visit.layout.text) if name[0].start not in starts]
    columns: dict[Words, list[tuple[Name, int]]] = {}
    for name in names:
        length = 3 if name[0].word in HIVE_CATALOGS else 2
        if len(name) > length:
            columns.setdefault(words(name[length - 2 : length]), []).append((name, length))
    span = visit.sink.span
    # A hint names a table too. It is a comment, which a SQL cell's statement no longer has.
    written = span.cell.text[span.start : span.end] + "".join(piece.text for piece in visit.layout.pieces)
    return _Mentions(
        columns,
        {name[0].word for name in names if len(name) > 1},
        {name[0].word for name in names if len(name) == 1} | {table.parts[-1].word for table in tables},
        Counter(table.parts[-1].word for table in tables if not table.aliased),
        "/*+" in written,
    )


@lru_cache(maxsize=4)
def _qualifiers_in(source: Source, dotted: re.Pattern[str]) -> set[Words]:
    """The first one and two words of every dotted name that goes on after them, in strings and code alike."""
    chains = (tuple(chain.replace("`", "").lower().split(".")[:-1]) for chain in dotted.findall(source.text))
    return {chain[:length] for chain in chains for length in (1, 2)}


def follow_columns(verdict: Verdict) -> None:
    reference, visit, (schema, table) = verdict.reference, verdict.visit, verdict.hive
    new = verdict.target
    if new[1:] == verdict.hive and not visit.statement.names_hive:
        return
    kept = tuple(word.lower() for word in new[1:])
    renamed = kept[1] != table
    is_sql = visit.sink.kind in ("statement", "sql")
    if visit.sink.kind != "statement" and kept != verdict.hive and not (is_sql and reference.aliased):
        # Those of a DataFrame are in other strings, which are not followed. A query's own are dealt with below.
        broken = {(table,), verdict.hive} if renamed else {verdict.hive}
        if broken & _qualifiers_in(visit.sink.span.cell.source, _STARTS_A_STRING if is_sql else _DOTTED):
            verdict.lower(Level.UNSAFE, _DOUBT)
    if not is_sql or reference.aliased or (kept == verdict.hive and not visit.statement.names_hive):
        return
    found = _mentions(visit)
    columns = [column for column in found.columns.get(verdict.hive, ()) if kept != verdict.hive or column[1] == 3]
    needs_alias = renamed and (found.hinted or table in found.prefixes or kept[1] in found.prefixes)
    ambiguous = schema in found.aliases or (needs_alias and found.unaliased[table] > 1)
    if (columns and ambiguous) or (needs_alias and not reference.takes_alias):
        verdict.lower(Level.NO_FIX, f"{_DOUBT}; give it an alias")
        return
    if needs_alias:
        verdict.edits.append(Edit(reference.end, reference.end, f" AS {spark_name(table)}"))
    for name, length in columns:
        verdict.edits += respell(visit.layout.text, name, length, [table] if needs_alias else new)
