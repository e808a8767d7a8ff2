"""Writes to a metastore over Thrift, as Hive's own clients do."""

from pathlib import Path

import thriftpy2
from thriftpy2.rpc import client_context

from catalift.sources.formats import HIVE_FORMATS
from tests.servers.process import HOST

idl = thriftpy2.load(str(Path(__file__).with_name("hive_admin.thrift")), module_name="hive_admin_thrift")
USER, ROLE = 1, 2


def admin(metastore):
    return client_context(idl.Metastore, HOST, metastore.port, socket_timeout=120_000)


def fields(text):
    """From ``name type; name type comment``."""
    return [idl.FieldSchema(*field.split(maxsplit=2)) for field in text.split(";") if field]


def storage(location, columns="id int", classes=HIVE_FORMATS["text"], options=None, buckets=()):
    return idl.StorageDescriptor(
        cols=fields(columns),
        location=location and f"file:{location}",
        inputFormat=classes.input,
        outputFormat=classes.output,
        numBuckets=4 if buckets else -1,
        serdeInfo=idl.SerDeInfo(None, classes.serde, {"serialization.format": "1"} | (options or {})),
        bucketCols=list(buckets),
    )


def table(schema, name, sd, keys="", parameters=None, kind="EXTERNAL_TABLE", **more):
    # Without the second parameter, the server replaces a table's statistics with those of its folder.
    marks = ({"EXTERNAL": "TRUE"} if kind == "EXTERNAL_TABLE" else {}) | {"DO_NOT_UPDATE_STATS": "true"}
    return idl.Table(name, schema, "etl", sd, fields(keys), marks | (parameters or {}), tableType=kind, **more)


def copy_schema(schema, source, target):
    target.create_database(source.get_database(schema))
    for name in source.get_all_tables(schema):
        found = source.get_table(schema, name)
        found.parameters["DO_NOT_UPDATE_STATS"] = "true"
        target.create_table(found)
        if found.partitionKeys and (partitions := source.get_partitions(schema, name, -1)):
            target.add_partitions(partitions)
    for name in source.get_functions(schema, "*"):
        target.create_function(source.get_function(schema, name))
