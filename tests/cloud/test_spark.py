"""Real Spark makes tables on S3, and reads their copies."""

from catalift import Migration
from tests.support import spark_rows

ROWS = "SELECT id, concat('a/b ', id % 2) AS day FROM range(4)"
TABLES = {
    "parts": f"USING parquet PARTITIONED BY (day) AS {ROWS}",
    "changes": f"USING delta TBLPROPERTIES (delta.enableDeletionVectors = true) AS {ROWS}",
    "empty": "(id bigint) USING parquet",
}


def test_what_spark_writes_to_s3_migrates(s3, spark, hive, tmp_path):
    lake, target = s3.create_bucket().replace("s3:", "s3a:"), s3.create_bucket()
    spark.sql(f"CREATE DATABASE on_s3 LOCATION '{lake}/on_s3.db'")
    for name, definition in TABLES.items():
        spark.sql(f"CREATE TABLE on_s3.{name} {definition}")
    spark.sql("DELETE FROM on_s3.changes WHERE id = 1")
    migration = Migration(hive.address, target, state=tmp_path)
    migration.assess("on_s3")
    assert migration.apply(migration.plan("main")).ok
    for name in TABLES:
        copy = spark.read.format("delta").load(f"{target}/main/on_s3/{name}")
        assert spark_rows(copy) == spark_rows(spark.table(f"on_s3.{name}"))
