"""What the arguments of `select` mean, for a plan and for a state."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from pytest_tfharness.model.addresses import matches
from pytest_tfharness.model.errors import UsageError, strings, suggest

OneOrMore = str | Iterable[str] | None

_ACTIONS = ("create", "update", "replace", "delete", "read", "forget", "no-op")


def selector(pattern: str, type: OneOrMore) -> Callable[[str, str], bool]:
    """Check the arguments, and return a function that says whether a resource's address and type match them."""
    if not isinstance(pattern, str):
        raise UsageError(f'select() takes one pattern, such as "module.db.*", not {pattern!r}.')
    types = None if type is None else strings(type, "type")
    for name in types or ():
        if "*" in name or "." in name:
            raise UsageError(
                f'type= takes the whole name of a type, such as "random_pet", not "{name}".'
                '\n  Use the pattern for anything else, as in select("*random_*") or select("*data.local_file.*").'
            )
    return lambda address, found: (types is None or found in types) and matches(pattern, address)


def chosen_actions(action: OneOrMore) -> list[str]:
    actions = list(_ACTIONS) if action is None else strings(action, "action")
    if unknown := [name for name in actions if name not in _ACTIONS]:
        raise UsageError(f'there is no action "{unknown[0]}".{suggest(unknown[0], _ACTIONS)}')
    return actions
