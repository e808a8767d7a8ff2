import gzip

import pytest

from catalift.model.errors import CataliftError
from catalift.reconcile.spelling import tolerance


@pytest.fixture
def text(tmp_path):
    def text(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return text


@pytest.mark.parametrize(
    ("cell", "value", "matches"),
    [
        ("1.5", "1.50", True),
        ("1.505", "1.51", False),
        ("0E-18", "0::decimal(38,18)", True),
        ("1e-3", "0.00", False),
        ("7.4", "7", False),
        ("1_0", "10", False),
        ("1_0", "10::double", False),
        ("1.00000000000000000001e0", "1", False),
        ("1.5E+3", "1500", True),
        ("true", "1", True),
        ("1e-50", "0::float", False),
        ("1e400", "'inf'::double", False),
        ("-Infinity", "'-inf'::double", True),
        ("16777217.0", "16777216::float", False),
        ("seven", "NULL::int", False),
        ("", "NULL::int", True),
        ("", "NULL::text", True),
        ('""', "NULL::text", False),
        ('""', "''", True),
        ('""', "NULL::date", True),
        ("007", "'7'", False),
        ("0.1", "0.1::float", True),
        ("1.0E10", "1e10::double", True),
        ("9007199254740993", "9007199254740992::double", False),
        ("16777217", "16777216::float", False),
        ("1152921504606846976", "power(2, 60)", True),
        ("1152921504606847000", "power(2, 60)", True),
        ("TRUE", "true", True),
        ("2024-01-02", "DATE '2024-01-02'", True),
        ("2024-01-02 10:00:00", "DATE '2024-01-02'", False),
        ("2024-01-02T04:00:00.000+01:00", "TIMESTAMPTZ '2024-01-02 03:00:00Z'", True),
        ("2024-01-02 03:00:00.0000001", "TIMESTAMP '2024-01-02 03:00:00'", False),
        (r'"say \"hi\", twice"', "'say \"hi\", twice'", True),
    ],
)
def test_a_cell_is_read_as_the_other_sides_type(compare, parquet, text, cell, value, matches):
    source, target = text("a.csv", f"id,x\n1,{cell}\n"), parquet(f"SELECT 1 AS id, {value} AS x")
    assert compare(source, target, key=("id",)).matches == matches


def test_two_files_are_compared_as_text(compare, text):
    source = text("a.csv", "id,zip\n1,007\n#2,x\n")
    assert compare(source, text("b.csv.gz", gzip.compress("\ufeffZIP;ID\r\nx;#2\r\n007;1\r\n".encode()))).matches
    assert compare(source, text("c[1].csv", "id,zip\n1,7\n#2,y\n")).only_in_source == 2


def test_a_folder_of_parts(compare, parquet, text, tmp_path):
    text("out/day=1/part-0.csv", "n\n1\n"), text("out/day=2/part-0.csv", "n\n2\n"), text("out/_SUCCESS", "")
    assert compare(tmp_path / "out", parquet("SELECT range AS n, range AS day FROM range(1, 3)")).matches


def test_only_the_folders_inside_a_table_are_its_partitions(compare, parquet, text, tmp_path):
    text("n=9/out/_day=1/a.csv", "n\n1\n"), text("n=9/out/_day=__HIVE_DEFAULT_PARTITION__/a.csv", "n\n2\n")
    text("n=9/out/_day=1/empty.csv", "")
    assert compare(tmp_path / "n=9/out", parquet("FROM (VALUES (1, 1), (2, NULL)) t(n, _day)")).matches


@pytest.mark.parametrize(
    ("name", "content", "error"),
    [
        ("b.json", '{"n": 3, "m": 4}', "both CSV and JSON"),
        ("b.csv", "n,m\n1,2,3\n4\n", "same number of cells"),
        ("day=1/b.csv", "n,m\n1,2\n", "Only some of the files are in folders for day"),
    ],
)
def test_a_part_that_does_not_fit_its_folder_is_refused(compare, text, name, content, error):
    first, _ = text("out/a.csv", "n,m\n1,2\n"), text(f"out/{name}", content)
    with pytest.raises(CataliftError, match=error):
        compare(first.parent, first, select=("n", "m"))


def test_numbers_in_two_files_go_by_value_in_extremes_and_tolerances(compare, text):
    sides = text("a.csv", "x\n9\n10\n1e-25\n"), text("b.csv", "x\n9\n11\n9e-20\n")
    assert [sample.target for sample in compare(*sides, aggregates=("max(x)",)).samples] == [{"max(x)": "11"}]
    assert [sample.target for sample in compare(*sides, tolerances={"x": tolerance("10%")}).samples] == [{"x": "9e-20"}]


@pytest.mark.parametrize(
    ("word", "value", "matches"),
    [
        ("2024-01-02T03:04:05Z", "'2024-01-02T03:04:05Z'", True),
        ("2024-01-02T03:04:05Z", "'2024-01-02 03:04:05'", False),
        ("2024-01-02T03:04:05Z", "TIMESTAMPTZ '2024-01-02 03:04:05Z'", True),
        ("2024-01-02T03:04:05.0000001Z", "TIMESTAMPTZ '2024-01-02 03:04:05Z'", False),
        ("1.50", "1.5", True),
    ],
)
def test_nested_text_in_json_is_not_given_a_type_by_guessing(compare, parquet, text, word, value, matches):
    source = text("a.jsonl", f'{{"a": [{{"b": "{word}"}}]}}')
    assert compare(source, parquet(f"SELECT [{{'b': {value}}}] AS a")).matches == matches


def test_json_keys_that_differ_only_in_case_are_refused(compare, text):
    with pytest.raises(CataliftError, match="keys A and a differ only in case"):
        compare(text("a.jsonl", '{"a": 1, "A": 2}'), text("b.jsonl", '{"a": 1, "A": 3}'))


def test_json(compare, parquet, text):
    target = parquet(
        "SELECT 1 AS id, 1.10 AS price, DATE '2024-01-02' AS day, {'tags': ['a']} AS more, NULL::int AS no"
    )
    row = '{"id": 1, "price": 1.1, "day": "2024-01-02", "more": {"tags": ["a"]}, "no": null}'
    assert compare(text("a.jsonl", row), target).matches
    assert compare(text("a.json", f"[{row}]"), target).matches
    assert not compare(text("b.json", row.replace('"a"', '"b"')), target).matches


@pytest.mark.parametrize(
    "number", ["0.123456789012345678", "1" * 45, "[0.5, 9007199254740993]", '{"deep": [-12345678901234567.89]}']
)
def test_a_json_number_that_would_be_rounded_is_refused(compare, text, number):
    fits = text("a.jsonl", '{"a": 0.10000000000000001, "b": 9223372036854775807, "c": "0.123456789012345678"}')
    assert compare(fits, fits).matches
    with pytest.raises(CataliftError, match=r"would be rounded\. Write it in quotes"):
        compare(text("b.jsonl", f'{{"a": {number}}}'), fits)


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", b"id,s\n1,caf\xe9\n"), ("a.csv", "id,s\n1,a\n2,b,c\n3,d\n"), ("a.json", "{")]
)
def test_a_file_that_cannot_be_read_is_named(compare, text, name, content):
    with pytest.raises(CataliftError, match=name):
        compare(text(name, content), text("b.csv", "id,s\n1,a\n"))
