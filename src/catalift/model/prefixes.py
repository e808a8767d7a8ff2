"""Properties, options and settings whose keys share a prefix."""

from collections.abc import Mapping


def below(prefix: str, pairs: Mapping[str, str]) -> dict[str, str]:
    """Those whose keys start with it, under the rest of their keys."""
    return {key.removeprefix(prefix): value for key, value in pairs.items() if key.startswith(prefix)}
