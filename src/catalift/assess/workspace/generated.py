"""Tells the names that people give from passwords and keys, by their shape alone."""

import re

from catalift.model.secrets import HIDDEN

_RUN = re.compile(r"[A-Za-z0-9]+")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UNSPEAKABLE = re.compile(r"(?=\d{0,15}[a-f])[0-9a-f]{16}|[b-df-hj-np-tv-xz]{8}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}", re.I)
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{20,}")
_CASE_CHANGE = re.compile(r"(?=[a-z][A-Z]|[A-Z]{2}[a-z]|[A-Za-z]\d|\d[A-Za-z])")
_LIKE_A_PASSWORD = re.compile(
    r"[A-Za-z]{4}\d|\d[A-Za-z]{4}|[A-Za-z]{3}\d{3}|^[A-Z][a-z]+[_-]\d+$|[A-Z]{2}[a-z]|^sk[-_]"
)


def is_name(word: str) -> bool:
    """Alone, ``sales2024`` may as well be a password. With a schema before it, it is a table."""
    return without_generated(word) == word and ("." in word or not _LIKE_A_PASSWORD.search(word))


def without_generated(text: str) -> str:
    """Cut where anything starts that looks generated. A key may hold slashes, so no part of it is safe to keep."""
    starts = [run.start() for run in _RUN.finditer(text) if _is_jumbled(run[0])]
    starts += [found.start() for found in _UNSPEAKABLE.finditer(text)]
    starts += [run.start() for run in _BASE64.finditer(text) if len(_CASE_CHANGE.findall(run[0])) * 3 > len(run[0])]
    if not starts:
        return text
    folders = text[: min(starts)].split("/")[:-1]
    while folders and not re.fullmatch(r"[a-z\d_=.@-]*|[A-Z][a-z]{3,}", folders[-1]):
        folders.pop()
    return "/".join([*folders, HIDDEN])


def _is_jumbled(run: str) -> bool:
    """The words of a name are longer than the stretches of one kind of character in random text."""
    pieces = len(_PIECE.findall(run))
    return len(run) >= 8 and pieces >= 4 and len(run) < 3 * pieces
