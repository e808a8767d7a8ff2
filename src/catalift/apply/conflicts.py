"""What keeps a step from replacing the table or view that it finds under its name."""

from catalift.model.catalog import Held
from catalift.model.errors import CataliftError


def check_replaceable(held: Held, *, is_ours: bool) -> None:
    if not is_ours:
        raise CataliftError(f"{held.name} exists, and catalift did not make it from this", "Run plan again")
    if held.edited:
        raise CataliftError(f"{held.name} is not as catalift wrote it", "Exclude it, or drop that and run again")
