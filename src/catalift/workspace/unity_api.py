"""Reading a Unity Catalog over REST, which is the same on Databricks and on the open-source server."""

from collections.abc import Iterator
from typing import Any, Protocol

from catalift.model import locations, types
from catalift.model.catalog import Entry
from catalift.model.errors import CataliftError
from catalift.model.names import FullName
from catalift.model.objects import Column, columns_from_json
from catalift.workspace.client import Workspace, segment

BASE = "/api/2.1/unity-catalog"


class Rest(Protocol):
    """Paths are below ``BASE``."""

    def find(self, *path: str) -> Any:
        """None where there is no such thing."""

    def pages(self, kind: str, **query: str) -> Iterator[Any]: ...


class WorkspaceRest:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def find(self, *path: str, **query: str) -> Any:
        return self._workspace.find("/".join([BASE, *map(segment, path)]), **query)

    def pages(self, kind: str, **query: str) -> Iterator[Any]:
        # Without max_results, Databricks tries to send everything in one answer.
        return self._workspace.pages(f"{BASE}/{kind}", kind.replace("-", "_"), max_results=0, **query)


class UnityApi:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest

    def catalogs(self) -> list[str]:
        """Those that can hold tables of their own: no system, shared or federated ones."""
        kinds = None, "MANAGED_CATALOG"
        return [catalog["name"] for catalog in self._rest.pages("catalogs") if catalog.get("catalog_type") in kinds]

    def schemas(self, catalog: str) -> list[str]:
        names = (schema["name"] for schema in self._rest.pages("schemas", catalog_name=catalog))
        return [name for name in names if name != "information_schema"]

    def has_schema(self, catalog: str, schema: str) -> bool:
        return self._rest.find("schemas", f"{catalog}.{schema}") is not None

    def entries(self, catalog: str, schema: str) -> Iterator[Entry]:
        return map(entry_of, self._rest.pages("tables", catalog_name=catalog, schema_name=schema))

    def get(self, name: FullName) -> Entry | None:
        found = None if any("." in part or "/" in part for part in name) else self._rest.find("tables", str(name))
        return found and entry_of(found)


def entry_of(info: dict[str, Any]) -> Entry:
    listed = sorted(info.get("columns") or (), key=lambda column: column.get("position") or 0)
    partitions = sorted((c["partition_index"], c["name"]) for c in listed if c.get("partition_index") is not None)
    dependencies = (info.get("view_dependencies") or {}).get("dependencies") or ()
    parents = (item["table"]["table_full_name"].split(".") for item in dependencies if item.get("table"))
    location = info.get("storage_location")
    return Entry(
        FullName(info["catalog_name"], info["schema_name"], info["name"]),
        "view" if "VIEW" in (info.get("table_type") or "") else "table",
        _columns(listed),
        info.get("comment") or None,
        info.get("properties") or {},
        (info.get("data_source_format") or "").lower() or None,
        location and locations.from_uri(location, "file://"),
        tuple(name for _, name in partitions),
        info.get("view_definition"),
        tuple(FullName(*parts) for parts in parents if len(parts) == len(FullName._fields)),
        managed=info.get("table_type") == "MANAGED",
    )


def _columns(listed: list[dict[str, Any]]) -> tuple[Column, ...]:
    try:
        return columns_from_json('{"fields":[' + ",".join(column.get("type_json") or "" for column in listed) + "]}")
    except CataliftError:
        # Older servers let other tools register columns with no valid JSON.
        return tuple(Column(c["name"], types.canonical(c.get("type_text") or ""), c.get("comment")) for c in listed)
