"""Paths in SQL text: the strings and the names in backticks that spell one."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from sqlglot.tokenizer_core import Token, TokenType

from catalift.sql.quoting import backtick, spark_string
from catalift.sql.splice import Edit

Move: TypeAlias = Callable[[str], tuple[str, str] | None]
"""From a path to its start and what takes the place of that, or None if it stays."""

_QUOTED = frozenset({TokenType.STRING, TokenType.RAW_STRING, TokenType.IDENTIFIER})


class Quoted(NamedTuple):
    value: str
    start: int
    end: int


def quoted_paths(tokens: Iterable[Token]) -> tuple[Quoted, ...]:
    return tuple([Quoted(t.text, t.start, t.end + 1) for t in tokens if t.token_type in _QUOTED and "/" in t.text])


def moves(text: str, paths: Iterable[Quoted], move: Move) -> Iterator[Edit]:
    for value, start, end in paths:
        if (moved := move(value)) is None:
            continue
        old, new = moved
        quote = backtick if text[start] == "`" else spark_string
        if text[start] in "`'\"" and text.startswith(old, start + 1) and not (text[start] == '"' and '"' in new):
            yield Edit(start + 1, start + 1 + len(old), quote(new)[1:-1])
        else:
            yield Edit(start, end, quote(new + value[len(old) :]))
