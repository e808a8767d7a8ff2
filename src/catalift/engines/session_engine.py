"""A session as a side of a comparison."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec
import pyarrow as pa

from catalift.engines.dialect import Sql
from catalift.engines.dialects import SPARK
from catalift.engines.engine import Typed

if TYPE_CHECKING:
    from catalift.engines.sessions import Session

# The time zone is the warehouse's or the notebook's, so an instant is spelt without it.
_IN_UTC = "CAST(TIMESTAMP_NTZ '1970-01-01 00:00:00' + INTERVAL '0.000001' SECOND * unix_micros({x}) AS STRING)"


class SessionEngine:
    sql: Sql = msgspec.structs.replace(SPARK, text={**SPARK.text, "timestamp": _IN_UTC})

    def __init__(self, session: "Session") -> None:
        self.address = session.address
        self._session = session

    def describe(self, query: str) -> tuple[Typed, ...]:
        return self._session.describe(query)

    def fetch(self, query: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        for rows in filter(None, self._session.stream(query)):
            texts = [pa.array(values, pa.string()) for values in zip(*rows, strict=True)]
            yield pa.record_batch(texts, schema.names).cast(schema)
