"""Each pair of engines agrees on equal values of every type, and sees the least change to each."""

from functools import cache
from itertools import combinations_with_replacement

import pytest

from tests.engines.conftest import on

ENGINES = ("files", "spark", "postgresql", "mysql", "mariadb", "snowflake")

# By column: its type (the usual one, and where engines differ), and values with the nearest other value to each.
COLUMNS = {
    "flag": ("boolean", {}, [("true", "false"), ("false", None)]),
    "small": ("smallint", {}, [("-32768", "-32767"), ("0", None)]),
    "big": ("bigint", {}, [("9223372036854775807", "9223372036854775806"), ("-1", "0")]),
    "money": (
        "decimal(12,2)",
        {"mysql": "decimal(20,5)", "postgresql": "numeric"},
        [("1.00", "0.10"), ("100", "10"), ("-0.05", "0.05"), ("0", None)],
    ),
    # fakesnow keeps a decimal(38,0) in 64 bits.
    "wide": (
        "decimal(38,0)",
        {"snowflake": "decimal(38,1)"},
        [("0", "-1"), ("9" * 37, "9" * 36 + "8"), ("1", str(2**64))],
    ),
    "tiny": ("decimal(18,18)", {}, [("0.000000000000000001", "0"), ("-0.5", "0.5"), ("0", None)]),
    "single": ("float", {"postgresql": "real"}, [("0.5", "0.50000005960464477539"), ("-16777216", "-16777215")]),
    "ratio": (
        "double",
        {"postgresql": "float8"},
        [
            ("0.1", "0.10000000000000002"),
            ("2e23", "2.0000000000000002e23"),
            ("1024", "1023.9999999999999"),
            ("1.7976931348623157e308", "1.7976931348623155e308"),
            ("-2.2250738585072014e-308", "0"),
            ("5e-324", "1e-323"),
        ],
    ),
    "word": (
        "varchar(40)",
        {"spark": "string"},
        [("", None), ("a", "A"), ("a ", "a"), ("é漢😀", "e漢😀"), ("N", None), ('","', ","), ("100%", "${x}")],
    ),
    "code": ("char(5)", {}, [("ab", " ab"), ("abcde", "abcd")]),
    "bytes": ("binary", {"postgresql": "bytea", "mysql": "varbinary(9)"}, [("00ff", "00fe"), ("", None), ("00", "")]),
    "born": ("date", {}, [("1582-10-10", "1582-10-11"), ("9999-12-31", "9999-12-30"), ("0001-01-01", None)]),
    "instant": (
        "timestamptz",
        {"spark": "timestamp", "mysql": "timestamp(6) NULL", "snowflake": "timestamp_tz"},
        [("2024-03-10 02:30:00", "2024-03-10 02:30:00.000001"), ("2001-01-01 00:00:00.1", "2001-01-01 00:00:00.01")],
    ),
    "wall": (
        "timestamp",
        {"spark": "timestamp_ntz", "mysql": "datetime(6)", "snowflake": "timestamp_ntz"},
        [("9999-12-31 23:59:59.999999", "9999-12-31 23:59:59.999998"), ("1900-01-10 00:00:00", "1900-01-01 00:00:00")],
    ),
}
CELLS = [(column, pair) for column, (_, _, pairs) in COLUMNS.items() for pair in pairs]
BYTES = {"postgresql": "decode('{}', 'hex')", "snowflake": "to_binary('{}', 'HEX')"}


def type_of(engine, column):
    usual, others, _ = COLUMNS[column]
    return others.get(engine, usual)


def literal(engine, column, value):
    if value is None or column == "flag":
        return value or "NULL"
    if column == "bytes":
        return BYTES.get(engine, "unhex('{}')").format(value)
    text = "'" + (value.replace("${", "$\\u007b") if engine == "spark" else value) + "'"
    return text if engine == "mysql" or column in ("word", "code") else f"CAST({text} AS {type_of(engine, column)})"


@pytest.fixture(scope="module")
def table(place):
    """A row for each value, with NULL in the other columns."""

    @cache
    def table(engine, version):
        which, sql = version == "changed", place(engine).name
        rows = [
            ", ".join([str(id), *(literal(sql, c, pair[which] if c == column else None) for c in COLUMNS)])
            for id, (column, pair) in enumerate(CELLS)
        ]
        columns = ", ".join(["id int", *(f"{column} {type_of(sql, column)}" for column in COLUMNS)])
        return place(engine).table(f"types_{version}", columns, rows[::-1] if version == "copy" else rows)

    return table


PAIRS = [on(*pair) for pair in combinations_with_replacement(ENGINES, 2)]


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_equal_values_match(compare, table, left, right):
    found = compare(table(left, "original"), table(right, "copy"))
    assert (found.matches, found.target_rows) == (True, len(CELLS)), found.samples


@pytest.mark.parametrize(("left", "right"), PAIRS)
def test_the_least_change_is_seen(compare, table, left, right):
    found = compare(table(left, "original"), table(right, "changed"), key=("id",))
    assert (found.matches, found.changed, found.only_in_source, found.only_in_target) == (False, len(CELLS), 0, 0)
    changed = {column.name.lower(): column.changed for column in found.columns}
    assert changed == {"id": 0} | {column: len(pairs) for column, (_, _, pairs) in COLUMNS.items()}
