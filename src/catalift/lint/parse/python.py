"""Parses a cell of Python as a notebook would run it. Nothing is executed."""

import ast
import re

from catalift.lint.formats.cells import NOT_UTF8

# A line such as "% (a, b)" or "!= x" goes on an expression.
_LINE_MAGIC = re.compile(
    r"^([ \t]*)(?:%%?[A-Za-z]|!(?!=)|\w+[ \t]*=[ \t]*[!%]|\?|[\w.]+\?+[ \t\r]*$)(?:\\\r?\n|[^\r\n])*", re.M
)
_INDENTED = re.compile(r"(?:[ \t]*+(?:#[^\n]*+)?\r?\n)*+[ \t]+[^\s#]")
_TIMER = re.compile(r"%time(?:it)?(?: +-[nrp] *\d+| +-[tcqo]+)*+ +(?=\S)")
_VISIBLE = re.compile(r"[^\r\n]")


def parse(text: str) -> tuple[list[ast.stmt], int]:
    """The statements, and how many lines were put before them. Raises `SyntaxError`, with the text's own line."""
    if not text.isascii():
        text = NOT_UTF8.sub("\ufffd", text)
    try:
        return _parse(text)
    except SyntaxError:
        if not _LINE_MAGIC.search(text):
            raise
    return _parse(_LINE_MAGIC.sub(_blanked, text))


def _blanked(magic: re.Match[str]) -> str:
    """As a statement that does nothing and is as long. What %time and %timeit run is kept."""
    indent, line = magic[1], magic[0][len(magic[1]) :]
    if timer := _TIMER.match(line):
        return indent + "0;".ljust(timer.end()) + line[timer.end() :]
    return indent + "0" + _VISIBLE.sub(" ", line[1:])


def _parse(text: str) -> tuple[list[ast.stmt], int]:
    # A notebook lets a whole cell be indented, as the code after "%python " is.
    added = 1 if _INDENTED.match(text) else 0
    try:
        body = ast.parse("if 1:\n" * added + text).body
    except SyntaxError as error:
        error.lineno = (error.lineno or 1) - added
        raise
    except (RecursionError, MemoryError):
        raise SyntaxError("it is nested too deeply") from None
    except ValueError as error:
        raise SyntaxError(str(error)) from None
    return ([*body[0].body, *body[1:]] if added and isinstance(body[0], ast.If) else body), added


def has_magics(text: str) -> bool:
    """Of a text that `parse` takes. If it parses as it is, what looks like a magic is part of a string."""
    try:
        _parse(text)
    except SyntaxError:
        return True
    return False
