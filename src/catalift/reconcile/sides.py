"""One of the two things compared."""

import msgspec

from catalift.engines.dialect import Dialect
from catalift.engines.dialects import DUCKDB
from catalift.engines.engine import Engine, Typed


class Side(msgspec.Struct, frozen=True):
    query: str
    columns: tuple[Typed, ...]
    server: Engine | None = None
    """Where the query runs. None is the embedded engine."""

    @property
    def dialect(self) -> Dialect:
        return self.server.dialect if self.server else DUCKDB
