"""What a source offers that also knows who may use its objects."""

from collections.abc import Iterator, Sequence
from typing import Protocol, runtime_checkable

from catalift.model.access import Grant, Principal, Securable, UnreadGrants


@runtime_checkable
class AccessSource(Protocol):
    """Apart from ``read``, so that ``assess --only`` can refresh either without the other."""

    def grants(self, securables: Sequence[Securable]) -> Iterator[Grant | UnreadGrants]:
        """The rules on each of these: the catalog, ANY FILE, ANONYMOUS FUNCTION, and the inventory's objects."""
        ...

    def principals(self) -> Iterator[Principal]:
        """Every group, with its members, and the users and service principals that are known to be no group."""
        ...
