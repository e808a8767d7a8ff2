"""Which views can go, in which order, and with what text."""

from collections import defaultdict, deque
from collections.abc import Sequence

from catalift.model.catalog import Holdings
from catalift.model.errors import CataliftError
from catalift.model.inventory import Inventory
from catalift.model.names import HIVE_CATALOG, FullName
from catalift.model.objects import Column, Relation, View
from catalift.plan.drafts import Draft
from catalift.sql.views import ViewText, analyse


def plan_views(drafts: list[Draft], inventory: Inventory, holdings: Holdings | None) -> list[Draft]:
    """Settles every view's draft, and returns those that go, each after the views that it reads."""
    functions = {function.key for function in inventory.functions}
    texts: dict[str, ViewText] = {}
    for draft in drafts:
        if isinstance(draft.source, View) and draft.goes and (text := _read(draft, draft.source, functions)):
            texts[draft.key] = text
    parents = _Parents(drafts, inventory, holdings)
    reads = {key: [name for name in map(_key, text.parents) if name in texts] for key, text in texts.items()}
    order = _in_order(reads)
    for key in order:
        parents.settle(parents.drafts[key], texts[key])
    _block_cycles({key: reads[key] for key in reads.keys() - set(order)}, parents.drafts)
    return [parents.drafts[key] for key in order if parents.drafts[key].goes]


def _key(name: FullName) -> str:
    return f"{name.schema}.{name.name}" if name.catalog == HIVE_CATALOG else str(name)


def _read(draft: Draft, view: View, functions: set[str]) -> ViewText | None:
    try:
        text = analyse(view)
    except CataliftError as error:
        draft.block(error.cause, error.fix or _repair(draft))
        return None
    if called := functions.intersection(text.functions):
        draft.block(f"calls the function {min(called)}, which is not migrated", _BY_HAND)
    elif text.paths:
        draft.block(f"reads the files at {text.paths[0]} directly", "Register them as a table, and have it read that")
    elif text.time_travel:
        draft.block("reads an earlier version of a table, which a copy does not have", _BY_HAND)
    return text if draft.goes else None


_BY_HAND = "Create this view yourself, once what it needs is in Unity Catalog"


def _repair(draft: Draft) -> str:
    return f"Drop or repair the view, or pass --exclude {draft.key}"


def _in_order(reads: dict[str, list[str]]) -> list[str]:
    """Parents first. What lies on or behind a cycle is left out."""
    waiting = {key: len(parents) for key, parents in reads.items()}
    readers = defaultdict(list)
    for key, parents in reads.items():
        for parent in parents:
            readers[parent].append(key)
    ready, order = deque(key for key, count in waiting.items() if not count), []
    while ready:
        order.append(ready.popleft())
        for reader in readers[order[-1]]:
            waiting[reader] -= 1
            if not waiting[reader]:
                ready.append(reader)
    return order


def _block_cycles(reads: dict[str, list[str]], drafts: dict[str, Draft]) -> None:
    """Each of these views reads another of them, so following those from any one ends in a cycle."""
    step = {key: min(parent for parent in parents if parent in reads) for key, parents in reads.items()}
    for start in sorted(step):
        path: dict[str, None] = {}
        key = start
        while drafts[key].goes and key not in path:
            path[key] = None
            key = step[key]
        on_cycle = False
        for view in path:
            on_cycle |= view == key
            if on_cycle:
                drafts[view].block(f"reads {step[view]}, which reads it back in a cycle", _repair(drafts[view]))
            else:
                drafts[view].block(f"reads {step[view]}, which is blocked", f"Mend {step[view]} first")


class _Parents:
    """Where each table or view that a view may read will be in the target."""

    def __init__(self, drafts: list[Draft], inventory: Inventory, holdings: Holdings | None) -> None:
        self.drafts = {draft.key: draft for draft in drafts if isinstance(draft.source, Relation)}
        self._selection = inventory.selection
        self._holdings = holdings
        self._migrated: dict[str, list[FullName]] = defaultdict(list)
        for name, held in holdings.entries.items() if holdings else ():
            if held.upgraded_from and (held.origin is None or held.origin.is_from(inventory.source)):
                self._migrated[held.upgraded_from.removeprefix(f"{HIVE_CATALOG}.")].append(name)

    def settle(self, draft: Draft, text: ViewText) -> None:
        try:
            names = {parent: self._target_of(parent, draft) for parent in text.parents}
            sources = {name: self.drafts.get(_key(parent)) for parent, name in names.items()}
            draft.text = text.rewrite(names, lambda name: _columns_of(sources[name]))
        except CataliftError as error:
            return draft.block(error.cause, error.fix or _repair(draft))
        draft.parents = tuple(names.values())
        shown = ", ".join(map(_key, text.parents[:3])) + (" and more" if len(text.parents) > 3 else "")
        return draft.choose("view", f"reads {shown or 'no table'}")

    def _target_of(self, parent: FullName, view: Draft) -> FullName:
        assert view.target is not None
        key, draft = _key(parent), self.drafts.get(_key(parent))
        if parent.catalog != HIVE_CATALOG:
            if self._holdings is None or parent in self._holdings.entries:
                return parent
            raise CataliftError(f"reads {parent}, which is not in the target")
        if draft and draft.target and (draft.goes or draft.held or draft.strategy == "skip"):
            return draft.target
        if draft is None and self._selection.has(parent.schema, parent.name):
            raise CataliftError(f"reads {key}, which is not in the metastore")
        # A table that this run leaves out may have gone in an earlier one.
        earlier = self._migrated.get(key, [])
        if len(nearest := [name for name in earlier if name.catalog == view.target.catalog] or earlier) == 1:
            return nearest[0]
        if draft and draft.strategy == "blocked":
            raise CataliftError(f"reads {key}, which is blocked", f"Mend {key} first")
        why = draft.reason if draft else "is left out by --include or --exclude"
        raise CataliftError(f"reads {key}, which {why}", f"Migrate {key} with it, or before it")


def _columns_of(draft: Draft | None) -> Sequence[Column]:
    if draft is None or not isinstance(draft.source, Relation):
        raise CataliftError("needs the columns of a table that was not assessed", "Assess its tables with it")
    return draft.source.columns
