"""What reconciliation asks of a place where queries run."""

from collections.abc import Iterator
from typing import Protocol

import msgspec
import pyarrow as pa

from catalift.engines.dialect import Dialect
from catalift.model.types import DataType


class Typed(msgspec.Struct, frozen=True):
    """A column of a query's result."""

    name: str
    type: DataType
    declared: str
    """The type as its engine spells it."""


class Engine(Protocol):
    """A query that the engine refuses raises ``CataliftError``, with the engine's reason."""

    @property
    def dialect(self) -> Dialect: ...

    def describe(self, query: str) -> tuple[Typed, ...]:
        """A query's columns. It reads no rows."""

    def fetch(self, query: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """Streams a query's rows. The schema holds only 64-bit integers and text."""
