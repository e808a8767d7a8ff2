"""Glue's tables as a Hive metastore would store them."""

from collections.abc import Mapping
from typing import Any

from catalift.model.objects import Column
from catalift.sources.columns import hive_column
from catalift.sources.formats import HIVE_FORMATS
from catalift.sources.parameters import PARTITION_PROVIDER, PROVIDER, is_true
from catalift.sources.stored import StoredPartition, StoredTable

# A crawler rewrites these on each run, which would make every table stale.
_CRAWLERS_OWN = {
    "CRAWL_RUN_ID",
    "CrawlerSchemaDeserializerVersion",
    "CrawlerSchemaSerializerVersion",
    "UPDATED_BY_CRAWLER",
    "averageRecordSize",
    "objectCount",
    "recordCount",
    "sizeKey",
}
_SERDE_CLASSIFICATIONS = ("parquet", "orc", "avro", "json")


def stored_table(schema: str, name: str, table: Mapping[str, Any]) -> StoredTable:
    storage = table.get("StorageDescriptor") or {}
    parameters = {key: value for key, value in (table.get("Parameters") or {}).items() if key not in _CRAWLERS_OWN}
    if description := table.get("Description"):
        parameters.setdefault("comment", description)
    stored = StoredTable(
        schema,
        name,
        type="MATERIALIZED_VIEW" if table.get("IsMaterializedView") else table.get("TableType"),
        owner=table.get("Owner"),
        created=int(created.timestamp()) if (created := table.get("CreateTime")) else None,
        expanded_text=table.get("ViewExpandedText"),
        original_text=table.get("ViewOriginalText"),
        location=storage.get("Location"),
        serde=(storage.get("SerdeInfo") or {}).get("SerializationLibrary"),
        input_format=storage.get("InputFormat"),
        parameters=parameters,
        serde_parameters=(storage.get("SerdeInfo") or {}).get("Parameters") or {},
        columns=_columns(storage.get("Columns")),
        partition_keys=_columns(table.get("PartitionKeys")),
        bucket_columns=(storage.get("BucketColumns") or ()) if storage.get("NumberOfBuckets", 0) > 0 else (),
        problem=_problem(table, storage, parameters),
    )
    if forms := (table.get("ViewDefinition") or {}).get("Representations"):
        _choose_dialect(stored, forms)
    elif PROVIDER not in parameters:
        _classify(stored, (storage.get("Parameters") or {}) | parameters)
    return stored


def stored_partition(table: StoredTable, partition: Mapping[str, Any]) -> StoredPartition:
    storage = partition.get("StorageDescriptor") or {}
    serde, input_format = (storage.get("SerdeInfo") or {}).get("SerializationLibrary"), storage.get("InputFormat")
    if not serde:
        classes = HIVE_FORMATS.get(_classification((storage.get("Parameters") or {}) | partition.get("Parameters", {})))
        serde, input_format = (classes.serde, classes.input) if classes else (table.serde, table.input_format)
    values, parameters = partition.get("Values") or (), partition.get("Parameters") or {}
    layout = (storage.get("SerdeInfo") or {}).get("Parameters") or {}, _columns(storage.get("Columns"))
    return StoredPartition(values, storage.get("Location"), serde, input_format, parameters, *layout)


def _columns(fields: list[Any] | None) -> tuple[Column, ...]:
    return tuple([hive_column(field["Name"], field.get("Type"), field.get("Comment")) for field in fields or ()])


def _problem(table: Mapping[str, Any], storage: Mapping[str, Any], parameters: Mapping[str, str]) -> str | None:
    if table.get("FederatedTable"):
        return "it is a federated table, which another catalog holds"
    if table.get("TableType") == "GOVERNED":
        return "it is a Lake Formation governed table, whose files also hold deleted rows"
    if is_true(parameters, "projection.enabled") and table.get("PartitionKeys"):
        return "Athena projects its partitions, so Glue does not list them. Add them to Glue and turn projection off"
    if storage.get("SchemaReference") and not storage.get("Columns"):
        return "its columns are in the Glue Schema Registry, which catalift does not read"
    return None


def _choose_dialect(view: StoredTable, forms: list[Any]) -> None:
    """A Data Catalog view has a text for each engine."""
    texts = {form.get("Dialect"): form.get("ViewExpandedText") or form.get("ViewOriginalText") for form in forms}
    view.type = "MATERIALIZED_VIEW" if view.type == "MATERIALIZED_VIEW" else "VIRTUAL_VIEW"
    view.expanded_text = texts.get("SPARK") or next(iter(texts.values()))
    if "SPARK" not in texts:
        view.problem = f"it is written for {' and '.join(sorted(str(name).title() for name in texts))}, not for Spark"


def _classification(parameters: Mapping[str, str]) -> str:
    name = parameters.get("classification", "").lower()
    return "parquet" if name == "glueparquet" else name


def _classify(table: StoredTable, parameters: Mapping[str, str]) -> None:
    """Crawlers and Glue jobs may name a format and no SerDe. Those tables are read as Glue's own jobs read them."""
    name = _classification(parameters)
    # A Delta table that is read through a manifest has its own input format, and is left to that.
    is_delta = "delta" in (name, parameters.get("table_type", "").lower()) and "Symlink" not in (
        table.input_format or ""
    )
    if is_delta:
        table.parameters = {**table.parameters, PROVIDER: "delta"}
    elif table.serde or name in ("", "unknown"):
        return
    elif name in _SERDE_CLASSIFICATIONS:
        table.serde, table.input_format = HIVE_FORMATS[name].serde, HIVE_FORMATS[name].input
    else:
        table.parameters = {**table.parameters, PROVIDER: name, PARTITION_PROVIDER: "catalog"}
        if name == "csv":
            _as_csv(table, parameters)


def _as_csv(table: StoredTable, parameters: Mapping[str, str]) -> None:
    skipped = parameters.get("skip.header.line.count", "0")
    header = str(skipped == "1").lower()
    table.serde_parameters = {"sep": parameters.get("delimiter", ","), "header": header, "escape": '"'}
    if skipped not in ("0", "1"):
        table.problem = f"its files start with {skipped} lines to skip, and Spark skips one at most"
