"""What the open-source Unity Catalog server must be sent to create a table, view, function or volume."""

from typing import Any

import msgspec

from catalift.model import locations, types
from catalift.model.catalog import Entry
from catalift.model.names import FullName
from catalift.model.objects import Column, Function, Unmarked
from catalift.sql.quoting import spark_name

_TYPE_NAMES = {"tinyint": "BYTE", "smallint": "SHORT", "bigint": "LONG", "varchar": "STRING", "void": "NULL"}


def entry_request(entry: Entry) -> dict[str, Any]:
    partitions = {name: index for index, name in enumerate(entry.partition_columns)}
    columns = [
        _typed(column, position) | {"nullable": column.nullable, "partition_index": partitions.get(column.name)}
        for position, column in enumerate(entry.columns)
    ]
    request = _named(entry.name) | {"columns": columns, "comment": entry.comment, "properties": entry.properties}
    if entry.kind == "view":
        parents = [(kind or "table", name) for kind, name in map(FullName.untagged, entry.parents) if kind != "volume"]
        needs = {"dependencies": [{kind: {f"{kind}_full_name": str(name)}} for kind, name in parents]}
        return request | {"table_type": "VIEW", "view_definition": entry.text, "view_dependencies": needs}
    assert entry.format is not None
    assert entry.location is not None
    storage = {"data_source_format": entry.format.upper(), "storage_location": locations.to_uri(entry.location)}
    return request | {"table_type": "EXTERNAL"} | storage


def unmarked_request(item: Unmarked) -> dict[str, Any]:
    request = _named(item.full_name) | {"comment": item.comment}
    if isinstance(item, Function):
        return {"function_info": request | _routine(item)}
    return request | {"volume_type": "EXTERNAL", "storage_location": locations.to_uri(item.location or "")}


def _routine(function: Function) -> dict[str, Any]:
    routine = function.routine
    assert routine is not None
    given = [
        _typed(Column(parameter.name, parameter.type, parameter.comment), at) | {"parameter_default": parameter.default}
        for at, parameter in enumerate(routine.parameters)
    ]
    returned = [_typed(column, position) for position, column in enumerate(routine.columns)]
    row = ", ".join(f"{spark_name(column.name)} {column.type}" for column in routine.columns)
    return {
        "input_params": {"parameters": given},
        "return_params": {"parameters": returned} if returned else None,
        "data_type": _typed(Column("", routine.returns), 0)["type_name"] if routine.returns else "TABLE_TYPE",
        "full_data_type": routine.returns or f"({row})",
        "routine_body": "SQL",
        "routine_definition": routine.body,
        "is_deterministic": routine.deterministic,
        "specific_name": function.name,
        "parameter_style": "S",
        "sql_data_access": "READS_SQL_DATA",
        "is_null_call": False,
        "security_type": "DEFINER",
    }


def _named(name: FullName) -> dict[str, Any]:
    return {"catalog_name": name.catalog, "schema_name": name.schema, "name": name.name}


def _typed(column: Column, position: int) -> dict[str, Any]:
    kind = types.parse(column.type)
    name = kind.name if isinstance(kind, types.Scalar) else type(kind).__name__
    precision, scale = kind.size if isinstance(kind, types.Scalar) and name == "decimal" else (None, None)
    return {
        "name": column.name,
        "type_text": types.render(kind, comments=False),
        "type_json": msgspec.json.encode(column.to_json()).decode(),
        "type_name": _TYPE_NAMES.get(name, name.upper()),
        "type_precision": precision,
        "type_scale": scale,
        "position": position,
        "comment": column.comment,
    }
