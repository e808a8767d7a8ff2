"""An object's place in a plan, while the planner's passes settle it."""

from dataclasses import dataclass

from catalift.model.catalog import Held
from catalift.model.names import FullName
from catalift.model.objects import Function, Table, View
from catalift.model.status import Strategy


@dataclass(slots=True)
class Draft:
    source: Table | View | Function
    key: str
    target: FullName | None = None
    strategy: Strategy | None = None
    reason: str = ""
    fix: str = ""
    location: str | None = None
    held: Held | None = None
    """Its earlier migration, where the target has one."""
    by_path: bool = False
    by_catalift: bool = True
    text: str = ""
    parents: tuple[FullName, ...] = ()

    @property
    def goes(self) -> bool:
        return self.strategy not in ("blocked", "skip")

    def choose(self, strategy: Strategy, because: str) -> None:
        self.strategy, self.reason = strategy, because

    def skip(self, because: str) -> None:
        self.strategy, self.reason, self.location = "skip", because, None

    def block(self, because: str, fix: str) -> None:
        self.strategy, self.reason, self.fix, self.location = "blocked", because, fix, None
