"""Decides what each path means, and what table or volume could take its place."""

from collections.abc import Iterator

from catalift.lint import rules
from catalift.lint.context import Names
from catalift.lint.flow.trace import Visit
from catalift.lint.judge.table_names import with_labels
from catalift.lint.judge.verdicts import Change, Level, Verdict, new_verdict, trace_variable
from catalift.lint.parse import paths
from catalift.lint.parse.sql_references import Reference
from catalift.lint.parse.templates import HOLE
from catalift.model.locations import ancestors, resolve
from catalift.sql.quoting import spark_name
from catalift.sql.splice import Edit


def path_verdicts(visit: Visit, names: Names) -> Iterator[Verdict]:
    statement, text = visit.statement, visit.layout.text
    references = [reference for reference in statement.references if reference.kind.endswith("path")]
    if statement.strings:
        taken = {reference.start for reference in references}
        stray = [
            (start, end)
            for start, end in statement.strings
            if start not in taken and paths.PATH.match(text, start, end)
        ]
        references += [Reference("stray path", "read", start, end) for start, end in stray]
    for reference in references:
        path = text[reference.start : reference.end]
        verdict = new_verdict(visit, reference, visit.places[0], paths.rule_for(path) or "")
        verdict.subject = paths.location(with_labels(visit.layout, reference.start, reference.end))
        verdict.guess = visit.layout.guess(reference.start, reference.end)
        if path.startswith(HOLE):
            verdict.code = rules.UNRESOLVED
            trace_variable(verdict)
        elif verdict.code and (names.table_paths or names.volumes):
            _propose(verdict, path, names)
        yield verdict


def _propose(verdict: Verdict, path: str, names: Names) -> None:
    reference, sink = verdict.reference, verdict.visit.sink
    location = paths.location(path)
    table = names.table_paths.get(location) or names.table_paths.get(resolve(location, names.mounts))
    if table and (reference.wrapper or sink.by_table):
        name = spark_name(*table)
        if reference.wrapper:
            verdict.edits = [Edit(*reference.wrapper, name)]
        elif sink.by_table:
            start, end, call = sink.by_table
            verdict.changes = [Change(sink.span.cell, start, end, f'{call}"{name}")')]
        verdict.target, verdict.level, verdict.why = tuple(table), Level.UNSAFE, "a path becomes a table"
        return
    for folder in (location, *ancestors(location)):
        volume = names.volumes.get(folder) or names.volumes.get(resolve(folder, names.mounts))
        rest = location[len(folder) :]
        # A volume holds files, and cannot hold a table.
        if volume and HOLE not in folder and path.rstrip("/").endswith(rest) and not _is_a_tables(verdict):
            end = reference.start + len(path.rstrip("/")) - len(rest)
            verdict.edits = [Edit(reference.start, end, volume.rstrip("/"))]
            verdict.level, verdict.why = Level.UNSAFE, "a path becomes a volume's"
            return


def _is_a_tables(verdict: Verdict) -> bool:
    own = verdict.visit.statement.references
    return verdict.reference.access == "write" and not verdict.reference.wrapper and own[0].kind in ("table", "schema")
