"""Spark with Hive support, Delta and Avro: as a Spark Connect server, or driven from this process."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING
from unittest.mock import patch

from tests.servers import java, s3
from tests.servers.maven import Jars
from tests.servers.process import ENVIRONMENT, HOST, free_port, listening, scratch, serve

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from tests.servers.hive import Metastore

HOME = Path(str(distribution("pyspark").locate_file("pyspark")))
BUNDLED_JARS = HOME / "jars"
JARS = Jars(
    "spark",
    ("io.delta:delta-spark_4.2_2.13:4.4.1", "org.apache.spark:spark-avro_2.13:4.2.1"),
    without=("org.apache.hadoop:*", "org.scala-lang:*"),
)
# Jars of other groups would shadow Spark's own versions of them.
GROUPS = ("/io/delta/", "/io/unitycatalog/", "/org/apache/spark/")
# This variable decides which kind of session the functions of `pyspark.sql.functions` work with.
CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"
SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.host": HOST,
    "spark.driver.bindAddress": HOST,
    "spark.driver.memory": "3g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.catalogImplementation": "hive",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "2",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
}


@contextmanager
def spark_server(metastore: "Metastore", settings: Mapping[str, str] = {}) -> Iterator[str]:
    """Run a Spark Connect server, and yield its address."""
    with scratch("spark") as folder, free_port() as port:
        binding = {"spark.connect.grpc.binding.address": HOST, "spark.connect.grpc.binding.port": str(port)}
        command = [HOME / "bin/spark-submit", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
        for name, value in {**_settings(metastore, folder), **binding, **settings}.items():
            command += ["--conf", f"{name}={value}"]
        with serve("Spark", [*command, "spark-internal"], folder, ready=lambda: listening(port), env=_environment()):
            yield f"sc://{HOST}:{port}"


@contextmanager
def connect_session(address: str) -> Iterator["SparkSession"]:
    """Open a session, with settings and temporary views of its own, on a Spark Connect server."""
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession.builder.remote(address).create()
    with patch.dict(os.environ, {CONNECT_MODE: "1"}):
        try:
            yield session
        finally:
            session.stop()


@contextmanager
def classic_session(metastore: "Metastore", settings: Mapping[str, str] = {}) -> Iterator["SparkSession"]:
    """Start a session whose JVM is open to py4j, as `session._jvm`. A process has one at a time."""
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    with scratch("spark") as folder, patch.dict(os.environ, ENVIRONMENT | _environment()):
        os.environ.pop(CONNECT_MODE, None)
        session = SparkSession.builder.config(map={**_settings(metastore, folder), **settings}).getOrCreate()
        gateway = SparkContext._gateway
        try:
            yield session
        finally:
            session.stop()
            # PySpark keeps the JVM for the next session, which would then inherit this one's metastore.
            gateway.shutdown()
            with gateway.proc as jvm:
                jvm.kill()
            SparkContext._gateway = SparkContext._jvm = None


def _settings(metastore: "Metastore", folder: Path) -> dict[str, str]:
    jars = [str(jar) for jar in JARS.fetch() if any(group in str(jar) for group in GROUPS)]
    settings = dict(SETTINGS)
    if metastore.s3:
        jars += map(str, s3.JARS.fetch())
        settings |= {f"spark.hadoop.{name}": value for name, value in metastore.s3.hadoop_settings.items()}
    return settings | {
        "spark.driver.extraClassPath": os.pathsep.join(jars),
        "spark.driver.defaultJavaOptions": " ".join(f'"{flag}"' for flag in java.flags(folder)),
        "spark.hadoop.hive.metastore.uris": metastore.address,
        "spark.hadoop.hive.exec.scratchdir": str(folder / "hive"),
        "spark.sql.warehouse.dir": f"file:{metastore.warehouse}",
    }


def _environment() -> dict[str, str]:
    return java.environment() | {"SPARK_HOME": str(HOME), "PYSPARK_PYTHON": sys.executable}
