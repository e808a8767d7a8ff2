"""Steps: what a plan will do, as values."""

from typing import Literal, TypeAlias

import msgspec
from msgspec.structs import replace

from catalift.model.catalog import MadeAs, Origin
from catalift.model.names import FullName
from catalift.model.objects import Table, View
from catalift.model.permissions import Asset, ByPrincipal


class _Step(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, tag_field="step", gc=False):
    id: str
    """The name that it makes in the target."""
    after: tuple[str, ...] = ()
    """The steps that must have been verified first."""


class CreateCatalog(_Step, frozen=True, kw_only=True, tag="catalog"):
    pass


class CreateSchema(_Step, frozen=True, kw_only=True, tag="schema"):
    catalog: str
    schema: str
    comment: str | None = None
    properties: dict[str, str] = {}


class _MakeEntry(_Step, frozen=True, kw_only=True):
    target: FullName
    reason: str = ""
    replaces: MadeAs | None = None
    """The earlier migration of the same object that the plan found under that name."""
    by_path: bool = False
    """Whether Databricks has no name for the source, and knows only its location."""


class PointTable(_MakeEntry, frozen=True, kw_only=True, tag="point"):
    source: Table

    @property
    def strategy(self) -> Literal["point"]:
        return "point"


class CopyTable(_MakeEntry, frozen=True, kw_only=True, tag="copy"):
    strategy: Literal["clone", "convert"]
    location: str | None = None
    """None where the target chooses."""
    properties: dict[str, str] = {}
    """To set on the copy, beyond the source's own."""
    by_catalift: bool = True
    """False where the target itself makes the copy."""
    source: Table


class CreateView(_MakeEntry, frozen=True, kw_only=True, tag="view"):
    text: str
    parents: tuple[FullName, ...] = ()
    source: View

    @property
    def strategy(self) -> Literal["view"]:
        return "view"


class DropCatalog(_Step, frozen=True, kw_only=True, tag="drop catalog"):
    pass


class DropSchema(_Step, frozen=True, kw_only=True, tag="drop schema"):
    catalog: str
    schema: str


class DropEntry(_Step, frozen=True, kw_only=True, tag="drop"):
    target: FullName
    origin: Origin
    is_view: bool = False
    copy: str | None = None
    """The folder of its copy, which goes with it."""
    copied_from: str | None = None
    marked: FullName | None = None
    """The source, where the target is one that can mark it as upgraded."""


class GrantAccess(_Step, frozen=True, kw_only=True, tag="grant"):
    asset: Asset
    grants: ByPrincipal


class SetOwner(_Step, frozen=True, kw_only=True, tag="owner"):
    asset: Asset
    owner: str


class RevokeAccess(_Step, frozen=True, kw_only=True, tag="revoke"):
    """Takes back what catalift gave."""

    asset: Asset
    grants: ByPrincipal = {}
    owner: str | None = None
    """If it still has this owner, it goes back to its creator."""
    creator: str | None = None
    """Where the plan knows it."""

    @staticmethod
    def id_for(asset: Asset) -> str:
        return f"revoke on {asset.kind} {asset}"


AccessStep: TypeAlias = GrantAccess | SetOwner | RevokeAccess
ObjectStep: TypeAlias = PointTable | CopyTable | CreateView
Undo: TypeAlias = DropCatalog | DropSchema | DropEntry | RevokeAccess
Step: TypeAlias = CreateCatalog | CreateSchema | ObjectStep | AccessStep | Undo


def undo_of(step: Step, source: str) -> Undo | None:
    """The step that takes this one back. Under the same id, but for access, which has one for each asset."""
    match step:
        case CreateCatalog():
            return DropCatalog(id=step.id)
        case CreateSchema():
            return DropSchema(id=step.id, catalog=step.catalog, schema=step.schema)
        case PointTable() | CopyTable() | CreateView():
            drop = DropEntry(id=step.id, target=step.target, origin=Origin.of(source, step.source))
            drop = drop if step.by_path else replace(drop, marked=step.source.full_name)
            if isinstance(step, CopyTable):
                return replace(drop, copy=step.location if step.by_catalift else None, copied_from=step.source.location)
            return replace(drop, is_view=isinstance(step, CreateView))
        case GrantAccess():
            return RevokeAccess(id=RevokeAccess.id_for(step.asset), asset=step.asset, grants=step.grants)
        case SetOwner():
            return RevokeAccess(id=RevokeAccess.id_for(step.asset), asset=step.asset, owner=step.owner)
        case _:
            return None
