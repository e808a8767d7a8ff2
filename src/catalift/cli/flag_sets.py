"""Lets commands share a run of flags, which Typer would have each of them spell out."""

import functools
import inspect
from collections.abc import Callable
from typing import Any


def with_flag_sets(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter whose type is a ``NamedTuple`` of flags stands for those flags, and gets their values."""
    own = inspect.signature(command).parameters
    sets = {name: parameter.annotation for name, parameter in own.items() if hasattr(parameter.annotation, "_fields")}
    flags = [
        flag.replace(kind=flag.KEYWORD_ONLY)
        for name in own
        for flag in (inspect.signature(sets[name]).parameters.values() if name in sets else [own[name]])
    ]

    @functools.wraps(command)
    def spelt_out(**values: Any) -> None:
        gathered = {name: kind(*map(values.pop, kind._fields)) for name, kind in sets.items()}
        command(**values, **gathered)

    spelt_out.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    spelt_out.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return spelt_out
