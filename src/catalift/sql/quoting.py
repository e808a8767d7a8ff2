"""Names and text as SQL, so that whatever they hold stays a name or text."""

import re

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_RESERVED_IN_SPARK = frozenset(
    """all and anti any as authorization both call case cast check collate collation column constraint create cross
    current_date current_time current_timestamp current_user distinct else end escape except execute false fetch filter
    for foreign from full grant group having in inner intersect into is join lateral leading left minus natural not null
    offset on only or order outer overlaps primary recursive references right select semi session_user some sql table
    then time to trailing true union unique unknown user using when where with within""".split()  # noqa: SIM905
)
# "$" is escaped because Spark substitutes ${...} even inside quotes.
_ESCAPED_IN_SPARK = re.compile(r"['\\]|[\x00-\x1f\x7f-\x9f]|\$(?=\{)")


def backtick(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def spark_name(*parts: str) -> str:
    """A dotted name in Spark SQL, with backticks only where they are needed."""
    return ".".join(p if _PLAIN.fullmatch(p) and p.lower() not in _RESERVED_IN_SPARK else backtick(p) for p in parts)


def spark_string(text: str) -> str:
    return "'" + _ESCAPED_IN_SPARK.sub(lambda m: "\\" + m[0] if m[0] in "'\\" else f"\\u{ord(m[0]):04x}", text) + "'"


def quote(name: str) -> str:
    """A name in standard SQL: DuckDB, PostgreSQL, SQLite."""
    return '"' + name.replace('"', '""') + '"'


def string(text: str) -> str:
    """A string in standard SQL."""
    return "'" + text.replace("'", "''") + "'"
