"""Rows that a careless hash takes for equal, and rows that it takes for different, on each engine and across them."""

import itertools

import pytest

from tests.engines.conftest import on

NUMBERS = itertools.count()
FLAT = {
    "digits move": ("a int, b int", "1, 23", "12, 3"),
    "NULL moves": ("a int, b int", "1, NULL", "NULL, 1"),
    "a bar moves": ("a text, b text", "'a|b', 'c'", "'a', 'b|c'"),
    "a comma moves": ("a text, b text", "'a,b', 'c'", "'a', 'b,c'"),
    "quotes move": ("a text, b text", """'a","b', 'c'""", """'a', 'b","c'"""),
    "empty moves": ("a text, b text", "'', 'c'", "'c', ''"),
}
# In DuckDB's SQL, from which Spark's follows by replacing words.
ARRAYS = {
    "empty and NULL": ("int[]", "ARRAY[]", "NULL"),
    "empty and one NULL": ("int[]", "ARRAY[]", "ARRAY[NULL]"),
    "a leading zero": ("int[]", "ARRAY[0, 1]", "ARRAY[1]"),
    "NULL moves": ("int[]", "ARRAY[1, NULL]", "ARRAY[NULL, 1]"),
    "order": ("int[]", "ARRAY[1, 2]", "ARRAY[2, 1]"),
    "empty text": ("text[]", "ARRAY['']", "ARRAY[]"),
    "a comma": ("text[]", "ARRAY['a,b']", "ARRAY['a', 'b']"),
}
DEEP = {
    "lists regroup": ("int[][]", "[[1, 2], [3]]", "[[1], [2, 3]]"),
    "a NULL struct": ("struct(a int, b int)", "NULL", "{'a': NULL, 'b': NULL}"),
    "fields swap": ("struct(a int, b int)", "{'a': 1, 'b': NULL}", "{'a': NULL, 'b': 1}"),
    "values swap": ("map(text, int)", "MAP {'a': 1, 'b': 2}", "MAP {'a': 2, 'b': 1}"),
    "an empty map": ("map(text, int)", "MAP {}", "NULL"),
    "deep down": ("struct(m map(text, double[]))[]", "[{'m': MAP {'k': [0.1]}}]", "[{'m': MAP {'k': [0.2]}}]"),
}


def name():
    return f"trap{next(NUMBERS)}"


@pytest.mark.parametrize(
    ("left", "right"),
    [on(engine, engine) for engine in ("files", "spark", "postgresql", "mysql", "mariadb", "sqlite")]
    + [on("files", "postgresql")],
)
def test_values_that_move_between_columns(compare, place, left, right):
    def table(engine, version):
        rows = []
        for columns, *values in FLAT.values():
            cells = values[version]
            rows.append(f"{cells}, NULL, NULL" if "int" in columns else f"NULL, NULL, {cells}")
        return place(engine).table(name(), "a int, b int, c varchar(9), d varchar(9)", rows)

    found = compare(table(left, 0), table(right, 1))
    assert (found.only_in_source, found.only_in_target) == (len(FLAT), len(FLAT))


def nested(places, engine, cases, version):
    """A column and a row for each case. Spark reads a file that DuckDB wrote."""
    types = [kind for kind, *_ in cases.values()]
    rows = [
        ", ".join(
            [str(id), *(f"CAST({case[version] if at == id else 'NULL'} AS {kind})" for at, kind in enumerate(types))]
        )
        for id, case in enumerate(cases.values())
    ]
    columns = ", ".join(["id int", *(f"c{at} {kind}" for at, kind in enumerate(types))])
    if engine != "spark":
        return places(engine).table(name(), columns, rows)
    return f"{places('spark').prefix}#parquet.`{places('files').table(name(), columns, rows)}`"


@pytest.mark.parametrize(
    ("left", "right"),
    [on(*pair) for pair in itertools.combinations_with_replacement(("files", "spark", "postgresql"), 2)],
)
def test_nested_values(compare, place, left, right):
    cases = ARRAYS if "postgresql" in (left, right) else ARRAYS | DEEP
    source = nested(place, left, cases, 1)
    assert compare(source, nested(place, right, cases, 1)).matches
    found = compare(source, nested(place, right, cases, 2), key=("id",))
    assert [column.changed for column in found.columns] == [0] + [1] * len(cases)
    assert found.changed == len(cases)


@pytest.mark.parametrize(("left", "right"), [on("files", "files"), on("files", "spark"), on("spark", "spark")])
def test_what_only_looks_different(compare, place, left, right):
    cases = {
        "map order": ("map(text, int)", "MAP {'a': 1, 'é': 2, 'B': 3}", "MAP {'é': 2, 'B': 3, 'a': 1}"),
        "zeros": ("double", "'0.0'", "'-0.0'"),
        "zeros in a list": ("float[]", "['0.0']", "['-0.0']"),
        "NaN": ("double", "'NaN'", "'-NaN'"),
        "infinities": ("double[]", "['inf', '-inf']", "['inf', '-inf']"),
    }
    assert compare(nested(place, left, cases, 1), nested(place, right, cases, 2)).matches


@pytest.mark.parametrize("engine", [on(engine) for engine in ("files", "spark", "postgresql", "mysql", "mariadb")])
def test_a_long_number_is_not_the_double_that_it_rounds_to(compare, place, engine):
    exact = place(engine).table(
        name(), "id int, n decimal(38,10)", ["1, 9007199254740993", "2, 0.1", "3, 9007199254740991"]
    )
    double = place("files").table(name(), "id int, n double", ["1, 9007199254740992", "2, 0.1", "3, 9007199254740991"])
    assert [sample.key for sample in compare(exact, double, key=("id",)).samples] == [{"id": "1"}]
