"""Clusters, and the one command that they run here: listing mounts."""

import json

from tests.databricks.server import Refusal, route

CLUSTER = "0101-000000-abcdefgh"


class Clusters:
    def __init__(self) -> None:
        self.states = {CLUSTER: "TERMINATED"}
        self.contexts: set[str] = set()
        """Those that are open."""
        self.refuses_mounts = False


@route("GET", "/api/2.1/clusters/get")
def cluster(databricks, request):
    """A cluster that is starting is seen so once."""
    id, states = request.query["cluster_id"], databricks.clusters.states
    if id not in states:
        raise Refusal("INVALID_PARAMETER_VALUE", f"Cluster {id} does not exist")
    state = states[id]
    states[id] = "RUNNING" if state == "PENDING" else state
    return {"cluster_id": id, "state": state}


@route("POST", "/api/2.1/clusters/start")
def start(databricks, request):
    databricks.clusters.states[request.body["cluster_id"]] = "PENDING"
    return {}


@route("POST", "/api/1.2/contexts/create")
def create_context(databricks, request):
    if databricks.clusters.states[request.body["clusterId"]] != "RUNNING":
        raise Refusal("INVALID_STATE", "The cluster is not running.")
    databricks.clusters.contexts.add(id := str(len(databricks.requests)))
    return {"id": id}


@route("GET", "/api/1.2/contexts/status")
def context_status(databricks, request):
    return {"id": request.query["contextId"], "status": "Running"}


@route("POST", "/api/1.2/contexts/destroy")
def destroy_context(databricks, request):
    databricks.clusters.contexts.remove(request.body["contextId"])
    return {}


@route("POST", "/api/1.2/commands/execute")
def execute(databricks, request):
    assert "dbutils.fs.mounts()" in request.body["command"], "the stand-in runs no other command"
    return {"id": "mounts"}


@route("GET", "/api/1.2/commands/status")
def command_status(databricks, request):
    built_in = {"/": "DatabricksRoot", "/databricks-datasets": "databricks-datasets", "/Volumes": "UnityCatalogVolumes"}
    mounts = [[point, source, ""] for point, source in (built_in | databricks.storage.mounts).items()]
    results = {"resultType": "text", "data": json.dumps(mounts)}
    if databricks.clusters.refuses_mounts:
        results = {"resultType": "error", "summary": "Py4JSecurityException: Method mounts() is not whitelisted"}
    return {"status": "Finished", "results": results}
