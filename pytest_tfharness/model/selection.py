"""What the arguments of `select` mean, for a plan and for a state, and which of them could never match."""

from __future__ import annotations

import operator
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pytest_tfharness.model.addresses import matches, resource_type, without_keys
from pytest_tfharness.model.errors import UsageError, nearest, strings, suggest

OneOrMore = str | Iterable[str] | None

_ACTIONS = ("create", "update", "replace", "delete", "read", "forget", "no-op")


class Names:
    """What a stack could hold. This one knows nothing, and serves a plan or a state that has no workspace."""

    def blocks(self) -> Collection[str] | None:
        """The addresses, without keys, of the resources and module calls that it declares or has had."""
        return None

    def types_with_prefix(self, prefix: str) -> Mapping[str, Collection[str]]:
        """All the types of each of its providers whose types start with that word, by the provider's address."""
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a plan or a state does not take the workspace along."""
        return Names, ()


NO_NAMES = Names()


def selected(pattern: str, type: OneOrMore, present: Mapping[str, str], names: Names) -> list[str]:
    """The addresses that match. `present` maps each address in the plan or the state to its type."""
    if not isinstance(pattern, str):
        raise UsageError(f'select() takes one pattern, such as "module.db.*", not {pattern!r}.')
    types = None if type is None else _some(type, "type")
    for name in types or ():
        if "*" in name or "." in name:
            raise UsageError(
                f'type= takes the whole name of a type, such as "random_pet", not "{name}".'
                '\n  Use the pattern for anything else, as in select("*random_*") or select("*data.local_file.*").'
            )
        _require_type(name, present, names)
    found = [address for address in present if matches(pattern, address) or matches(pattern, without_keys(address))]
    if not found and pattern != "*":
        _require_possible(pattern, present, names)
    return [address for address in found if types is None or present[address] in types]


def chosen_actions(action: OneOrMore) -> list[str]:
    actions = list(_ACTIONS) if action is None else _some(action, "action")
    if unknown := [name for name in actions if name not in _ACTIONS]:
        raise UsageError(f'there is no action "{unknown[0]}".{suggest(unknown[0], _ACTIONS)}')
    return actions


def _some(given: OneOrMore, argument: str) -> list[str]:
    if not (found := strings(given, argument)) or not all(found):
        raise UsageError(f"{argument}= is empty, so it could select nothing. To select any {argument}, leave it out.")
    return found


def _require_type(name: str, present: Mapping[str, str], names: Names) -> None:
    if name in present.values():
        return
    used = {*present.values(), *map(resource_type, names.blocks() or ())} - {"module"}
    if name in used:
        return
    if offered := names.types_with_prefix(name.partition("_")[0]):
        if name not in (every := {found for types in offered.values() for found in types}):
            hint = suggest(name, used if nearest(name, used, cutoff=0.9) else every)
            raise UsageError(f'{" or ".join(sorted(offered))} has no type "{name}".{hint}')
    # It may be a type of a provider that the stack does not use, which a policy has every right to ask for.
    elif meant := next((other for other in sorted(used) if _is_slip(name, other)), None):
        raise UsageError(f'no provider of the stack has a type "{name}".\n  Did you mean "{meant}"?')


def _is_slip(name: str, meant: str) -> bool:
    """Whether `name` is that type with the provider's part missing or mistyped, or with other case or separators."""
    name = re.sub(r"[\s-]+", "_", name.strip().lower())
    (given, _, given_rest), (prefix, _, rest) = name.partition("_"), meant.partition("_")
    one_letter = len(given) == len(prefix) and sum(map(operator.ne, given, prefix)) == 1
    near = one_letter or sorted(given) == sorted(prefix) or bool(nearest(given, [prefix], cutoff=0.8))
    return name in (rest, prefix + rest) or (given_rest == rest and near)


def _require_possible(pattern: str, present: Mapping[str, str], names: Names) -> None:
    """Check each name that the pattern spells in full. A key is not checked, since instances come and go."""
    bare = without_keys(pattern)
    steps = bare.replace("[*]", "").split(".")
    if (declared := names.blocks()) is not None:
        blocks = {*declared, *map(without_keys, present)}
        resources = {block for block in blocks if resource_type(block) != "module"}
        if "*" not in bare and bare not in resources:
            hint = suggest(bare, resources)
            if bare in blocks or bare in map(resource_type, resources):
                hint = f'\n  Did you mean "{pattern}.*"?'
            raise UsageError(f'select() matches whole addresses, and the stack has no resource "{pattern}".{hint}')
        called = {name for block in blocks for name in re.findall(r"(?:^|\.)module\.([^.]+)", block)}
        for before, step in zip(["", *steps], steps, strict=False):
            if before.lstrip("*") == "module" and "*" not in step and step not in called:
                raise UsageError(f'the stack has no module "{step}", which "{pattern}" names.{suggest(step, called)}')
        own = {block.rpartition(".")[2] for block in resources}
        if "*" not in steps[-1] and steps[-1] not in own:
            raise UsageError(f'the stack has no resource named "{steps[-1]}".{suggest(steps[-1], own)}')
    if len(steps) > 1 and not "".join(steps[-3:-2]).endswith("module"):
        # A star before a type stands for modules, as in "*random_pet.*", or else for the provider, as in "*pet.*".
        kind = steps[-2].removeprefix("*")
        spelt = kind == steps[-2] or names.types_with_prefix(kind.partition("_")[0])
        if spelt and re.fullmatch(r"[\w-]+", kind):
            _require_type(kind, present, names)
