"""Names of objects, and globs that select them."""

import fnmatch
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import msgspec

HIVE_CATALOG = "hive_metastore"


class FullName(NamedTuple):
    """``catalog.schema.name``"""

    catalog: str
    schema: str
    name: str

    def __str__(self) -> str:
        return ".".join(self)


class Selection(msgspec.Struct, frozen=True, omit_defaults=True):
    """``--include`` and ``--exclude``: globs over ``schema.name``, in any case. One with no dot names schemas."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    @classmethod
    def of(cls, include: str | Iterable[str], exclude: str | Iterable[str]) -> "Selection":
        """From globs as people type them: one or several, perhaps joined by commas."""
        return cls(_globs(include), _globs(exclude))

    def has(self, schema: str, name: str) -> bool:
        full = f"{schema}.{name}"
        if self.exclude and _matcher(self.exclude).match(full):
            return False
        return not self.include or _matcher(self.include).match(full) is not None

    def may_have(self, schema: str) -> bool:
        """False when nothing in the schema can be selected, so that it need not be read."""
        whole = tuple(glob for glob in self.exclude if glob.partition(".")[2] in ("", "*"))
        if whole and _matcher(whole).match(f"{schema}."):
            return False
        schemas = tuple(glob.partition(".")[0] for glob in self.include)
        return not schemas or _matcher(schemas).match(f"{schema}.") is not None


def _globs(typed: str | Iterable[str]) -> tuple[str, ...]:
    joined = typed if isinstance(typed, str) else ",".join(typed)
    globs = (glob.strip().replace("`", "").lower().removeprefix(f"{HIVE_CATALOG}.") for glob in joined.split(","))
    return tuple(filter(None, globs))


@lru_cache(maxsize=64)
def _matcher(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(glob if "." in glob else f"{glob}.*") for glob in globs), re.I)
