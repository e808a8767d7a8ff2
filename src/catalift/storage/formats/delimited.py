"""Hive's delimited text: no quoting, a word for NULL, and a separator for each level of nesting."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow.compute as pc

from catalift.model.types import Array, DataType, Field, Map, Scalar, Struct
from catalift.storage.formats import hive_values
from catalift.storage.formats.columns import Converter, Parser, or_null, shaped
from catalift.storage.formats.errors import unsure
from catalift.storage.formats.lines import Splitter, literal, read_lines
from catalift.storage.formats.settings import Delimited

_ESCAPED = {"n": "\n", "r": "\r"}


def read(location: str, text: Delimited, fields: Struct) -> Iterator[list[Any]]:
    converters = [_converter(field, text) for field in fields.fields]
    cut, delimiter = _cutter(text, 0), text.separators[0]
    splitter = Splitter(
        len(converters),
        lambda line: [None if part == text.null else part for part in cut(line)],
        delimiter,
        "",
        [text.null],
    )
    for lines in read_lines(location, text.lines):
        plain = pc.not_equal(lines, "")
        if text.escape:
            plain = pc.and_not(plain, pc.match_substring(lines, text.escape + delimiter))
        for columns in splitter.columns(lines, plain):
            yield [convert(column) for convert, column in zip(converters, columns, strict=True)]


def _converter(field: Field, text: Delimited) -> Converter:
    shortcut = hive_values.shortcut(field.type) if isinstance(field.type, Scalar) else None
    if text.escape and field.type == Scalar("string"):
        shortcut = shaped(f"[^{literal(text.escape)}]*")
    return Converter(field, _parser(field.type, text, 1), shortcut)


def _cutter(text: Delimited, level: int) -> Callable[[str], list[str]]:
    separator = text.separators[level]
    if not text.escape:
        return lambda value: value.split(separator)
    part = re.compile(f"((?:{literal(text.escape)}.|[^{literal(separator)}])*+)(.?)", re.S)

    def cut(value: str) -> list[str]:
        parts = part.findall(value)
        return [found for found, _ in parts[: 1 + sum(bool(more) for _, more in parts)]]

    return cut


def _parser(kind: DataType, text: Delimited, level: int) -> Parser:
    """Hive gives NULL for the smallest part that is malformed."""
    parse = _scalar(kind, text) if isinstance(kind, Scalar) else _nested(kind, text, level)
    return lambda value: None if value == text.null else or_null(parse, value)


def _scalar(kind: Scalar, text: Delimited) -> Parser:
    parse = hive_values.parser(kind)
    if not text.escape or kind.name not in ("string", "char", "varchar"):
        return parse
    escaped = re.compile(f"{literal(text.escape)}(.)", re.S)
    return lambda value: parse(escaped.sub(lambda match: _ESCAPED.get(match[1], match[1]), value))


def _nested(kind: Array | Map | Struct, text: Delimited, level: int) -> Parser:
    cut = _cutter(text, level)
    if isinstance(kind, Array):
        element = _parser(kind.element, text, level + 1)
        return lambda value: list(map(element, cut(value))) if value else []
    if isinstance(kind, Struct):
        parsers = {field.name: _parser(field.type, text, level + 1) for field in kind.fields}
        return lambda value: {
            name: parse(part) for (name, parse), part in zip(parsers.items(), cut(value), strict=False)
        }
    cut_entry, separator = _cutter(text, level + 1), text.separators[level + 1]
    read_key, read_value = _parser(kind.key, text, level + 2), _parser(kind.value, text, level + 2)

    def entries(value: str) -> list[tuple[Any, Any]]:
        if not isinstance(kind.key, Scalar):
            raise unsure("map with nested keys", value)
        found: dict[Any, Any] = {}
        for first, *rest in map(cut_entry, cut(value) if value else ()):
            if (key := read_key(first)) is not None and key not in found:
                found[key] = read_value(separator.join(rest)) if rest else None
        return list(found.items())

    return entries
