"""Changes parts of a text, and keeps every other character."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_ONE_TOKEN = re.compile(r"\w\w|``")


class Edit(NamedTuple):
    """Puts ``text`` in place of the characters from ``start`` up to ``end``."""

    start: int
    end: int
    text: str


def splice(text: str, edits: Iterable[Edit]) -> str:
    """Applies edits that do not overlap. A space goes wherever one would run two words together."""
    pieces: list[str] = []

    def add(piece: str) -> None:
        if piece:
            if pieces and _ONE_TOKEN.fullmatch(pieces[-1][-1] + piece[0]):
                pieces.append(" ")
            pieces.append(piece)

    at = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if edit.start < at:
            raise ValueError(f"edits overlap at character {edit.start}")
        add(text[at : edit.start])
        add(edit.text)
        at = edit.end
    add(text[at:])
    return "".join(pieces)
