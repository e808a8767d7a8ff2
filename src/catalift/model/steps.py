"""Steps: what a plan will do, as values."""

from typing import Literal, TypeAlias

import msgspec

from catalift.model.names import FullName
from catalift.model.objects import Table, View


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
    replaces: bool = False
    """Whether the plan found an earlier migration of the same object under that name."""


class PointTable(_MakeEntry, frozen=True, kw_only=True, tag="point"):
    source: Table

    @property
    def strategy(self) -> Literal["point"]:
        return "point"


class CopyTable(_MakeEntry, frozen=True, kw_only=True, tag="copy"):
    strategy: Literal["clone", "convert"]
    location: str | None = None
    """None where the target chooses."""
    source: Table


class CreateView(_MakeEntry, frozen=True, kw_only=True, tag="view"):
    text: str
    parents: tuple[FullName, ...] = ()
    source: View

    @property
    def strategy(self) -> Literal["view"]:
        return "view"


ObjectStep: TypeAlias = PointTable | CopyTable | CreateView
Step: TypeAlias = CreateCatalog | CreateSchema | ObjectStep
