"""Values for the attributes that a cloud would compute. They follow from a seed, and their form from a table."""

from __future__ import annotations

import base64
import hashlib
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds import Cloud
from pytest_tfharness.features.mocks.clouds.table import Form, listed, singular
from pytest_tfharness.model.values import Steps
from pytest_tfharness.relay import typed_values
from pytest_tfharness.relay.shapes import Shape

# Stacks spread things over the zones or subnets that a data source lists.
_LISTED_BY_DATA = 3
# As in `to be one of ["Basic" "Premium"]`, `must be one of: ["a" "b"]` and `Valid Values: [a b]`.
_CHOICES = re.compile(r"(?:one of|valid values):?\s+\[([^\]]+)\]", re.IGNORECASE)
_CREATED = datetime.fromisoformat("2026-01-01T00:00:00Z")
_SECONDS_IN_DAY = 24 * 60 * 60
_SECTIONS = ("always", "guesses", "computed")
_FITTING: Mapping[str, tuple[type, ...]] = {
    "string": (str, int),
    "number": (int, float),
    "bool": (bool,),
    **dict.fromkeys(("list", "set", "tuple"), (list,)),
    **dict.fromkeys(("map", "object"), (dict,)),
    # A function gives it with its type.
    "dynamic": (list,),
}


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
    objects: Callable[[str], Iterable[Mapping[str, Any]]] = lambda kind: ()
    updates: int = 0
    cwd: Path | None = None
    prior: dict[str, Any] | None = None
    # Has the last word on each value that takes the place of an unknown, before any form uses it.
    revise: Callable[[Shape, Steps, Any], Any] = lambda shape, at, value: value
    # The places that the configuration could have set, and for which no table knows what the cloud chooses.
    guessed: list[Steps] = field(default_factory=list, init=False)
    # The places whose values are drawn from the seed.
    drawn: set[Steps] = field(default_factory=set, init=False)
    _done: dict[str, Any] = field(default_factory=dict, init=False)
    # A form cannot use an attribute whose own form is waiting for it.
    _begun: set[str] = field(default_factory=set, init=False)

    def whole(self) -> dict[str, Any]:
        return {name: self.attribute(name) for name in self.known}

    def attribute(self, name: str) -> Any:
        if name not in self._done:
            shape, value = self.shape.members[name], self.known[name]
            self._begun.add(name)
            self._done[name] = self._fill(shape, value, (name,), self.known)
        return self._done[name]

    def as_applied(self, config: Any, given: Any) -> dict[str, Any]:
        """The `known` object with the table's `applied` rows, where neither the configuration nor a rule has spoken."""

        def visit(shape: Shape, value: Any, at: Steps, siblings: Any) -> Any:
            forms = self.cloud.forms_for(self.path(at), "applied") if at and isinstance(at[-1], str) else ()
            # A rule cannot give a part of a dynamic value and leave the rest, so there the row completes it.
            sources = (config, None if shape.kind == "dynamic" else given)
            if forms and all(mock_values.at(source, at) in (None, []) for source in sources):
                for made in self._values(forms, shape, at, siblings):
                    return self._completed(shape, made, at, optional=False)
            if shape.kind in ("dynamic", "set", "map"):
                return value
            return mock_values.reshaped(shape, value, lambda step, inner, part: visit(inner, part, (*at, step), value))

        return dict(visit(self.shape, self.known, (), {}))

    def path(self, at: Steps) -> str:
        """That place, as a table's patterns name it."""
        return ".".join([self.name.rpartition(".")[2], *(step for step in at if isinstance(step, str))])

    @property
    def is_resource(self) -> bool:
        return "." not in self.name

    def _fill(self, shape: Shape, value: Any, at: Steps, siblings: Any) -> Any:
        if typed_values.is_unknown(value):
            optional = shape.settable and self.is_resource
            return self.revise(shape, at, self._invent(shape, at, siblings, optional=optional))
        if not mock_values.count_unknowns(value):
            return value
        return mock_values.reshaped(shape, value, lambda step, inner, part: self._fill(inner, part, (*at, step), value))

    def _invent(self, shape: Shape, at: Steps, siblings: Any, *, optional: bool) -> Any:
        """What is `optional` could have been configured. The cloud's usual answer for that is "none"."""
        conditions = self.cloud.forms_for(self.path(at), "only_if") if self.is_resource else ()
        if conditions and not self._expand(conditions[0], at, siblings):
            return {"string": "", "number": 0, "bool": False, "map": {}, "list": [], "set": []}.get(shape.kind)
        for sections in [("always",), ("guesses",)] if optional else [_SECTIONS]:
            if sections == ("guesses",) and not _is_one_object(shape):
                self.guessed.append(at)
            for value in self._values(self.cloud.forms_for(self.path(at), *sections), shape, at, siblings):
                return self._completed(shape, value, at, optional=optional)
        return self._without_form(shape, at, optional=optional)

    def _values(self, forms: Iterable[Form], shape: Shape, at: Steps, siblings: Any) -> Iterator[Any]:
        for form in forms:
            try:
                value = self._expand(form, at, siblings)
            except KeyError:
                continue
            if value is None or type(value) in _FITTING[shape.kind]:
                yield value

    def _completed(self, shape: Shape, value: Any, at: Steps, *, optional: bool) -> Any:
        """A form's value, with the members of its objects that the form leaves out."""
        if value is None or shape.kind == "dynamic":
            return shape.blank() if value is None else value
        if shape.kind == "object":
            return {
                name: self._completed(member, value[name], (*at, name), optional=optional)
                if name in value
                else self._member(member, (*at, name), value, optional=optional)
                for name, member in shape.members.items()
            }
        if shape.kind == "string":
            return str(value)
        return mock_values.reshaped(
            shape, value, lambda step, inner, part: self._completed(inner, part, (*at, step), optional=optional)
        )

    def _member(self, shape: Shape, at: Steps, siblings: Any, *, optional: bool) -> Any:
        is_configured_only = shape.write_only or (shape.block and not mock_values.holds_computed(shape))
        if is_configured_only and not self.cloud.forms_for(self.path(at), "always"):
            return shape.blank()
        # The members of an attribute's type have no flags of their own.
        return self._invent(shape, at, siblings, optional=optional and (shape.settable or not shape.computed))

    def _without_form(self, shape: Shape, at: Steps, *, optional: bool) -> Any:
        if shape.kind == "object":
            return self._completed(shape, {}, at, optional=optional)
        if shape.element and shape.kind != "map":
            return self._collection(shape, shape.element, at, optional=optional)
        if shape.kind == "string":
            return "" if optional else self._any_text(at)
        return {"number": 0 if optional else 1, "bool": False, "map": {}}.get(shape.kind)

    def _collection(self, shape: Shape, element: Shape, at: Steps, *, optional: bool) -> list[Any]:
        if element.kind != "string":
            # Stacks write `identity[0].oidc[0]`. But a rule or a disk that nobody configured must not appear.
            one = element.kind == "object" and (shape.at_most_one or not optional)
            return [self._completed(element, {}, (*at, 0), optional=optional)] if one else []
        if optional:
            return []
        kind, _, name = self.path(at).removesuffix("_list").partition(".")
        # The `ids` of aws_subnets are each the `id` of an aws_subnet.
        forms = self.cloud.forms_for(f"{singular(kind)}.{singular(name)}", *_SECTIONS)
        places = [(*at, index) for index in range(1 if self.is_resource else _LISTED_BY_DATA)]
        items = [next(self._values(forms, element, place, {}), "") or self._any_text(place) for place in places]
        return list(dict.fromkeys(map(str, items)))

    def _any_text(self, at: Steps) -> str:
        if self.is_resource and listed(self.cloud.constant, self.path(at)):
            return f"mock-{mock_values.digest(self.path(at)).hex()[:8]}"
        return f"mock-{self._hex(at)[:8]}"

    def _expand(self, form: Form, at: Steps, siblings: Any) -> Any:
        """Raises KeyError if it needs a field that has no value."""
        if isinstance(form, tuple):
            for choice in form:
                try:
                    return self._expand(choice, at, siblings)
                except KeyError:
                    continue
            raise KeyError(form)
        if isinstance(form, list | dict):
            return mock_values.rebuilt(form, lambda step, part: self._expand(part, (*at, step), siblings))
        fields = _Fields(lambda name: self._field(name, at, siblings))
        if callable(form):
            return form(fields)
        return form.format_map(fields) if isinstance(form, str) else form

    def _field(self, name: str, at: Steps, siblings: Any) -> Any:
        if name in _DRAWN:
            return _DRAWN[name](self._hex(at))
        if name == "hex_of":
            self.drawn.add(at)
            return lambda *origin: hashlib.sha256(repr(origin).encode()).hexdigest()
        if name in _OWN:
            return _OWN[name](self, at)
        if name == "holder":
            return siblings
        if name == "prior" and self.prior:
            return self.prior
        if name == "prefix":
            name = f"{at[-1]}_prefix"
        found = siblings.get(name) if isinstance(siblings, dict) else None
        if not _is_usable(found) and name in self.known and (name in self._done or name not in self._begun):
            found = self.attribute(name)
        if not _is_usable(found):
            found = self.settings.get(name)
        return found if _is_usable(found) else self._expand(self.cloud.facts[name], at, siblings)

    def _hex(self, at: Steps) -> str:
        self.drawn.add(at)
        return hashlib.sha256(self.seed + repr(at).encode()).hexdigest()


def _is_one_object(shape: Shape) -> bool:
    """Such a value is made whatever the tables say, so it is its members that can be guesses."""
    return shape.kind == "object" or shape.at_most_one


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
    if not (found := _CHOICES.search(complaint)):
        return None
    choices = re.findall(r'"([^"]*)"', found[1]) or found[1].replace(",", " ").split()
    return next(filter(None, choices), None)


class _Fields(dict[str, Any]):
    def __init__(self, find: Callable[[str], Any]) -> None:
        super().__init__()
        self._find = find

    def __missing__(self, name: str) -> Any:
        return self._find(name)


def _is_usable(value: Any) -> bool:
    return isinstance(value, str | int) and not isinstance(value, bool) and value != ""


def _names(at: Steps) -> list[str]:
    return ["", *(step for step in at if isinstance(step, str))]


def _time(invention: Invention, at: Steps) -> str:
    second = int.from_bytes(mock_values.digest(invention.seed), "big") % _SECONDS_IN_DAY
    return f"{_CREATED + timedelta(days=invention.updates, seconds=second):%Y-%m-%dT%H:%M:%SZ}"


_OWN: dict[str, Callable[[Invention, Steps], Any]] = {
    "type": lambda invention, at: invention.name.rpartition(".")[2],
    "attribute": lambda invention, at: _names(at)[-1],
    "block": lambda invention, at: _names(at)[-2],
    "index": lambda invention, at: at[-1] if isinstance(at[-1], int) else 0,
    "id_form": lambda invention, at: invention.id_forms.get(_names(at)[-1], ""),
    "own_id_form": lambda invention, at: invention.id_forms.get("id", ""),
    "provider_settings": lambda invention, at: invention.settings,
    "known": lambda invention, at: invention.known,
    "cwd": lambda invention, at: invention.cwd,
    "is_resource": lambda invention, at: invention.is_resource,
    "objects": lambda invention, at: invention.objects if invention.is_resource else lambda kind: (),
    "time": _time,
}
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
