"""The open-source Unity Catalog server as a target."""

import re
from typing import Any

import msgspec

from catalift.model import locations, types
from catalift.model.catalog import Entry, Rules
from catalift.model.errors import CataliftError
from catalift.model.names import FullName
from catalift.model.objects import Column
from catalift.storage import files
from catalift.targets.unity_access import UnityAccess
from catalift.targets.unity_client import RefusedError, UnityClient
from catalift.workspace.unity_api import UnityApi, entry_of

_TYPE_NAMES = {"tinyint": "BYTE", "smallint": "SHORT", "bigint": "LONG", "varchar": "STRING", "void": "NULL"}


class UnityCatalog(UnityApi, UnityAccess):
    rules = Rules(
        name=re.compile(r"[a-zA-Z0-9_@-]{1,255}"),
        naming="up to 255 ASCII letters, digits, and _ @ -",
        governs=frozenset({"file", "s3", "abfs", "abfss", "gs"}),
        reads=files.SCHEMES,
        longest_comment=65_535,
    )
    storage: str | None = None

    def __init__(self, address: str, token: str | None) -> None:
        self._client = UnityClient(address, token)
        super().__init__(self._client)
        self.address = self._client.address

    def create_catalog(self, catalog: str) -> None:
        self._create_container("catalogs", {"name": catalog})

    def create_schema(self, catalog: str, schema: str, comment: str | None, properties: dict[str, str]) -> None:
        body = {"name": schema, "catalog_name": catalog, "comment": comment, "properties": properties}
        self._create_container("schemas", body)

    def _create_container(self, kind: str, body: object) -> None:
        try:
            self._client.call("POST", kind, body=body)
        except RefusedError as error:
            if not error.code.endswith("ALREADY_EXISTS"):
                raise

    def create(self, entry: Entry) -> None:
        try:
            self._client.call("POST", "tables", body=_request(entry))
        except RefusedError as error:
            # With authorization on, the server calls a duplicate "Access denied".
            if self.get(entry.name):
                raise CataliftError(f"{entry.name} already exists") from error
            raise

    def replace(self, entry: Entry) -> None:
        """The server cannot alter a table, so it is dropped and made again. That leaves its files alone."""
        name = str(entry.name)
        old = self._client.call("GET", "tables", name)
        grants = self._client.call("GET", "permissions", "table", name).get("privilege_assignments") or ()
        self.delete(entry.name)
        try:
            self.create(entry)
        except CataliftError:
            self.create(entry_of(old))
            self._restore_access(name, grants, old.get("owner"))
            raise
        self._restore_access(name, grants, old.get("owner"))

    def _restore_access(self, name: str, grants: Any, owner: str | None) -> None:
        if changes := [{"principal": g["principal"], "add": g["privileges"], "remove": []} for g in grants]:
            self._client.call("PATCH", "permissions", "table", name, body={"changes": changes})
        if owner and owner != self._client.call("GET", "tables", name).get("owner"):
            self._client.call("PATCH", "tables", name, body={"owner": owner})

    def delete(self, name: FullName) -> None:
        self._client.call("DELETE", "tables", str(name))

    def delete_if_empty(self, catalog: str, schema: str | None = None) -> bool:
        try:
            self._client.call("DELETE", *(("schemas", f"{catalog}.{schema}") if schema else ("catalogs", catalog)))
        except RefusedError as error:
            if error.code != "FAILED_PRECONDITION":
                raise
            return False
        return True

    def cancel(self) -> None:
        pass

    def close(self) -> None:
        self._client.close()


def _request(entry: Entry) -> dict[str, Any]:
    request = {
        "catalog_name": entry.name.catalog,
        "schema_name": entry.name.schema,
        "name": entry.name.name,
        "columns": [_column(column, position, entry) for position, column in enumerate(entry.columns)],
        "comment": entry.comment,
        "properties": entry.properties,
    }
    if entry.kind == "view":
        parents = {"dependencies": [{"table": {"table_full_name": str(parent)}} for parent in entry.parents]}
        return request | {"table_type": "VIEW", "view_definition": entry.text, "view_dependencies": parents}
    assert entry.format is not None
    assert entry.location is not None
    storage = {"data_source_format": entry.format.upper(), "storage_location": locations.to_uri(entry.location)}
    return request | {"table_type": "EXTERNAL"} | storage


def _column(column: Column, position: int, entry: Entry) -> dict[str, Any]:
    kind = types.parse(column.type)
    name = kind.name if isinstance(kind, types.Scalar) else type(kind).__name__
    precision, scale = kind.size if isinstance(kind, types.Scalar) and name == "decimal" else (None, None)
    partitioned = column.name in entry.partition_columns
    return {
        "name": column.name,
        "type_text": types.render(kind, comments=False),
        "type_json": msgspec.json.encode(column.to_json()).decode(),
        "type_name": _TYPE_NAMES.get(name, name.upper()),
        "type_precision": precision,
        "type_scale": scale,
        "position": position,
        "comment": column.comment,
        "nullable": column.nullable,
        "partition_index": entry.partition_columns.index(column.name) if partitioned else None,
    }
