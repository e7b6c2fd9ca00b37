"""Short ways to write the rows of a table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pytest_tfharness.resource_types.table import Overwrite, Protection

Parents = str | tuple[str, ...]
Unset = Mapping[str, tuple[object, ...]]


def found_by(*ids: str, unset: Unset | str = "", **parents: Parents) -> Overwrite:
    """An object that an import finds. A string for `unset` is the one path that is empty until somebody sets it."""
    if isinstance(unset, str):
        unset = {unset: ()} if unset else {}
    return Overwrite(ids, parents=_tuples(parents), unset=unset)


def read_as(*ids: str, unset: Unset | str = "", **parents: Parents) -> Overwrite:
    """An object that only a read of the planned one can show to be absent."""
    return replace(found_by(*ids, unset=unset, **parents), imports=False)


def taken(**parents: Parents) -> Overwrite:
    """An object that counts as somebody else's unless a parent is ours.

    Either it always exists, or the provider has no import that could show it to be absent.
    """
    return Overwrite(parents=_tuples(parents))


def in_state(attribute: str, lifted: object) -> Protection:
    return Protection(attribute, lifted)


def abandoning(attribute: str, lifted: object = False) -> Protection:
    return Protection(attribute, lifted, abandons=True)


def in_cloud(attribute: str, lifted: object = False) -> Protection:
    return Protection(attribute, lifted, in_cloud=True)


def by_type(prefix: str, *groups: tuple[Protection, str]) -> dict[str, tuple[Protection, ...]]:
    """Each group is a protection and the types that have it, without `prefix` and with spaces between them."""
    table: dict[str, tuple[Protection, ...]] = {}
    for protection, names in groups:
        for name in names.split():
            table[prefix + name] = (*table.get(prefix + name, ()), protection)
    return table


def _tuples(parents: Mapping[str, Parents]) -> dict[str, tuple[str, ...]]:
    return {attribute: (named,) if isinstance(named, str) else named for attribute, named in parents.items()}
