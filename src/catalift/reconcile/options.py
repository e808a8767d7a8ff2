"""What to compare, and how strictly."""

from decimal import Decimal
from pathlib import Path

import msgspec


class Tolerance(msgspec.Struct, frozen=True):
    amount: Decimal
    unit: str = ""
    """``%`` of the source's value, ``s`` for seconds, or nothing for the column's own unit."""


class Options(msgspec.Struct, frozen=True, omit_defaults=True):
    """Columns go by their names in the source, in any case. The defaults are exact."""

    key: tuple[str, ...] = ()
    select: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    rename: dict[str, str] = {}
    """From a column's name in the source to its name in the target."""
    source_filter: str = ""
    target_filter: str = ""
    source_transforms: dict[str, str] = {}
    target_transforms: dict[str, str] = {}
    """From a column to the expression that stands in for it. Like filters, they are in their side's own SQL."""
    tolerances: dict[str, Tolerance] = {}
    aggregates: tuple[str, ...] = ()
    """Such as ``sum(amount)``. They are compared in place of the rows."""
    group_by: tuple[str, ...] = ()
    counts_only: bool = False
    count_tolerance: float = 0
    """By how many percent of the source's rows the counts may differ, under ``counts_only``."""
    samples: int = 5
    """Of each kind of difference."""
    output: Path | None = None
    """A CSV, Parquet or JSON file for every row that differs."""
    fetch_limit: int = 2_000_000
    """About how many rows a server may send to explain a mismatch. ``output`` and ``tolerances`` lift it."""
