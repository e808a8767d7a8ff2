"""What some steps find in the variables and leave there, so that it can be done again without them."""

from typing import NamedTuple

from catalift.lint.flow.variables import Variables, capped, is_local
from catalift.lint.parse.templates import Value


class Effect(NamedTuple):
    found: dict[str, object]
    lacking: frozenset[str]
    """The keys that they read or assigned, and that held something or nothing before."""
    names: frozenset[str]
    volatile: frozenset[str]
    """Those of the names that a function assigns."""
    given: dict[str, object]
    """What the caller and the job passed for the widgets and settings among them."""
    now: dict[str, Value]
    ever: dict[str, tuple[Value, ...]]
    """What they added."""


def effect_since(variables: Variables, touched: int, assigned: int, forgets_locals: bool) -> Effect:
    """Of steps that were watched, and did not start within a branch."""
    before = dict(reversed(variables.touched[touched:]))
    found = {key: held for key, held in before.items() if held is not None}
    lacking = frozenset(key for key, held in before.items() if held is None and not (forgets_locals and is_local(key)))
    keys = lacking.union(found)
    ever: dict[str, tuple[Value, ...]] = {}
    for key, value in variables.assigned[assigned:]:
        if key in keys:
            ever[key] = capped((*ever.get(key, ()), value))
    names = frozenset(key.removeprefix(variables.module) for key in keys)
    given = {key[1:]: _given(variables, key[1:]) for key in keys if key[0] in "?$"}
    now = {} if variables.in_function else {key: variables.now[key] for key in ever}
    return Effect(found, lacking, names, names & variables.volatile, given, now, ever)


def _given(variables: Variables, name: str) -> object:
    return variables.arguments.get(name), variables.context.parameters.get(name)


def fits(effect: Effect, variables: Variables) -> bool:
    """Whether the steps would find what they did."""
    seen = variables.seen()
    return (
        effect.found.items() <= seen.items()
        and seen.keys().isdisjoint(effect.lacking)
        and effect.names & variables.volatile == effect.volatile
        and all(_given(variables, name) == given for name, given in effect.given.items())
    )


def repeat(effect: Effect, variables: Variables) -> None:
    if variables.watched:
        variables.touched += *effect.found.items(), *((key, None) for key in effect.lacking)
        variables.assigned += [(key, value) for key, values in effect.ever.items() for value in values]
    ever = variables.ever
    longer = {key: capped(ever[key] + effect.ever[key]) for key in ever.keys() & effect.ever.keys()}
    ever |= effect.ever
    ever |= longer
    variables.now |= effect.now
    variables.imports_use_parameters |= bool(variables.module and effect.given)
