"""What mocks do with the values of `relay/typed_values.py`: digest, rebuild and convert them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import msgspec

from pytest_tfharness.model import values as plain_values
from pytest_tfharness.model.addresses import attribute_path
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.model.values import Steps
from pytest_tfharness.relay.shapes import Shape, of_type
from pytest_tfharness.relay.typed_values import is_dynamic, is_unknown, leaves, parts

UNKNOWN = msgspec.msgpack.Ext(0, b"\0")
_EXPECTED: Mapping[str, tuple[type, ...]] = {
    "string": (str,),
    "number": (int, float, Decimal),
    "bool": (bool,),
    **dict.fromkeys(("list", "set", "tuple"), (list,)),
    **dict.fromkeys(("map", "object"), (dict,)),
}


def digest(*values: Any) -> bytes:
    """Seeds and private data in stored states are made from this, so it must never change."""
    return hashlib.sha256(msgspec.msgpack.encode(values, order="sorted")).digest()[:12]


def count_unknowns(value: Any) -> int:
    return sum(map(is_unknown, leaves(value)))


def correspond(first: Any, second: Any) -> bool:
    """Whether both are collections, with the same names or the same length."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys()
    return isinstance(first, list) and isinstance(second, list) and len(first) == len(second)


def rebuilt(value: Any, change: Callable[[Any, Any], Any]) -> Any:
    """A collection with `change(step, part)` in place of each part. Any other value stays as it is."""
    if isinstance(value, dict):
        return {name: change(name, member) for name, member in value.items()}
    return [change(index, item) for index, item in enumerate(value)] if isinstance(value, list) else value


def at(value: Any, steps: Steps) -> Any:
    """The part at that place: None if there is none, and an unknown if it lies inside one."""
    for step in steps:
        if not is_unknown(value):
            value = dict(parts(value[1] if is_dynamic(value) else value)).get(step)
    return value


def put(value: Any, steps: Steps, part: Any) -> Any:
    """The value with that `part` at a place that it has."""
    if not steps:
        return part
    return rebuilt(value, lambda step, held: put(held, steps[1:], part) if step == steps[0] else held)


def may_become(earlier: Any, later: Any) -> bool:
    """Whether they differ only in what was unknown."""
    if is_unknown(earlier) or earlier == later:
        return True
    if isinstance(earlier, list) and isinstance(later, list):
        # It may be a set, whose order changes as its elements become known.
        return all(any(may_become(old, new) for old in earlier) for new in later)
    return correspond(earlier, later) and all(may_become(part, later[step]) for step, part in parts(earlier))


def holds_computed(shape: Shape) -> bool:
    """Whether the provider may give a value to it, or to any part of it."""
    inner = [shape.element] if shape.element else shape.members.values()
    return shape.computed or any(map(holds_computed, inner))


def reshaped(shape: Shape, value: Any, change: Callable[[Any, Shape, Any], Any]) -> Any:
    """As `rebuilt`, with each part's shape, and through the wrapper of a dynamic value."""
    if is_dynamic(value):
        # A nested block with an attribute of dynamic type is dynamic too, but its schema says more than its type.
        inner = of_type(json.loads(value[0])) if shape.kind == "dynamic" else shape
        return [value[0], reshaped(inner, value[1], change)]
    return rebuilt(value, lambda step, part: change(step, shape.part(step), part))


def without_write_only(shape: Shape, value: Any) -> Any:
    if shape.write_only:
        return None
    return reshaped(shape, value, lambda _, inner, part: without_write_only(inner, part))


def without_blanks(shape: Shape, config: Any) -> Any:
    """Only what is configured, at any depth."""
    if shape.kind == "object" and isinstance(config, dict):
        given = {name: part for name, part in config.items() if part != shape.members[name].blank()}
        return {name: without_blanks(shape.members[name], part) for name, part in given.items()}
    return reshaped(shape, config, lambda _, inner, part: without_blanks(inner, part))


def awaiting_computed(shape: Shape, value: Any) -> Any:
    """The value with an unknown for each attribute that the provider computes and that has no value."""
    if value is None:
        return UNKNOWN if shape.computed else None
    return reshaped(shape, value, lambda _, inner, part: awaiting_computed(inner, part))


def to_plain(shape: Shape, value: Any) -> Any:
    """The value as a test would see it in a plan."""
    if is_unknown(value):
        return plain_values.UNKNOWN
    if is_dynamic(value):
        return to_plain(of_type(json.loads(value[0])), value[1])
    if shape.kind == "number" and isinstance(value, str):
        return plain_values.loads(value)
    return reshaped(shape, value, lambda _, inner, part: to_plain(inner, part))


def from_stored(shape: Shape, value: Any) -> Any:
    """Convert a state file's JSON. An attribute that the schema has gained is blank, and one it lost is dropped."""
    if value is None or (shape.kind != "dynamic" and type(value) not in _EXPECTED[shape.kind]):
        return shape.blank()
    if shape.kind == "dynamic":
        return [json.dumps(value["type"]).encode(), from_stored(of_type(value["type"]), value["value"])]
    if shape.kind == "object":
        return {name: from_stored(m, value.get(name, m.blank())) for name, m in shape.members.items()}
    if shape.kind == "number":
        return _number(value)
    return reshaped(shape, value, lambda _, inner, part: from_stored(inner, part))


def from_plain(shape: Shape, value: Any, missing: Callable[[Shape], Any], at: Steps = ()) -> Any:
    """Convert a test's own data. `missing` gives each member that an object leaves out. Raises UsageError."""
    if value is None:
        return shape.blank()
    if shape.kind == "dynamic":
        kind = _type_of(value)
        return [json.dumps(kind).encode(), from_plain(of_type(kind), value, missing, at)]
    wrong_length = shape.kind == "tuple" and isinstance(value, list) and len(value) != len(shape.members)
    if type(value) not in _EXPECTED[shape.kind] or wrong_length:
        # The message does not quote the value, which may be a secret.
        given = "text" if isinstance(value, str) else f"a value of type {type(value).__name__}"
        raise UsageError(f'"{attribute_path(at)}" takes {_describe(shape)}, not {given}.')
    if shape.kind == "object":
        if strange := sorted(value.keys() - shape.members.keys()):
            hint = suggest(strange[0], shape.members)
            raise UsageError(f'there is no attribute "{attribute_path((*at, strange[0]))}".{hint}')
        return {
            name: from_plain(member, value[name], missing, (*at, name)) if name in value else missing(member)
            for name, member in shape.members.items()
        }
    if shape.kind == "number":
        return _number(value)
    return reshaped(shape, value, lambda step, inner, part: from_plain(inner, part, missing, (*at, step)))


def _describe(shape: Shape) -> str:
    if shape.element:
        return f"a {shape.kind} of {shape.element.kind}s"
    return "an object" if shape.kind == "object" else f"a {shape.kind}"


def _number(value: int | float | Decimal) -> int | float | str:
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return value
    # The engine's 0.1 is exact, and so differs from the nearest float.
    return value if isinstance(value, float) and Decimal(value) == Decimal(repr(value)) else str(value)


def _type_of(value: Any) -> Any:
    if isinstance(value, dict):
        return ["object", {name: _type_of(member) for name, member in value.items()}]
    if isinstance(value, list):
        return ["tuple", [_type_of(item) for item in value]]
    return "bool" if isinstance(value, bool) else "string" if isinstance(value, str | None) else "number"
