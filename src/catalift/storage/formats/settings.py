"""Each format with all that decides its rows, as a value."""

from typing import TypeAlias

import msgspec

from catalift.model.types import Struct


class _Format(msgspec.Struct, frozen=True, tag=True, omit_defaults=True):
    pass


class Parquet(_Format, frozen=True):
    pass


class Orc(_Format, frozen=True):
    pass


class Avro(_Format, frozen=True):
    schema: str | None = None
    """The schema that each file's own is resolved to."""
    hive: bool = False


class Lines(msgspec.Struct, frozen=True, omit_defaults=True):
    separator: str | None = None
    """None for any of the three usual line endings."""
    encoding: str = "utf-8"
    whole: bool = False
    """Whether a file is one record."""


class Times(msgspec.Struct, frozen=True, omit_defaults=True):
    """Spark's patterns for dates and timestamps. Without one, text is read as a cast reads it."""

    date: str | None = None
    timestamp: str | None = None
    timestamp_ntz: str | None = None
    zone: str = "UTC"


class Text(_Format, frozen=True):
    lines: Lines = Lines()


class Csv(_Format, frozen=True):
    lines: Lines = Lines()
    times: Times = Times()
    delimiter: str = ","
    quote: str = '"'
    escape: str = "\\"
    comment: str = ""
    header: bool = False
    multiline: bool = False
    null: str = ""
    empty: str = ""
    trim_start: bool = False
    trim_end: bool = False
    not_finite: tuple[str, str, str] = ("NaN", "Inf", "-Inf")
    strict: bool = False


class Json(_Format, frozen=True):
    lines: Lines = Lines()
    times: Times = Times()
    strict: bool = False
    verbatim: bool = True
    """Whether a string column takes any other value as the file spells it."""
    hive: bool = False


class Delimited(_Format, frozen=True):
    """Hive's LazySimpleSerDe."""

    separators: str
    """One for each level of nesting. A map takes two."""
    lines: Lines = Lines()
    null: str = "\\N"
    escape: str = ""


class OpenCsv(_Format, frozen=True):
    delimiter: str = ","
    quote: str = '"'
    escape: str = "\\"


Format: TypeAlias = Parquet | Orc | Avro | Text | Csv | Json | Delimited | OpenCsv


class LoneField(Struct, frozen=True):
    """A struct of one field in an old Parquet list of two levels. DuckDB gives the field in its place."""


class Layout(msgspec.Struct, frozen=True):
    """What one file holds. Files with one layout are read by one query."""

    fields: Struct
    """Spark's types, and those that only files have: int96, nanos, uint8 to uint64, float16 and others."""
    julian_dates: bool = False
    julian_int96: bool = False
    zone: str = "UTC"
