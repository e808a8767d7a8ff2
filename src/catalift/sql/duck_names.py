"""Gives the columns that have no alias the names that queries around them, or users, expect of Spark."""

from collections.abc import Iterator

from sqlglot import exp

from catalift.sql.freeze import ALIAS
from catalift.sql.parsing import branches, call_name, is_star
from catalift.sql.shapes import is_generator, likeness, name_of

_MARKS_OF_AN_EXPRESSION = ("(", "[", "CASE ")


def name_columns(tree: exp.Expr, written: exp.Expr | None) -> None:
    """``written`` is the query as a user typed it, whose expressions then name its columns."""
    _match_frozen_names(tree)
    if written:
        for item, typed in zip(_items(tree), _items(written), strict=True):
            if _has_no_name(typed) and not is_generator(typed):
                _alias(item, likeness(typed))
    for table in tree.find_all(exp.Table):
        if isinstance(table.this, exp.Anonymous) and call_name(table.this) == "range" and not table.alias_column_names:
            alias = exp.to_identifier(table.alias or "range")
            table.set("alias", exp.TableAlias(this=alias, columns=[exp.to_identifier("id")]))
    for select in list(tree.find_all(exp.Select)):
        for item in list(select.expressions):
            if not (isinstance(item, exp.Alias | exp.Column) or is_star(item)) and (name := name_of(item)):
                _alias(item, name)


def _items(query: exp.Expr) -> list[exp.Expr]:
    first = next(branches(query))
    return list(first.expressions) if isinstance(first, exp.Select) else []


def _has_no_name(item: exp.Expr) -> bool:
    return name_of(item) is None and not is_star(item) and not isinstance(item, exp.Aliases | exp.Explode)


def _alias(item: exp.Expr, name: str) -> None:
    alias = exp.Alias(alias=exp.to_identifier(name, quoted=True))
    item.replace(alias)
    alias.set("this", item)


def _match_frozen_names(tree: exp.Expr) -> None:
    """A frozen view picks ``(a + 1)`` by the name that Spark made up, so those go to the expressions in order."""
    source = tree.args.get("from_")
    if not (source and isinstance(source.this, exp.Subquery) and source.this.alias == ALIAS):
        return
    names = [item.name for item in _items(tree) if any(mark in item.name for mark in _MARKS_OF_AN_EXPRESSION)]
    ctes = {cte.alias.lower(): cte.this for cte in tree.find_all(exp.CTE)}
    unnamed = list(_unnamed(source.this, ctes)) if names else []
    if len(names) == len(unnamed):
        for item, name in zip(unnamed, names, strict=True):
            _alias(item, name)


def _unnamed(query: exp.Expr, ctes: dict[str, exp.Expr]) -> Iterator[exp.Expr]:
    """The expressions with no name that reach a query's output, through its stars too."""
    for item in _items(query):
        if _has_no_name(item):
            yield item
        elif is_star(item) and (select := item.parent) and (clause := select.args.get("from_")):
            for source in (part.this for part in [clause, *(select.args.get("joins") or ())]):
                inner = ctes.pop(source.name.lower(), None) if isinstance(source, exp.Table) else source
                if inner and item.text("table").lower() in ("", source.alias_or_name.lower()):
                    yield from _unnamed(inner, ctes)
