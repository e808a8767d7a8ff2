import sqlite3
from contextlib import closing

import pytest

from catalift.demo.metastore import SCHEMA_SQL
from tests.servers.glue import REGION, glue_server
from tests.servers.hive import hive_metastore
from tests.sources import estate
from tests.sources.glue_admin import copy_to_glue
from tests.sources.hive_admin import admin, copy_schema


@pytest.fixture(scope="package")
def own_hive(mysql):
    """Hive 2.3 on MySQL. No other tests use it, so these may damage it."""
    with hive_metastore(mysql.create_database(), settings={"hive.hmshandler.retry.interval": "1ms"}) as metastore:
        yield metastore


@pytest.fixture(scope="package")
def hive_on_mariadb(mariadb):
    with hive_metastore(mariadb.create_database()) as metastore:
        yield metastore


@pytest.fixture(scope="package")
def _glue():
    with glue_server() as server:
        yield server


@pytest.fixture(scope="module")
def glue(_glue):
    """Leads boto3 here for one module only, since other tests have an S3 server of their own."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in _glue.environment.items():
            patch.setenv(name, value)
        yield _glue


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("estate")


@pytest.fixture(scope="package")
def addresses(spark, hive, hive3, own_hive, hive_on_mariadb, postgres, _glue, folder):
    """The same estate behind every back end."""
    with admin(hive) as first:
        estate.create_with_spark(spark, first, folder)
        estate.create_with_hive(first, folder / "hive")
        for metastore in hive3, own_hive, hive_on_mariadb:
            with admin(metastore) as other:
                for schema in estate.SPARK, estate.HIVE:
                    copy_schema(schema, first, other)
        with closing(_glue.client()) as client:
            for schema in estate.SPARK, estate.HIVE:
                copy_to_glue(schema, first, client)
    with postgres.connect(hive.database.name) as connection:
        _copy_rows(connection, folder / "metastore.db")
    return {
        "thrift-2.3": hive.address,
        "thrift-3.1": hive3.address,
        "postgresql-2.3": hive.database_url,
        "postgresql-3.1": hive3.database_url,
        "mysql": own_hive.database_url,
        "mariadb": hive_on_mariadb.database_url.replace("mysql", "mariadb", 1),
        "sqlite": f"sqlite:///{folder}/metastore.db",
        "glue": f"glue://{REGION}",
    }


def _copy_rows(postgres, path):
    """Also proves that each table and column of the demo's schema is one of Hive's."""
    with closing(sqlite3.connect(path)) as sqlite, sqlite:
        sqlite.executescript(SCHEMA_SQL.read_text())
        for (name,) in sqlite.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            columns = [f'"{row[1]}"' for row in sqlite.execute(f"PRAGMA table_info({name})")]
            rows = postgres.execute(f'SELECT {", ".join(columns)} FROM "{name}"')
            sqlite.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})", rows)
