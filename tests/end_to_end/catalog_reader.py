"""Spark as a client of Unity Catalog that is told only what the catalog holds."""

import json
import re
from urllib.parse import unquote

from pyspark.sql.types import StructType


def run_script(spark, path, **values):
    for statement in path.read_text().split("\n", 1)[1].split("\n\n"):
        spark.sql(re.sub(r"\{(\w+)\}", lambda match: str(values[match[1]]), statement))


def read(spark, unity, name):
    info = unity.request("GET", f"tables/{name}")
    schema = StructType.fromJson({"fields": [json.loads(column["type_json"]) for column in info["columns"]]})
    if info["table_type"] == "VIEW":
        text = info["view_definition"]
        for dependency in info["view_dependencies"]["dependencies"]:
            parent = dependency["table"]["table_full_name"]
            read(spark, unity, parent).createOrReplaceTempView(parent.replace(".", "_"))
            text = text.replace(parent, parent.replace(".", "_"))
        return spark.sql(text).toDF(*schema.names)
    location = unquote(info["storage_location"])
    if info["data_source_format"] != "DELTA":
        options = {k.removeprefix("option."): v for k, v in info["properties"].items() if k.startswith("option.")}
        return spark.read.format(info["data_source_format"]).options(**options).schema(schema).load(location)
    frame = spark.read.format("delta").load(location)
    assert frame.schema.simpleString() == schema.simpleString()
    return frame
