"""Real Spark makes an estate in a real Hive metastore, and reads it back through a real Unity Catalog."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from catalift import Migration
from tests.end_to_end import catalog_reader
from tests.support import catalift, contents, spark_rows

DB = "whole"
STRATEGIES = {
    "point": ["pointed", "serde_pointed", "delta_pointed", "found_in_folders"],
    "clone": ["deleted_from"],
    "convert": [
        *("every_type", "nested", "spaces", "empty", "bucketed", "escapes", "elsewhere", "dropped", "grown"),
        *("serde", "reshaped", "wide"),
    ],
    "view": ["frozen", "report"],
}
NAMES = [f"{DB}.{name}" for names in STRATEGIES.values() for name in names] + [f"{DB}_other.made_elsewhere"]


@pytest.fixture(scope="module")
def migrated(spark, hive, unity, tmp_path_factory):
    root = tmp_path_factory.mktemp("whole")
    lake, warehouse = root / "lake", Path(hive.warehouse) / f"{DB}.db"
    spark.sql(f"CREATE SCHEMA {DB} COMMENT 'The whole estate'")
    catalog_reader.run_script(
        spark, Path(__file__).with_name("parquet_and_delta.sql"), db=DB, lake=lake, warehouse=warehouse
    )
    spark.sql(f"CREATE TABLE {DB}.wide USING parquet AS SELECT {', '.join(f'{n} AS Column{n}' for n in range(1100))}")
    before = contents(lake, warehouse)
    flags = ["--target", unity.url, "--storage", root / "storage", "--catalog", "main", "--state", root / "state"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CATALIFT_UC_TOKEN", unity.token)
        ended = catalift("migrate", "--source", hive.address, "--include", f"{DB}*", *flags, "--yes", "--json")
    migration = Migration(state=root / "state", token=unity.token)
    return SimpleNamespace(ended=ended, migration=migration, unchanged=contents(lake, warehouse) == before, root=root)


def test_every_object_is_verified_by_the_right_strategy(migrated):
    assert migrated.ended.code == 0, migrated.ended.err
    found = {item["name"]: (item["strategy"], item["state"]) for item in migrated.ended.json["objects"]}
    expected = {f"{DB}.{name}": (strategy, "verified") for strategy, names in STRATEGIES.items() for name in names}
    assert found == expected | {f"{DB}_other.made_elsewhere": ("view", "verified")}


def test_the_source_keeps_its_files(migrated):
    assert migrated.unchanged


@pytest.mark.parametrize("name", NAMES)
def test_spark_reads_the_same_rows_through_the_catalog(migrated, spark, unity, name):
    source = spark_rows(spark.table(name))
    assert spark_rows(catalog_reader.read(spark, unity, f"main.{name}")) == source
    assert bool(source[1]) == (name != f"{DB}.empty")
    assert migrated.migration.sql(f"SELECT count(*) FROM main.{name}", on="target").values == [(len(source[1]),)]


def test_file_statistics_hide_no_row(migrated, spark, unity):
    wanted = "Id = 1 AND tiny = -128 AND price = 1.5 AND Name = 'Zoë' AND day = '9999-12-31' AND ratio > 1e30"
    wanted += (
        " AND big = 1234567890123456789012345678.0123456789 AND wall = '2024-02-29 01:02:03.000004' AND code = 'ab'"
    )
    assert catalog_reader.read(spark, unity, f"main.{DB}.every_type").where(wanted).count() == 1


def test_comments_properties_partitioning_and_case_carry_over(migrated, unity):
    table = unity.request("GET", f"tables/main.{DB}.every_type")
    assert table["comment"] == "It's every type"
    assert table["properties"]["team"] == "sales"
    assert table["properties"]["upgraded_from"] == f"hive_metastore.{DB}.every_type"
    assert (table["columns"][0]["name"], table["columns"][0]["comment"]) == ("Id", "the key")
    escapes = unity.request("GET", f"tables/main.{DB}.escapes")["columns"]
    assert [column["partition_index"] for column in escapes] == [None, 0, 1, 2, 3]
    assert unity.request("GET", f"tables/main.{DB}.deleted_from")["comment"] == "Delta, whole"
    assert unity.request("GET", f"schemas/main.{DB}")["comment"] == "The whole estate"


def test_a_view_keeps_its_text_and_column_list(migrated, unity):
    report = unity.request("GET", f"tables/main.{DB}.report")
    assert report["view_definition"] == (
        f"WITH grown AS (SELECT 'grown' AS word, id FROM main.{DB}.grown) /* FROM nested */\n"
        f"SELECT e.Name, sum(grown.id) AS n FROM main.{DB}.every_type AS e"
        " JOIN grown ON grown.id = e.Id GROUP BY e.Name"
    )
    assert [(column["name"], column["comment"]) for column in report["columns"]] == [
        ("Who", "the name"),
        ("Total", None),
    ]
    assert report["comment"] == "A report"


def test_a_column_that_the_table_has_dropped_is_not_copied(migrated):
    files = list((migrated.root / f"storage/main/{DB}/reshaped").glob("*.parquet"))
    assert files
    assert not any(b"removed" in file.read_bytes() for file in files)


@pytest.mark.parametrize("address", ["address", "database_url"])
def test_a_second_run_plans_nothing(migrated, hive, unity, address):
    again = Migration(getattr(hive, address), state=migrated.root / "state", token=unity.token)
    again.assess(f"{DB}*")
    plan = again.plan()
    if address == "database_url":
        # Through another address it is another source, whose copies are known again and only read back.
        before = contents(migrated.root / "storage")
        assert len(again.apply(plan).verified) == len(NAMES)
        assert contents(migrated.root / "storage") == before
        plan = again.plan()
    assert plan.steps == ()
    assert {item.state for item in plan.objects} == {"verified"}


def test_spark_can_write_to_the_copies(migrated, spark, tmp_path):
    for name, statement in (
        ("deleted_from", "DELETE FROM {} WHERE renamed = 2"),
        ("spaces", "DELETE FROM {} WHERE `order id` = 1"),
    ):
        copy = shutil.copytree(migrated.root / f"storage/main/{DB}/{name}", tmp_path / name)
        spark.sql(statement.format(f"delta.`{copy}`"))
        assert spark.read.format("delta").load(str(copy)).count() == spark.table(f"{DB}.{name}").count() - 1
