"""Test cases as text. Each piece ends with a line that holds only ";", and lines that start with "#" are notes."""

from pathlib import Path

FOLDER = Path(__file__).parent


def pieces(name):
    lines = (FOLDER / f"{name}.sql").read_text(encoding="utf-8").splitlines()
    text = "".join(f"{line}\n" for line in lines if not line.startswith("#"))
    return [piece.strip("\n") for piece in text.split("\n;\n") if piece.strip()]


def pairs(name):
    found = pieces(name)
    return list(zip(found[::2], found[1::2], strict=True))
