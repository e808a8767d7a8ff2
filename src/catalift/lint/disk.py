"""Code on this machine, as the linter reaches it."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from catalift.lint.files import MAX_BYTES, SUFFIXES, File
from catalift.lint.formats.notebooks import has_a_header


class Disk:
    """``tops`` are the folders that the user named. Any may be an export of a workspace."""

    def __init__(self, tops: Sequence[str]) -> None:
        self._tops = tops
        self._roots_in = cache(self._roots_of)

    def find(self, path: str, *, notebook: bool) -> str | None:
        for place in [path, *(top + path.removeprefix("/Workspace") for top in self._tops if notebook)]:
            spellings = (place + suffix for suffix in ("", *(SUFFIXES if notebook else ())))
            if found := [name for name in spellings if name.lower().endswith(SUFFIXES) and os.path.isfile(name)]:
                # A workspace may hold the notebook config beside the file config.py.
                return os.path.realpath(max(found, key=self._is_a_notebook) if len(found) > 1 else found[0])
        return None

    def _is_a_notebook(self, path: str) -> bool:
        return path.endswith(".ipynb") or has_a_header(self.read(path).data)

    def read(self, path: str) -> File:
        with open(path, "rb") as file:
            return File(file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES) + 1))

    def roots(self, path: str) -> Sequence[str]:
        return self._roots_in(os.path.dirname(path))

    def _roots_of(self, folder: str) -> Sequence[str]:
        above = [Path(folder), *Path(folder).parents]
        outside_package = [place for place in above if not (place / "__init__.py").exists()][:1]
        projects = [place for place in above if os.path.exists(place / ".git")][:1]
        projects += (place for place in above if str(place) in self._tops)
        sources = [place / "src" for place in projects if os.path.isdir(place / "src")]
        return list(dict.fromkeys(map(str, [*outside_package, *projects, *sources])))
