"""ORC files. A timestamp there is a time of day in its writer's zone, and is read as that time in UTC."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.orc
import pyorc
import pyorc.converters

from catalift.model import types
from catalift.model.types import Field, Scalar, Struct
from catalift.storage import files
from catalift.storage.formats.arrow import arrow_type, stored_struct
from catalift.storage.formats.errors import NeedsSparkError
from catalift.storage.formats.settings import Layout, Orc

_ROWS = 16_384
_FOOTER, _CALENDAR, _PROLEPTIC = 2, 11, 2
_UTC = re.compile(r"|(Etc/)?(UTC|GMT|Universal|Zulu)|Z")
_YEAR_1900 = -2_208_988_800_000_000


def layout(location: str, orc: Orc, wanted: Struct) -> Layout:
    with files.open_input(location) as file:
        reader = pyarrow.orc.ORCFile(file)
        fields = stored_struct(reader.schema, _leaf).fields
        footer = _message(_message(reader.reader.serialized_file_tail())[_FOOTER])
    if all(field.name.startswith("_col") for field in fields):
        # Hive 1 kept no names, so Spark goes by position.
        if len(fields) > len(wanted.fields):
            raise NeedsSparkError("has more columns than its table, and no names for them")
        fields = tuple(Field(named.name, field.type) for field, named in zip(fields, wanted.fields, strict=False))
    return Layout(Struct(fields), julian_dates=footer.get(_CALENDAR) != _PROLEPTIC)


def _leaf(field: Any, kind: Scalar) -> Scalar:
    if (field.metadata or {}).get(b"spark.sql.catalyst.type") == b"timestamp_ntz":
        return Scalar("timestamp_ntz")
    return Scalar("timestamp") if kind.name.endswith("_nanos") else kind


def _message(data: bytes) -> dict[int, Any]:
    """The numbers and nested messages of a Protocol Buffer. Neither ORC library tells a file's calendar."""
    at = 0

    def number() -> int:
        nonlocal at
        start = at
        while data[at] & 0x80:
            at += 1
        at += 1
        return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[start:at]))

    found: dict[int, Any] = {}
    while at < len(data):
        key, value = number(), number()
        found[key >> 3] = data[at : at + value] if key & 7 == 2 else value
        at += value if key & 7 == 2 else 0
    return found


def read(location: str, orc: Orc, fields: Struct) -> Iterator[list[Any]]:
    kinds = [arrow_type(field.type) for field in fields.fields]
    timed = [at for at, field in enumerate(fields.fields) if "timestamp" in types.scalars(field.type)]
    others = [at for at in range(len(kinds)) if at not in timed]
    with files.open_input(location) as file:
        reader = pyarrow.orc.ORCFile(file)
        stamps = _Timestamps(file, reader, timed, [kinds[at] for at in timed]) if timed else None
        for batch in reader.iter_batches(_ROWS, columns=others):
            columns = dict(zip(others, batch.columns, strict=True))
            columns |= zip(timed, stamps.take(batch.num_rows) if stamps else (), strict=True)
            yield [columns[at].cast(kind) for at, kind in enumerate(kinds)]


class _Microseconds(pyorc.converters.TimestampConverter):
    @staticmethod
    def from_orc(seconds: int, nanoseconds: int, timezone: object) -> Any:
        return seconds * 1_000_000 + nanoseconds // 1000


class _Days(pyorc.converters.DateConverter):
    @staticmethod
    def from_orc(days: int) -> Any:
        return days


class _Timestamps:
    """The columns that hold timestamps. Arrow reads only the years 1678 to 2261, and pyorc, which is slower, all."""

    def __init__(self, file: Any, reader: Any, places: list[int], kinds: list[Any]) -> None:
        self._kinds = kinds
        self._batches = reader.iter_batches(_ROWS, columns=places)
        self._done = 0
        converters: Any = {pyorc.TypeKind.TIMESTAMP: _Microseconds, pyorc.TypeKind.DATE: _Days}
        self._rows = pyorc.Reader(file, column_indices=places, converters=converters)
        self._in_utc = all(_UTC.fullmatch(stripe.writer_timezone) for stripe in self._rows.iter_stripes())

    def take(self, count: int) -> list[Any]:
        try:
            columns = self._by_arrow()
        except (pa.ArrowInvalid, StopIteration):
            self._batches = iter(())
            if self._rows.current_row != self._done:
                self._rows.seek(self._done)
            rows = self._rows.read(count)
            columns = [pa.array([row[at] for row in rows], kind) for at, kind in enumerate(self._kinds)]
        self._done += count
        if not self._in_utc and any(map(_is_before_1900, columns)):
            raise NeedsSparkError("holds a timestamp before 1900 that was written in a zone other than UTC")
        return columns

    def _by_arrow(self) -> list[Any]:
        """The cast fails for nanoseconds, which Spark rounds down and Arrow would round toward 1970."""
        return [column.cast(kind) for column, kind in zip(next(self._batches).columns, self._kinds, strict=True)]


def _is_before_1900(column: Any) -> bool:
    """Java takes a zone's standard offset for such times, and both libraries its local mean time."""
    kind = column.type
    if pa.types.is_struct(kind):
        return any(map(_is_before_1900, column.flatten()))
    if pa.types.is_nested(kind):
        return _is_before_1900(column.values)
    return bool(pa.types.is_timestamp(kind) and kind.tz and (pc.min(column).value or 0) < _YEAR_1900 + 86_400_000_000)
