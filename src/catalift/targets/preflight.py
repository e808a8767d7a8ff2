"""Everything that a plan needs of Databricks and lacks, found at once and before anything is changed."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from catalift.model import locations, text
from catalift.model.errors import CataliftError, FatalError
from catalift.model.plans import Obstacle, Plan
from catalift.model.steps import (
    CreateCatalog,
    CreateLocation,
    CreateSchema,
    CreateVolume,
    ObjectStep,
    PointTable,
    UnmarkedStep,
    step_location,
)
from catalift.sql.quoting import spark_name
from catalift.targets import statements
from catalift.targets.databricks import Databricks
from catalift.targets.syncing import check_synced
from catalift.workspace.directory import SCIM

_THREADS = 8
_IDENTITIES: dict[str, dict[str, dict[str, str]]] = {
    "s3": {"aws_iam_role": {"role_arn": "ROLE_ARN"}},
    "abfss": {"azure_managed_identity": {"access_connector_id": "ACCESS_CONNECTOR_ID"}},
    "gs": {"databricks_gcp_service_account": {}},
}
_Securable = tuple[str, str]


def obstacles(target: Databricks, plan: Plan) -> list[Obstacle]:
    assignment = target.rest.find("current-metastore-assignment")
    if not (assignment and assignment.get("metastore_id")):
        return [Obstacle(f"{target.workspace.host} has no metastore", "Ask an account admin to assign one")]
    needs = _privileges_needed(plan, assignment["metastore_id"])
    found = [
        *_homeless_catalogs(target, plan),
        *_uncovered(target, plan, needs),
        *_missing_credentials(target, plan, needs),
    ]
    me = target.workspace.call("GET", f"{SCIM}/Me")
    with ThreadPoolExecutor(_THREADS) as pool:
        return found + [o for o in pool.map(lambda on: _lacking(target, me, on, needs[on]), sorted(needs)) if o]


def _privileges_needed(plan: Plan, metastore: str) -> dict[_Securable, set[str]]:
    """Whoever makes a catalog or schema owns it, so only those that exist already are asked about."""
    needs: dict[_Securable, set[str]] = defaultdict(set)
    made = {step.id for step in plan.steps if isinstance(step, CreateCatalog | CreateSchema)}
    for step in plan.steps:
        if isinstance(step, CreateCatalog):
            needs["metastore", metastore].add("CREATE CATALOG")
        elif isinstance(step, CreateLocation):
            needs["metastore", metastore].add("CREATE EXTERNAL LOCATION")
        elif isinstance(step, CreateSchema) and step.catalog not in made:
            needs["catalog", step.catalog] |= {"USE CATALOG", "CREATE SCHEMA"}
        elif isinstance(step, ObjectStep) and (schema := ".".join(step.target[:2])) not in made:
            needs["catalog", step.target.catalog].add("USE CATALOG")
            needs["schema", schema] |= {"USE SCHEMA", "CREATE TABLE"}
        elif isinstance(step, UnmarkedStep) and (schema := ".".join(step.made.full_name[:2])) not in made:
            needs["catalog", step.made.catalog].add("USE CATALOG")
            needs["schema", schema] |= {"USE SCHEMA", f"CREATE {step.made.kind.upper()}"}
    return needs


def _homeless_catalogs(target: Databricks, plan: Plan) -> Iterator[Obstacle]:
    """A new metastore has no storage of its own, and then refuses a catalog that names none."""
    catalogs = [step.id for step in plan.steps if isinstance(step, CreateCatalog)]
    if catalogs and not (target.rest.find("metastore_summary") or {}).get("storage_root"):
        for catalog in catalogs:
            yield Obstacle(
                f"The metastore has no storage for a new catalog, such as {catalog}",
                f"Create it in Catalog Explorer, or with CREATE CATALOG {spark_name(catalog)} MANAGED LOCATION 'URL'",
            )


def _uncovered(target: Databricks, plan: Plan, needs: dict[_Securable, set[str]]) -> Iterator[Obstacle]:
    """An external table needs an external location above it."""
    places = [place for step in plan.steps if (place := step_location(step))]
    volumes = {step.made.location for step in plan.steps if isinstance(step, CreateVolume)}
    if not places:
        return
    known: dict[str, str | None] = {step.url: None for step in plan.steps if isinstance(step, CreateLocation)}
    known |= target.external_locations()
    outside: dict[str, int] = defaultdict(int)
    for place in places:
        above = locations.enclosing(place, known)
        if above is None:
            outside[place.rpartition("/")[0]] += 1
        elif name := known[above]:
            needs["external_location", name].add(f"CREATE EXTERNAL {'VOLUME' if place in volumes else 'TABLE'}")
    for folder, tables in outside.items():
        yield Obstacle(
            f"No external location covers {folder}, which holds {text.count(tables, 'table')}",
            "Plan with --credential NAME to create it, or see plan --locations sql",
        )


def _missing_credentials(target: Databricks, plan: Plan, needs: dict[_Securable, set[str]]) -> Iterator[Obstacle]:
    for name, url in {step.credential: step.url for step in plan.steps if isinstance(step, CreateLocation)}.items():
        if target.rest.find("storage-credentials", name):
            needs["storage_credential", name].add("CREATE EXTERNAL LOCATION")
            continue
        request = json.dumps({"name": name, **_IDENTITIES.get(locations.scheme_of(url), {})})
        command = shlex.join(["databricks", "storage-credentials", "create", "--json", request])
        yield Obstacle(f"There is no storage credential {name}", f"Create it: {command}")


def _lacking(target: Databricks, me: Any, securable: _Securable, wanted: set[str]) -> Obstacle | None:
    kind, name = securable
    user = me["userName"]
    selves = {user.lower(), "account users", *(group.get("display", "").lower() for group in me.get("groups") or ())}
    try:
        info = target.rest.find(
            *(("metastore_summary",) if kind == "metastore" else (f"{kind}s".replace("_", "-"), name))
        )
        if info and (info.get("owner") or "").lower() in selves:
            return None
        answer = target.rest.find("effective-permissions", kind, name, principal=user) or {}
    except FatalError:
        raise
    except CataliftError:
        answer = {}
    assignments = answer.get("privilege_assignments") or ()
    held = {p["privilege"].replace("_", " ") for given in assignments for p in given.get("privileges") or ()}
    if "ALL PRIVILEGES" in held or wanted <= held:
        return None
    missing = ", ".join(sorted(wanted - held))
    on = kind.replace("_", " ").upper() + ("" if kind == "metastore" else f" {spark_name(*name.split('.'))}")
    return Obstacle(f"{user} lacks {missing} on {on}", f"GRANT {missing} ON {on} TO {spark_name(user)}")


def dry_runs(target: Databricks, plan: Plan) -> list[Obstacle]:
    """What SYNC would refuse. It can be asked only about a schema that exists."""
    made = {step.id for step in plan.steps}
    steps = [s for s in plan.steps if isinstance(s, PointTable) and statements.is_sync(s)]

    def attempt(step: PointTable) -> Obstacle | None:
        try:
            check_synced(target.session.run(f"{statements.sync(step)} DRY RUN"), "DRY_RUN_SUCCESS")
        except FatalError:
            raise
        except CataliftError as error:
            return Obstacle(f"{step.source.key}: {error.cause}", error.fix)
        return None

    with ThreadPoolExecutor(_THREADS) as pool:
        return [o for o in pool.map(attempt, [s for s in steps if ".".join(s.target[:2]) not in made]) if o]
