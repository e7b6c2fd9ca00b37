"""Values for the attributes that a cloud would compute. They follow from a seed, and their form from a table."""

from __future__ import annotations

import base64
import hashlib
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds import Cloud
from pytest_tfharness.features.mocks.clouds.table import Form, singular
from pytest_tfharness.model.values import Steps
from pytest_tfharness.relay import typed_values
from pytest_tfharness.relay.shapes import Shape

# Stacks spread things over the zones or subnets that a data source lists.
_LISTED_BY_DATA = 3
# As in `to be one of ["Basic" "Premium"]`, `must be one of: ["a" "b"]` and `Valid Values: [a b]`.
_CHOICES = re.compile(r"(?:one of|valid values):?\s+\[([^\]]+)\]", re.IGNORECASE)


@dataclass
class Invention:
    """Fills the unknowns of one object. `name` is such as "aws_vpc" or "data.aws_ami"."""

    cloud: Cloud
    name: str
    shape: Shape
    known: dict[str, Any]
    settings: Mapping[str, Any]
    seed: bytes
    # What the provider has told us of the form of ids, by the name of the attribute that holds one.
    id_forms: Mapping[str, str] = field(default_factory=dict)
    _done: dict[str, Any] = field(default_factory=dict)
    # A form cannot use an attribute whose own form is waiting for it.
    _begun: set[str] = field(default_factory=set)

    def whole(self) -> dict[str, Any]:
        return {name: self.attribute(name) for name in self.known}

    def attribute(self, name: str) -> Any:
        if name not in self._done:
            shape, value = self.shape.members[name], self.known[name]
            self._begun.add(name)
            self._done[name] = self._fill(shape, value, (name,), self.known)
        return self._done[name]

    @property
    def _is_resource(self) -> bool:
        return "." not in self.name

    def _fill(self, shape: Shape, value: Any, at: Steps, siblings: Any) -> Any:
        if typed_values.is_unknown(value):
            return self._invent(shape, at, siblings, optional=shape.settable and self._is_resource)
        if not mock_values.count_unknowns(value):
            return value
        return mock_values.reshaped(shape, value, lambda step, inner, part: self._fill(inner, part, (*at, step), value))

    def _invent(self, shape: Shape, at: Steps, siblings: Any, *, optional: bool) -> Any:
        """What is `optional` could have been configured. The cloud's usual answer for that is "none"."""
        if shape.kind == "object":
            return {
                name: self._member(member, (*at, name), optional=optional and member.settable)
                for name, member in shape.members.items()
            }
        if shape.element and shape.kind != "map":
            return self._collection(shape, shape.element, at, optional=optional)
        found = self._by_form(self._path(at), at, siblings, optional=optional)
        if shape.kind == "string":
            return str(found) if found is not None else "" if optional else f"mock-{self._hex(at)[:8]}"
        if shape.kind == "number":
            return found if type(found) is int else 0 if optional else 1
        if shape.kind == "bool":
            return found is True
        return {} if shape.kind == "map" else None

    def _member(self, shape: Shape, at: Steps, *, optional: bool) -> Any:
        if shape.write_only or (shape.block and not mock_values.holds_computed(shape)):
            return shape.blank()
        return self._invent(shape, at, {}, optional=optional)

    def _collection(self, shape: Shape, element: Shape, at: Steps, *, optional: bool) -> list[Any]:
        if element.kind != "string":
            # Stacks write `identity[0].oidc[0]`. But a rule or a disk that nobody configured must not appear.
            one = element.kind == "object" and (shape.at_most_one or not optional)
            return [self._invent(element, (*at, 0), {}, optional=optional)] if one else []
        path = self._path(at)
        for form in self.cloud.forms_for(path, optional=optional):
            if isinstance(form, list):
                return [self._expand(item, (*at, index), {}) for index, item in enumerate(form)]
        if optional:
            return []
        kind, _, name = path.removesuffix("_list").partition(".")
        # The `ids` of aws_subnets are each the `id` of an aws_subnet.
        one_of = f"{singular(kind)}.{singular(name)}"
        places = [(*at, index) for index in range(1 if self._is_resource else _LISTED_BY_DATA)]
        items = [self._by_form(one_of, place, {}) or f"mock-{self._hex(place)[:8]}" for place in places]
        return list(dict.fromkeys(map(str, items)))

    def _path(self, at: Steps) -> str:
        return ".".join([self.name.rpartition(".")[2], *(step for step in at if isinstance(step, str))])

    def _by_form(self, path: str, at: Steps, siblings: Any, *, optional: bool = False) -> Any:
        forms = tuple(form for form in self.cloud.forms_for(path, optional=optional) if not isinstance(form, list))
        return self._expand((*forms, lambda _: None), at, siblings)

    def _expand(self, form: Form, at: Steps, siblings: Any) -> Any:
        """Raises KeyError if it needs a field that has no value."""
        fields = _Fields(lambda name: self._field(name, at, siblings))
        if isinstance(form, tuple):
            for choice in form:
                try:
                    return self._expand(choice, at, siblings)
                except KeyError:
                    continue
            raise KeyError(form)
        if callable(form):
            return form(fields)
        return form.format_map(fields) if isinstance(form, str) else form

    def _field(self, name: str, at: Steps, siblings: Any) -> Any:
        if name in _DRAWN:
            return _DRAWN[name](self._hex(at))
        if name in self._own_fields(at):
            return self._own_fields(at)[name]
        if name == "prefix":
            name = f"{at[-1]}_prefix"
        found = siblings.get(name) if isinstance(siblings, dict) else None
        if not _is_usable(found) and name in self.known and (name in self._done or name not in self._begun):
            found = self.attribute(name)
        if not _is_usable(found):
            found = self.settings.get(name)
        return found if _is_usable(found) else self._expand(self.cloud.facts[name], at, siblings)

    def _own_fields(self, at: Steps) -> dict[str, Any]:
        *blocks, attribute = (step for step in at if isinstance(step, str))
        return {
            "type": self.name.rpartition(".")[2],
            "attribute": attribute,
            "block": blocks[-1] if blocks else "",
            "index": at[-1] if isinstance(at[-1], int) else 0,
            "id_form": self.id_forms.get(attribute, ""),
            "known": self.known,
        }

    def _hex(self, at: Steps) -> str:
        return hashlib.sha256(self.seed + repr(at).encode()).hexdigest()


def after_update(attribute: str, before: Any) -> Any:
    """The value of an attribute that an update's plan left unknown. A counter goes up, and the rest stay."""
    return before + 1 if type(before) is int and attribute.endswith(("version", "revision", "generation")) else before


def awaited(shape: Shape, value: Any) -> Iterator[str]:
    """The names of the attributes, at any depth, that are still to be invented."""
    if typed_values.is_unknown(value):
        for name, member in (shape.element or shape).members.items():
            yield name
            yield from awaited(member, value)
    elif shape.kind != "dynamic" and not typed_values.is_dynamic(value):
        for step, part in typed_values.parts(value):
            if typed_values.is_unknown(part) and shape.kind == "object":
                yield step
            yield from awaited(shape.part(step), part)


def first_choice(complaint: str) -> str | None:
    """The first of the allowed values that a provider's validation error lists, if it lists any."""
    if not (listed := _CHOICES.search(complaint)):
        return None
    choices = re.findall(r'"([^"]*)"', listed[1]) or listed[1].replace(",", " ").split()
    return next(filter(None, choices), None)


class _Fields(dict[str, Any]):
    def __init__(self, find: Callable[[str], Any]) -> None:
        super().__init__()
        self._find = find

    def __missing__(self, name: str) -> Any:
        return self._find(name)


def _is_usable(value: Any) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool) and value != ""


# Fields that differ for each attribute of each object. A form cuts one to length, as in "{hex:.17}".
_DRAWN: dict[str, Callable[[str], str | int]] = {
    "hex": lambda digest: digest,
    "HEX": str.upper,
    "digits": lambda digest: re.sub("^0", "1", str(int(digest, 16))),
    "octet": lambda digest: 4 + int(digest[:4], 16) % 247,
    "octet2": lambda digest: int(digest[4:6], 16),
    "uuid": lambda digest: str(uuid.UUID(digest[:32], version=4)),
    "base64": lambda digest: base64.b64encode(digest[:32].encode()).decode(),
}
