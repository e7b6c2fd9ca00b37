"""A schema as one tree, whether its parts are blocks, nested attributes or attributes' types."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pytest_tfharness.relay.messages import TYPES
from pytest_tfharness.relay.typed_values import is_dynamic, leaves, parts

# The other two modes, single and group, hold one object.
NESTINGS = {2: "list", 3: "set", 4: "map"}


@dataclass(frozen=True)
class Shape:
    """`kind` is the name of a type, such as "string", "set" or "object". A tuple's members are named "0", "1"..."""

    kind: str
    element: Shape | None = None
    members: Mapping[str, Shape] = field(default_factory=dict)
    # Whether the provider may give it a value, and whether the configuration may.
    computed: bool = False
    settable: bool = False
    required: bool = False
    write_only: bool = False
    sensitive: bool = False
    block: bool = False
    at_most_one: bool = False

    def part(self, step: str | int) -> Shape:
        """The shape of one of its elements or members."""
        return self.element or self.members[str(step)]

    def blank(self) -> Any:
        """Its value in a configuration that leaves it out."""
        if self.block and self.element:
            return {} if self.kind == "map" else []
        return None


@dataclass(frozen=True)
class Schema:
    version: int
    shape: Shape

    @classmethod
    def parse(cls, encoded: bytes, protocol: int) -> Schema:
        schema = TYPES.parse(f"Schema{protocol}", encoded)
        return cls(schema.version, _object(schema.block.attributes, schema.block.children))


def of_type(kind: Any) -> Shape:
    """`kind` is a type as JSON spells it, such as ["list", "string"]."""
    if isinstance(kind, str):
        return Shape(kind)
    if kind[0] in ("object", "tuple"):
        members = kind[1].items() if kind[0] == "object" else enumerate(kind[1])
        return Shape(kind[0], members={str(name): of_type(member) for name, member in members})
    return Shape(kind[0], element=of_type(kind[1]))


def secret_texts(shape: Shape, value: Any) -> list[str]:
    """The strings in a value that its schema marks as sensitive or write-only."""
    if shape.sensitive or shape.write_only:
        return [leaf for leaf in leaves(value) if isinstance(leaf, str)]
    if shape.kind == "dynamic":
        return []
    if is_dynamic(value):
        # A list or a map of blocks is sent with its type if any attribute in them has none of its own.
        value = value[1]
    return [text for step, part in parts(value) for text in secret_texts(shape.part(step), part)]


def _object(attributes: Iterable[Any], children: Iterable[Any] = ()) -> Shape:
    members = {attribute.name: _attribute(attribute) for attribute in attributes}
    for child in children:
        nested = _nest(_object(child.block.attributes, child.block.children), child.nesting)
        members[child.name] = replace(nested, block=True, settable=True, at_most_one=child.max_items == 1)
    return Shape("object", members=members)


def _attribute(attribute: Any) -> Shape:
    if attribute.type:
        shape = of_type(json.loads(attribute.type))
    else:
        shape = _nest(_object(attribute.nested.attributes), attribute.nested.nesting)
    settable = attribute.required or attribute.optional
    flags = {name: getattr(attribute, name) for name in ("required", "computed", "write_only", "sensitive")}
    return replace(shape, settable=settable, **flags)


def _nest(shape: Shape, nesting: int) -> Shape:
    return Shape(NESTINGS[nesting], element=shape) if nesting in NESTINGS else shape
