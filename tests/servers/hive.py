"""The Hive metastore, in versions 2.3 and 3.1."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.sax.saxutils import escape

from tests.servers import java
from tests.servers.database import Database
from tests.servers.maven import Jars
from tests.servers.process import HOST, free_port, listening, run, scratch, serve
from tests.servers.s3 import JARS as S3_JARS
from tests.servers.s3 import S3
from tests.servers.spark import BUNDLED_JARS

Version = Literal["2.3", "3.1"]

# Version 2.3.10 comes with Spark. What is left out here serves queries and other stores.
JARS_3 = Jars(
    "hive3",
    ("org.apache.hive:hive-metastore:3.1.3",),
    without=(
        "org.apache.hbase:*",
        "co.cask.tephra:*",
        "org.apache.arrow:*",
        "org.apache.parquet:*",
        "org.apache.derby:*",
        "org.eclipse.jetty:*",
        "jdk.tools:*",
    ),
)
SETTINGS = {
    "hive.metastore.schema.verification": "false",
    "hive.metastore.server.min.threads": "4",
}
# The defaults name classes of the query engine.
SETTINGS_3 = {
    "metastore.expression.proxy": "org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy",
    "metastore.task.threads.always": "org.apache.hadoop.hive.metastore.events.EventCleanerTask",
    "hive.metastore.event.db.notification.api.auth": "false",
}
# How Hive maps its classes to tables.
MAPPING = {
    "datanucleus.identifierFactory": "datanucleus1",
    "datanucleus.rdbms.useLegacyNativeValueStrategy": "true",
    "datanucleus.plugin.pluginRegistryBundleCheck": "LOG",
}


@dataclass(frozen=True)
class Metastore:
    port: int
    database: Database
    warehouse: Path
    log: Path
    s3: S3 | None

    @property
    def address(self) -> str:
        return f"thrift://{HOST}:{self.port}"

    @property
    def database_url(self) -> str:
        return self.database.url


@contextmanager
def hive_metastore(
    database: Database,
    version: Version = "2.3",
    *,
    warehouse: Path | None = None,
    settings: Mapping[str, str] = {},
    hadoop: Mapping[str, str] = {},
    krb5_conf: Path | None = None,
    s3: S3 | None = None,
) -> Iterator[Metastore]:
    """Serve `database`, which is empty or already holds a metastore of this version.

    With `s3`, it and any Spark that is started on it can keep tables on that server.
    """
    with scratch("hive") as folder, free_port() as port:
        warehouse = warehouse or folder / "warehouse"
        warehouse.mkdir(parents=True, exist_ok=True)
        connection = {
            "javax.jdo.option.ConnectionDriverName": database.driver.class_name,
            "javax.jdo.option.ConnectionURL": database.jdbc_url,
            "javax.jdo.option.ConnectionUserName": database.user,
            "javax.jdo.option.ConnectionPassword": database.password,
        }
        site = (
            SETTINGS | (SETTINGS_3 if version == "3.1" else {}) | {"hive.metastore.warehouse.dir": f"file:{warehouse}"}
        )
        (folder / "hive-site.xml").write_text(
            _xml({**site, **connection, **(s3.hadoop_settings if s3 else {}), **settings})
        )
        (folder / "core-site.xml").write_text(_xml(hadoop))
        class_path = [folder, *database.driver.jars.fetch(), *_jars(version), *(S3_JARS.fetch() if s3 else ())]
        _create_missing_tables(connection, class_path, folder)
        command = [*java.command("org.apache.hadoop.hive.metastore.HiveMetaStore", class_path, folder), "-p", str(port)]
        if krb5_conf:
            command.insert(1, f"-Djava.security.krb5.conf={krb5_conf}")
        with serve(f"Hive {version}", command, folder, ready=lambda: listening(port), env=java.environment()) as log:
            yield Metastore(port, database, warehouse, log, s3)


def _create_missing_tables(connection: Mapping[str, str], class_path: list[Path], folder: Path) -> None:
    """Left to itself, Hive creates each table on first use, and on PostgreSQL waits for its own lock for ever."""
    properties = "".join(f"{name}={value}\n" for name, value in {**connection, **MAPPING}.items())
    (folder / "jdo.properties").write_text(properties)
    tool = java.command("org.datanucleus.store.schema.SchemaTool", class_path, folder)
    run([*tool, "-create", "-props", "jdo.properties", "package.jdo"], folder, env=java.environment())


def _jars(version: Version) -> list[Path]:
    if version == "2.3":
        return [BUNDLED_JARS / "*"]
    return [*BUNDLED_JARS.glob("hadoop-client-*.jar"), *JARS_3.fetch()]


def _xml(settings: Mapping[str, str]) -> str:
    properties = (f"<property><name>{k}</name><value>{escape(v)}</value></property>" for k, v in settings.items())
    return f"<configuration>{''.join(properties)}</configuration>"
