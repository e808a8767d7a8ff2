"""Clones of Delta tables that use its features, checked with Spark's own Delta reader."""

import shutil
from pathlib import Path

import pytest
from pyspark.errors import PySparkException

from catalift import Migration
from tests.end_to_end import catalog_reader
from tests.support import spark_rows

DB = "features"
TABLES = ["in_parts", "shallow", "with_sidecars", "widened"]


@pytest.fixture(scope="module")
def copies(spark, hive, tmp_path_factory):
    root = tmp_path_factory.mktemp(DB)
    spark.sql(f"CREATE SCHEMA {DB}")
    catalog_reader.run_script(spark, Path(__file__).with_name("delta_features.sql"), db=DB)
    logs = {name: Path(hive.warehouse) / f"{DB}.db/{name}/_delta_log" for name in TABLES}
    assert len(list(logs["in_parts"].glob("*.checkpoint.*.*.parquet"))) > 1
    assert list(logs["with_sidecars"].glob("_sidecars/*.parquet"))
    migration = Migration(hive.address, root / "target", state=root / "state")
    migration.assess(DB)
    result = migration.apply(migration.plan("main"))
    assert (result.failed, result.blocked) == ((), ())
    spark.sql(f"UPDATE {DB}.in_parts SET id = 50 WHERE id = 5")
    spark.sql(f"INSERT INTO {DB}.with_sidecars VALUES (9, parse_json('2'))")
    migration.assess(DB)
    assert [item.name for item in migration.apply().verified] == [f"{DB}.in_parts", f"{DB}.with_sidecars"]
    # Moved, a copy shows that it refers to nothing outside its own folder.
    return shutil.move(root / "target/main" / DB, root / "moved")


@pytest.mark.parametrize("name", TABLES)
def test_a_clone_has_the_rows_and_the_description(copies, spark, name):
    copy = f"delta.`{copies}/{name}`"
    assert spark_rows(spark.sql(f"SELECT * FROM {copy}")) == spark_rows(spark.table(f"{DB}.{name}"))
    assert "features.db" not in "".join(commit.read_text() for commit in copies.glob(f"{name}/_delta_log/*.json"))
    source, clone = (spark.sql(f"DESCRIBE DETAIL {table}").first() for table in (f"{DB}.{name}", copy))
    for fact in "numFiles", "sizeInBytes", "partitionColumns", "clusteringColumns", "tableFeatures":
        assert clone[fact] == source[fact]
    assert clone.properties == {k: v for k, v in source.properties.items() if "TimestampEnablement" not in k}


def test_a_clone_still_enforces_its_constraints(copies, spark):
    with pytest.raises(PySparkException, match="positive"):
        spark.sql(f"INSERT INTO delta.`{copies}/widened` (id) VALUES (-1)")


def test_spark_can_go_on_writing_to_a_clone(copies, spark, tmp_path):
    copy = f"delta.`{shutil.copytree(copies / 'with_sidecars', tmp_path / 'copy')}`"
    spark.sql(f"INSERT INTO {copy} (id) VALUES (10)")
    assert tuple(spark.sql(f"SELECT count(*), count(DISTINCT _metadata.row_id) FROM {copy}").first()) == (6, 6)
