"""Adds to a rollback the steps that take back what was granted."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from catalift.model.names import FullName
from catalift.model.steps import DropEntry, DropUnmarked, RevokeAccess, Undo
from catalift.plan.access.steps import revokes_above, top_down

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
    ids, own = {revoke.id for revoke in revokes}, {revoke.asset.step: (revoke.id,) for revoke in revokes}
    later = (replace(d, after=(*d.after, *own.get(d.id, ()), *revokes_above(d.id.split("."), ids))) for d in drops)
    return (*top_down(revokes), *later)
