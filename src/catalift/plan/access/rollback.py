"""Adds to a rollback the steps that take back what was granted."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from catalift.model.names import FullName
from catalift.model.steps import DropEntry, DropUnmarked, RevokeAccess, Undo
from catalift.plan.access.steps import after_revokes, top_down

_Drop = DropEntry | DropUnmarked


def with_revokes(drops: Sequence[Undo], undos: Sequence[Undo], chosen: Collection[FullName]) -> tuple[Undo, ...]:
    """A catalog or schema keeps its grants while it holds a migrated object that was not ``chosen``."""
    kept = [undo.target for undo in undos if isinstance(undo, _Drop) and undo.target not in chosen]
    in_use = {".".join(name[:depth]) for name in kept for depth in (1, 2, 3)}
    dropped = {drop.id for drop in drops if isinstance(drop, _Drop)}
    revokes = []
    for undo in undos:
        if not isinstance(undo, RevokeAccess) or undo.asset.step in in_use:
            continue
        if undo.asset.step not in dropped:
            revokes.append(undo)
        elif undo.owner:
            # Its grants go with it, but only an owner may drop it.
            revokes.append(replace(undo, grants={}))
    return (*top_down(revokes), *after_revokes(drops, revokes))
