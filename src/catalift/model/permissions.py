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
    creator: str | None = None
    """Its first owner, to whom it goes back when a change of owner is undone."""


def with_grants(grants: ByPrincipal, more: ByPrincipal) -> ByPrincipal:
    return {who: tuple(sorted({*grants.get(who, ()), *more.get(who, ())})) for who in sorted(grants | more)}


def without_grants(grants: ByPrincipal, fewer: ByPrincipal) -> ByPrincipal:
    """Names match in any case, since Databricks gives an e-mail address back in lower case."""
    gone = {(who.lower(), privilege) for who, privileges in fewer.items() for privilege in privileges}
    left = {who: tuple(p for p in privileges if (who.lower(), p) not in gone) for who, privileges in grants.items()}
    return {who: privileges for who, privileges in left.items() if privileges}


def is_same(one: str | None, other: str | None) -> bool:
    """Whether two names are one principal's."""
    return (one or "").lower() == (other or "").lower()
