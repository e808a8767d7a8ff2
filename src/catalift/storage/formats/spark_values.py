"""Scalars as Spark's CSV and JSON readers take them from text."""

from catalift.model.types import Scalar
from catalift.storage.formats import numbers, times
from catalift.storage.formats.columns import CLOCK, DAY, Parser
from catalift.storage.formats.settings import Times

TEXT = ("string", "char", "varchar")
TIMES = ("date", "timestamp", "timestamp_ntz")


def parser(kind: Scalar, settings: Times) -> Parser:
    if kind.name in TEXT:
        return str
    if kind.name in TIMES:
        return times.spark_parser(kind.name, settings)
    parse = numbers.parser(kind)
    return (lambda text: parse(text.replace(",", ""))) if kind.name == "decimal" else parse


def plain_time(kind: Scalar, settings: Times) -> str | None:
    """The spelling, less a final Z, that Arrow reads as Spark does."""
    if kind.name not in TIMES or getattr(settings, kind.name):
        return None
    if kind.name == "date":
        return DAY
    return f"{DAY}[ T]{CLOCK}" + ("" if kind.name == "timestamp_ntz" else "Z?" if settings.zone == "UTC" else "Z")
