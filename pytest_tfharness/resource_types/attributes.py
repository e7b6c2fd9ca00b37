"""Applies a table's rows to an object's attributes, as a state or a plan holds them. An unknown value is None."""

from __future__ import annotations

import string
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from pytest_tfharness.resource_types.facts import Overwrite, Protection

Attributes = Mapping[str, Any]


def values_at(value: Any, path: str) -> list[Any]:
    """The values at a dotted path, or none if it leads nowhere. Only a step "*" can give more than one."""
    found = [value]
    for step in path.split("."):
        found = [part for each in found for part in _step(each, step)]
    return found


def text_at(attributes: Attributes, path: str) -> str:
    """The values at the path as text. It is empty if there is no value, and false counts as none."""
    return ", ".join(sorted(str(value) for value in values_at(attributes, path) if value))


def is_unknown_at(value: Any, path: str, is_unknown: Callable[[Any], bool]) -> bool:
    """Whether what is at the path, or anything that holds it, is unknown."""
    steps = path.split(".")
    return any(is_unknown(found) for end in range(len(steps)) for found in values_at(value, ".".join(steps[: end + 1])))


def fields_of(form: str) -> list[str]:
    return [name for _, name, _, _ in string.Formatter().parse(form) if name]


def filled(form: str, fields: Mapping[str, str]) -> str:
    parts = string.Formatter().parse(form)
    return "".join(text + (format(fields[name], spec or "") if name else "") for text, name, spec, _ in parts)


def naming_fields(form: str) -> list[str]:
    """The fields that appear in the id. One such as "{node:.0}" adds no text, and only has to be set."""
    return [name for _, name, spec, _ in string.Formatter().parse(form) if name and not spec]


def is_unset(row: Overwrite, found: Attributes) -> bool:
    return bool(row.unset) and all(
        _is_empty(value) or value in defaults
        for path, defaults in row.unset.items()
        for value in values_at(found, path)
    )


def in_force(protections: Iterable[Protection], attributes: Attributes) -> list[Protection]:
    """The protections that hold for this object.

    An attribute that this version of the provider lacks protects nothing. Nor does a guard that was never set.
    """
    return [
        each
        for each in protections
        for value in values_at(attributes, each.attribute)
        if value != each.lifted and not (_is_empty(value) and (each.in_cloud or each.abandons or not each.lifted))
    ]


def without(protections: Iterable[Protection], attributes: Attributes) -> Attributes:
    """A copy of the attributes in which these protections are lifted. Each must be `in_force`."""
    for each in protections:
        attributes = _replaced(attributes, each.attribute.split("."), each.lifted)
    return attributes


def _step(value: Any, step: str) -> list[Any]:
    if isinstance(value, Mapping):
        return [value[step]] if step in value else []
    if not isinstance(value, list):
        return []
    return value if step == "*" else value[int(step) : int(step) + 1] if step.isdigit() else []


def _replaced(value: Any, steps: list[str], new: object) -> Any:
    if not steps:
        return new
    step, *rest = steps
    if isinstance(value, list):
        return [_replaced(item, rest, new) if index == int(step) else item for index, item in enumerate(value)]
    return {**value, step: _replaced(value[step], rest, new)}


def _is_empty(value: Any) -> bool:
    return value in (None, "", [], {})
