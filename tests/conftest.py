"""Real servers as fixtures. Each starts when a test first asks for it, and serves the rest of the run."""

import os

import pytest

from tests.servers.hive import hive_metastore
from tests.servers.mysql import mysql_server
from tests.servers.postgres import postgres_server
from tests.servers.process import ENVIRONMENT
from tests.servers.spark import connect_session, spark_server
from tests.servers.unity import unity_catalog
from tests.support import Estate

SERVERS = {"glue", "realm", "postgres", "mysql", "hive", "hive3", "spark", "spark_address", "unity", "unity_open"}

os.environ.update(ENVIRONMENT)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVERS.intersection(item.fixturenames):
            item.add_marker(pytest.mark.servers)


@pytest.fixture(autouse=True)
def _no_settings_from_the_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("CATALIFT_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def mysql():
    with mysql_server() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb(mysql):
    """MySQL stands in for MariaDB, whose server conda-forge does not carry."""
    return mysql


@pytest.fixture(scope="session")
def hive(postgres):
    with hive_metastore(postgres.create_database(), "2.3") as metastore:
        yield metastore


@pytest.fixture(scope="session")
def hive3(postgres):
    with hive_metastore(postgres.create_database(), "3.1") as metastore:
        yield metastore


@pytest.fixture(scope="session")
def spark_address(hive):
    with spark_server(hive) as address:
        yield address


@pytest.fixture(scope="session")
def spark(spark_address):
    with connect_session(spark_address) as session:
        yield session


@pytest.fixture(scope="session")
def unity(tmp_path_factory):
    with unity_catalog(also_allow=[tmp_path_factory.getbasetemp()]) as server:
        yield server


@pytest.fixture(scope="session")
def unity_open():
    with unity_catalog(authorization=False) as server:
        yield server


@pytest.fixture
def estate(tmp_path, monkeypatch):
    """An empty estate that needs no server. Its folder is the current one."""
    monkeypatch.chdir(tmp_path)
    return Estate(tmp_path)
