"""Users, service principals and groups, and SCIM."""

from tests.databricks.server import Refusal, route
from tests.databricks.unity import ME

_SCIM = "/api/2.0/preview/scim/v2"
_NAME_FIELDS = {"Users": "userName", "ServicePrincipals": "applicationId", "Groups": "displayName"}


class Directory:
    def __init__(self) -> None:
        self.kinds = {ME: "Users"}
        """By name. A principal's id is its place here."""
        self.members: dict[str, list[str]] = {}
        self.local: set[str] = set()
        self.add_group("users", [ME], local=True)
        self.add_group("admins", [ME], local=True)

    def add_group(self, name: str, members=(), *, local: bool = False) -> None:
        """A member that is not known yet becomes a user."""
        self.kinds[name] = "Groups"
        self.members[name] = list(members)
        self.local = self.local | {name} if local else self.local - {name}
        for member in members:
            if member not in self.kinds:
                self.add_user(member)

    def add_user(self, name: str, *, service: bool = False) -> None:
        self.kinds[name] = "ServicePrincipals" if service else "Users"
        self.members["users"].append(name)

    def identities(self, name: str | None) -> set[str]:
        """Itself, and the groups that it is in at any depth."""
        found = {name, "account users"}
        while more := {group for group, members in self.members.items() if found.intersection(members)} - found:
            found |= more
        return found

    def reference(self, name: str) -> dict:
        """Its `display` is not what grants call a user."""
        id, kind = str(list(self.kinds).index(name) + 1), self.kinds[name]
        return {"value": id, "$ref": f"{kind}/{id}", "display": name if kind == "Groups" else f"Person {id}"}

    def resource(self, name: str, *, members: bool = True) -> dict:
        kind, reference = self.kinds[name], self.reference(name)
        groups = [self.reference(group) for group, held in self.members.items() if name in held]
        item = {"id": reference["value"], "displayName": reference["display"], _NAME_FIELDS[kind]: name}
        if kind == "Groups":
            item["meta"] = {"resourceType": "WorkspaceGroup" if name in self.local else "Group"}
            if members and self.members[name]:
                item["members"] = [self.reference(member) for member in self.members[name]]
        return item | {"groups": groups}


@route("GET", f"{_SCIM}/Me")
def me(databricks, request):
    return databricks.directory.resource(ME)


@route("GET", f"{_SCIM}/(Users|ServicePrincipals|Groups)")
def listing(databricks, request, kind):
    """Only an admin is shown members."""
    directory, start = databricks.directory, int(request.query.get("startIndex", 1)) - 1
    names = [name for name, held in directory.kinds.items() if held == kind]
    members = "members" in request.query.get("attributes", "members") and "admins" in directory.identities(ME)
    listed = [directory.resource(name, members=members) for name in names[start : start + databricks.page_size]]
    return {"totalResults": len(names), "startIndex": start + 1} | ({"Resources": listed} if listed else {})


@route("GET", f"{_SCIM}/Groups/{{}}")
def group(databricks, request, id):
    directory = databricks.directory
    if "admins" not in directory.identities(ME):
        raise Refusal("PERMISSION_DENIED", "This API is only accessible by admins.", 403)
    return directory.resource(list(directory.kinds)[int(id) - 1])
