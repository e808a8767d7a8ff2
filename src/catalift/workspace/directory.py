"""A workspace's users, service principals and groups, through SCIM."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from catalift.model.access import Principal
from catalift.workspace.client import Workspace, segment
from catalift.workspace.errors import RefusedError

_SCIM = "/api/2.0/preview/scim/v2"
_PAGE = 10_000
# SCIM takes about four reads a second.
_THREADS = 4


def is_admin(workspace: Workspace) -> bool:
    with suppress(RefusedError):
        return any(group.get("display") == "admins" for group in workspace.call("GET", f"{_SCIM}/Me").get("groups", ()))
    return False


def principals(workspace: Workspace) -> Iterator[Principal]:
    """Those that the caller may see. A group's members are known only where every one of them is."""
    users = {user["id"]: user["userName"] for user in _listed(workspace, "Users", "userName")}
    services = {item["id"]: item["applicationId"] for item in _listed(workspace, "ServicePrincipals", "applicationId")}
    groups = _listed(workspace, "Groups", "displayName,meta")
    names = users | services | {group["id"]: group["displayName"] for group in groups}
    yield from (Principal(name, "user") for name in users.values())
    yield from (Principal(name, "service principal") for name in services.values())
    is_shown = is_admin(workspace)

    def with_members(group: Any) -> Principal:
        members = None
        # Asking for members in the listing can time out, and to others than admins a group looks empty.
        with suppress(RefusedError, KeyError):
            if is_shown:
                told = workspace.call("GET", f"{_SCIM}/Groups/{segment(group['id'])}").get("members", ())
                members = tuple(sorted(names[member["value"]] for member in told))
        local = group.get("meta", {}).get("resourceType") == "WorkspaceGroup"
        return Principal(group["displayName"], "group", local, members)

    with ThreadPoolExecutor(_THREADS) as pool:
        yield from pool.map(with_members, groups)


def _listed(workspace: Workspace, kind: str, attributes: str) -> list[Any]:
    found: list[Any] = []
    with suppress(RefusedError):
        while True:
            query = {"attributes": f"id,{attributes}", "startIndex": len(found) + 1, "count": _PAGE}
            page = workspace.call("GET", f"{_SCIM}/{kind}", query=query)
            found += page.get("Resources", ())
            if not page.get("Resources") or len(found) >= page.get("totalResults", float("inf")):
                break
    return found
