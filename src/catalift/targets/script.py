"""A plan as Databricks SQL."""

from collections.abc import Iterator, Mapping

from catalift.model import locations, text, types
from catalift.model.catalog import DATABRICKS, UPGRADED_FROM, carried
from catalift.model.names import HIVE_CATALOG
from catalift.model.objects import Column, Relation, Table, View
from catalift.model.plans import Plan
from catalift.model.steps import (
    CopyTable,
    CreateCatalog,
    CreateSchema,
    CreateView,
    DropCatalog,
    DropEntry,
    DropSchema,
    ObjectStep,
    PointTable,
    Step,
)
from catalift.sql.quoting import spark_name, spark_string
from catalift.storage.delta_metadata import MAPPING_MODE, needs_mapping


def script(plan: Plan) -> Iterator[str]:
    """The script, a paragraph at a time."""
    yield _remark(f"From {plan.source}, as of snapshot {plan.snapshot}. Run the statements in order.")
    yield _remark("SYNC reports a refusal as a row, not as an error: check that each status_code is SUCCESS.")
    for step in plan.steps:
        yield "\n" + (_remark(f"{step.source.key} {step.reason}") if isinstance(step, ObjectStep) else "")
        yield "".join(f"{statement};\n" for statement in statements(step))
    if plan.blocked:
        yield "\n" + _remark("Blocked, and so not in this script:")
        yield from (_remark(f"  {item.name} {item.reason}") for item in plan.blocked)


def _remark(words: str) -> str:
    # A backslash at the end of a comment would carry it on to the next line.
    return f"-- {text.one_line(words).rstrip(chr(92))}\n"


def statements(step: Step) -> list[str]:
    match step:
        case CreateCatalog():
            return [f"CREATE CATALOG IF NOT EXISTS {spark_name(step.id)}"]
        case CreateSchema():
            head = f"CREATE SCHEMA IF NOT EXISTS {spark_name(step.catalog, step.schema)}"
            return [_clauses(head, _comment(step.comment), _pairs("WITH DBPROPERTIES", step.properties))]
        case PointTable():
            return [_point(step)]
        case CopyTable(strategy="clone"):
            return _clone(step)
        case CopyTable():
            return [*_folder_view(step.source), _convert(step)]
        case CreateView():
            return [_view(step)]
        case DropEntry():
            return [f"DROP {'VIEW' if step.is_view else 'TABLE'} IF EXISTS {spark_name(*step.target)}"]
        case DropSchema():
            return [f"DROP SCHEMA IF EXISTS {spark_name(step.catalog, step.schema)} RESTRICT"]
        case DropCatalog():
            return [f"DROP CATALOG IF EXISTS {spark_name(step.id)} RESTRICT"]


def _point(step: PointTable) -> str:
    table = step.source
    if table.unregistered and table.format == "delta":
        # Its columns and properties are in its log, and Delta refuses any that differ.
        head = f"CREATE TABLE {'IF NOT EXISTS ' * step.replaces}{spark_name(*step.target)}"
        return _clauses(head, "USING DELTA", f"LOCATION {spark_string(table.location or '')}")
    if table.serde is None and not table.unregistered:
        return f"SYNC TABLE {spark_name(*step.target)} FROM {_source(table)}"
    # SYNC refuses Hive SerDe tables, but their files are plain ones of that format.
    return _clauses(
        f"CREATE TABLE {'IF NOT EXISTS ' * step.replaces}{spark_name(*step.target)} {_columns(table)}",
        f"USING {table.format.upper()}",
        _pairs("OPTIONS", table.options if table.unregistered else {}),
        _partitioning(table),
        f"LOCATION {spark_string(table.location or '')}",
        _comment(table.comment),
        _properties(table, carried(table.properties)),
    )


def _clone(step: CopyTable) -> list[str]:
    table = step.source
    clone = _clauses(
        f"{_create(step, 'TABLE')} DEEP CLONE {_source(table)}", _properties(table, step.properties), _location(step)
    )
    # A clone does not take the table's comment.
    comment = f"COMMENT ON TABLE {spark_name(*step.target)} IS {spark_string(table.comment or '')}"
    return [clone, comment] if table.comment else [clone]


def _convert(step: CopyTable) -> str:
    table = step.source
    mapping = {MAPPING_MODE: "name"} if needs_mapping(table.columns) else {}
    return _clauses(
        _create(step, "TABLE"),
        "USING DELTA",
        _partitioning(table),
        _location(step),
        _comment(table.comment),
        _properties(table, carried(table.properties) | mapping | step.properties),
        f"AS SELECT * FROM {_source(table)}",
    )


def _view(step: CreateView) -> str:
    view = step.source
    columns = ", ".join(spark_name(column.name) + _note(column) for column in view.columns)
    # The semicolon goes on a line of its own, in case the text ends in a comment.
    query = f"AS {step.text.rstrip().rstrip(';')}\n"
    head = f"{_create(step, 'VIEW')} ({columns})"
    return _clauses(head, _comment(view.comment), _properties(view, carried(view.properties)), query)


def _create(step: ObjectStep, what: str) -> str:
    return f"CREATE {'OR REPLACE ' * step.replaces}{what} {spark_name(*step.target)}"


def _columns(table: Table) -> str:
    columns = ",\n".join(f"  {spark_name(c.name)} {types.render(types.parse(c.type))}{_note(c)}" for c in table.columns)
    return f"(\n{columns}\n)"


def _folder_view(table: Table) -> list[str]:
    """Files that no metastore knows are read through a view, which gives Spark their columns and options."""
    if not table.unregistered:
        return []
    head = f"CREATE OR REPLACE TEMPORARY VIEW {_source(table)} {_columns(table)}"
    options = table.options | {"path": table.location or ""}
    return [_clauses(head, f"USING {table.format.upper()}", _pairs("OPTIONS", options))]


def _source(relation: Relation) -> str:
    if isinstance(relation, Table) and relation.unregistered:
        is_delta = relation.format == "delta"
        return f"delta.{spark_name(relation.location or '')}" if is_delta else spark_name("catalift_folder")
    return spark_name(HIVE_CATALOG, relation.schema, relation.name)


def _clauses(*clauses: str) -> str:
    return "\n".join(filter(None, clauses))


def _comment(comment: str | None) -> str:
    return f"COMMENT {spark_string(comment)}" if comment else ""


def _note(column: Column) -> str:
    return f" {_comment(column.comment)}".rstrip()


def _partitioning(table: Table) -> str:
    return f"PARTITIONED BY ({', '.join(map(spark_name, table.partition_columns))})" if table.partition_columns else ""


def _location(step: CopyTable) -> str:
    """A copy that was planned into storage which Databricks cannot reach is a managed table there."""
    reachable = step.location is not None and locations.scheme_of(step.location) in DATABRICKS.governs
    return f"LOCATION {spark_string(step.location or '')}" if reachable else ""


def _properties(relation: Table | View, properties: Mapping[str, str]) -> str:
    return _pairs("TBLPROPERTIES", {**properties, UPGRADED_FROM: f"{HIVE_CATALOG}.{relation.key}"})


def _pairs(keyword: str, pairs: Mapping[str, str]) -> str:
    listed = ", ".join(f"{spark_string(key)} = {spark_string(value)}" for key, value in sorted(pairs.items()))
    return f"{keyword} ({listed})" if pairs else ""
