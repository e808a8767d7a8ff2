"""Views of the source that read the target, as people leave behind under a name that has moved."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from catalift.model.catalog import Held
from catalift.model.errors import CataliftError
from catalift.model.graphs import reached
from catalift.model.inventory import Inventory
from catalift.model.names import FullName
from catalift.plan.drafts import Draft


def skip_redirects(going: list[Draft], named: Mapping[str, list[FullName]], held: Mapping[FullName, Held]) -> None:
    """In its own migration's place, such a view would read itself. ``named`` has what each reads in the target."""
    planned = {draft.target: draft.parents for draft in going}

    def parents(name: FullName) -> tuple[FullName, ...]:
        return planned.get(name, held[name].parents if name in held else ())

    for draft in going:
        if draft.held and draft.target in reached(named[draft.tagged_key], parents):
            draft.skip(f"now leads to {draft.target}, which stays as it is")
            draft.redirects = True


def read_by_source(inventory: Inventory, catalogs: set[str]) -> Iterator[tuple[FullName, str]]:
    """What the source's views read in those catalogs, each with a view's name."""
    for view in inventory.views:
        if any(catalog in view.text.lower() for catalog in catalogs):
            from catalift.sql.views import analyse

            with suppress(CataliftError):
                yield from ((parent, view.key) for parent in analyse(view).parents if parent.catalog in catalogs)
