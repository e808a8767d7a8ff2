"""Names for what a scan finds, in the characters that every Unity Catalog takes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping

from catalift.model.digest import digest

SCHEMA_PREFIX = "mounted_"
_LONGEST = 200


def schema_for(name: str) -> str:
    return SCHEMA_PREFIX + (_plain(name) or digest(name)[:8])


def table_names(schema: str, root: str, found: list[str], taken: Mapping[str, str]) -> dict[str, str]:
    """Each folder's own name, or else as little of its path as sets it apart. A name once given is never reused."""
    used = {key.partition(".")[2]: folder for key, folder in taken.items() if key.partition(".")[0] == schema}
    named = {folder: name for name, folder in used.items()}
    waiting = {folder: _candidates(root, folder) for folder in found if folder not in named}
    while waiting:
        wishes = defaultdict(list)
        for folder, candidates in waiting.items():
            wishes[next(candidates)].append(folder)
        for name, folders in wishes.items():
            # A folder at the top has no parent to set it apart, so it comes first.
            folder, *rivals = [one for one in folders if one == f"{root}/{name}"] or folders
            if name and not rivals and name not in used:
                named[folder], used[name] = name, folder
                del waiting[folder]
    return named


def _candidates(root: str, folder: str) -> Iterator[str]:
    parts = folder[len(root) :].split("/")[1:] or [root.rpartition("/")[2]]
    name = ""
    for start in reversed(range(len(parts))):
        name = _plain("_".join(parts[start:]))
        # A name such as 01, from logs/2024/01, says nothing.
        if start == 0 or re.search("[a-z]", name):
            yield name
    while True:
        name = f"{name[:_LONGEST] or 'table'}_{digest(parts)[:8]}"
        yield name


def _plain(text: str) -> str:
    letters = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return re.sub(r"[^a-z0-9_]+", "_", letters).strip("_")[:_LONGEST]
