"""Who may do what in a target, in Unity Catalog's terms."""

from typing import Literal, NamedTuple, TypeAlias

import msgspec

ByPrincipal: TypeAlias = dict[str, tuple[str, ...]]
"""Privileges, sorted and spelled as in SQL, with spaces: ``USE SCHEMA``."""


class Asset(NamedTuple):
    """Something in a target that has grants and an owner."""

    kind: Literal["catalog", "schema", "table", "view", "function", "volume"]
    parts: tuple[str, ...]
    """Its name, from the catalog down."""

    def __str__(self) -> str:
        return ".".join(self.parts)


class Permissions(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    owner: str | None = None
    grants: ByPrincipal = {}
    """Those on the asset itself, never those that it inherits."""
