"""The test servers start, do their jobs, and leave nothing behind."""

from dataclasses import replace

import pytest

from tests.servers.process import ServerError


def test_postgres_creates_separate_databases(postgres):
    first, second = postgres.create_database(), postgres.create_database()
    for database in first, second:
        with postgres.connect(database.name) as connection:
            connection.execute("CREATE TABLE t (id int)")


@pytest.mark.parametrize("provider", ["parquet", "delta", "avro", "hive"])
def test_spark_keeps_tables_in_the_metastore(spark, hive, postgres, provider):
    spark.sql(f"CREATE TABLE default.smoke_{provider} USING {provider} AS SELECT 1 AS id")
    try:
        assert spark.table(f"default.smoke_{provider}").collect() == [(1,)]
        assert (hive.warehouse / f"smoke_{provider}").is_dir()
        with postgres.connect(hive.database.name) as connection:
            assert (f"smoke_{provider}",) in connection.execute('SELECT "TBL_NAME" FROM "TBLS"').fetchall()
    finally:
        spark.sql(f"DROP TABLE default.smoke_{provider}")


def test_unity_accepts_tables_in_temporary_folders(unity, tmp_path):
    unity.request("POST", "catalogs", {"name": "smoke"})
    unity.request("POST", "schemas", {"catalog_name": "smoke", "name": "s"})
    table = {"catalog_name": "smoke", "schema_name": "s", "name": "t", "columns": []}
    external = {"table_type": "EXTERNAL", "data_source_format": "PARQUET", "storage_location": tmp_path.as_uri()}
    unity.request("POST", "tables", table | external)
    unity.request("DELETE", "catalogs/smoke?force=true")


def test_unity_grants_to_added_users(unity):
    unity.add_user("smoke@example.com")
    unity.request("POST", "catalogs", {"name": "smoke_grants"})
    change = {"principal": "smoke@example.com", "add": ["USE CATALOG"], "remove": []}
    unity.request("PATCH", "permissions/catalog/smoke_grants", {"changes": [change]})
    granted = unity.request("GET", "permissions/catalog/smoke_grants")["privilege_assignments"]
    assert {"principal": "smoke@example.com", "privileges": ["USE CATALOG"]} in granted
    unity.request("DELETE", "catalogs/smoke_grants")


def test_only_the_open_unity_answers_without_a_token(unity, unity_open):
    assert "catalogs" in unity_open.request("GET", "catalogs")
    with pytest.raises(ServerError, match="401"):
        replace(unity, token=None).request("GET", "catalogs")
