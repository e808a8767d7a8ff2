"""The commands that only read: status and sql."""

from numbers import Number
from typing import Annotated, Literal

import msgspec
from typer import Argument, Exit, Option

from catalift.cli import options as o
from catalift.cli.screen import Screen
from catalift.cli.settings import load
from catalift.cli.summaries.migration import show_status
from catalift.migration import Migration
from catalift.model.text import count

_ROWS_SHOWN = 1000


def status(
    everything: o.All = False,
    source: o.Source = None,
    source_catalog: o.SourceCatalog = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> None:
    """Show where every object stands. It works while apply runs."""
    screen = Screen(as_json)
    found = Migration(source, source_catalog=source_catalog, state=load(state=state).state).status()
    if as_json:
        screen.document(msgspec.structs.asdict(found) | {"counts": found.counts})
    else:
        show_status(screen, found, everything)
    raise Exit(1 if "failed" in found.counts or found.differing else 0)


def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="One SELECT.")],
    on: Annotated[
        Literal["inventory", "target"], Option(help="On the target, write catalog.schema.name.")
    ] = "inventory",
    target: o.Target = None,
    state: o.State = None,
    as_json: o.Json = False,
) -> None:
    """Query the inventory, or the migrated tables and views."""
    screen, rows = Screen(as_json), load(target=target, state=state).migration().sql(query, on)
    if as_json:
        screen.document(rows.as_dicts())
        return
    shown = rows.values[:_ROWS_SHOWN]
    numeric = [i for i in range(len(rows.columns)) if any(isinstance(row[i], Number) for row in shown)]
    cells = (["NULL" if cell is None else cell for cell in row] for row in shown)
    screen.table(cells, header=rows.columns, right=numeric)
    cut = f", of which {_ROWS_SHOWN:,} are shown; --json has them all" if len(rows.values) > len(shown) else ""
    screen.line(f"({count(len(rows.values), 'row')}{cut})")
