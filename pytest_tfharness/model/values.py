"""Values on their way to the engine and back."""

from __future__ import annotations

import enum
import hashlib
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from decimal import Decimal
from typing import Any, NoReturn

from pytest_tfharness.model.addresses import attribute_path
from pytest_tfharness.model.errors import MissingKey, UsageError, suggest

# The engine's numbers have 512 bits, which hold a few more digits than this.
_ENGINE_DIGITS = 150

Steps = tuple[str | int, ...]


class Unknown(enum.Enum):
    """A value that is not known until apply."""

    UNKNOWN = enum.auto()

    def __repr__(self) -> str:
        return "(known after apply)"

    __str__ = __repr__

    def __bool__(self) -> NoReturn:
        __tracebackhide__ = True
        raise TypeError("this value is not known until apply, so it is neither true nor false")

    def _compare(self, other: object) -> Any:
        __tracebackhide__ = True
        if other is getattr(sys.modules.get("unittest.mock"), "ANY", NotImplemented):
            return NotImplemented
        raise TypeError(
            "this value is not known until apply, so it cannot be compared with another."
            "\n  Check it in the state after an apply. To ask whether it is unknown, use `is UNKNOWN`."
        )

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __contains__ = _compare

    def __hash__(self) -> int:
        """A set or a dict would go by the hash, and say that it lacks the value without comparing anything."""
        __tracebackhide__ = True
        return int(self._compare(None))

    def __getattr__(self, name: str) -> NoReturn:
        __tracebackhide__ = True
        raise AttributeError(f'this value is not known until apply, so it has no "{name}" yet')


UNKNOWN = Unknown.UNKNOWN


class Deferred:
    """A value of the test's that a plan is not to know, and an apply is. `bare` gives the value."""

    def __init__(self, value: object) -> None:
        self.value = bare(value)

    def __repr__(self) -> str:
        """Without the value, which may be a secret that nobody has learnt yet."""
        return "tf.unknown(...)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Deferred) and self.value == other.value

    def __hash__(self) -> NoReturn:
        raise UsageError(
            "tf.unknown() cannot be a dict's key, or in a Python set."
            "\n  For unknown keys, wrap the whole dict. For a variable that is a set, give a list."
        )

    def _not_a_value(self, *_: object) -> NoReturn:
        raise UsageError('tf.unknown() cannot be part of a text. Wrap the whole text, as in tf.unknown(f"arn:{name}").')

    __format__ = __str__ = __add__ = __radd__ = _not_a_value


def bare(value: object) -> object:
    return value.value if isinstance(value, Deferred) else value


class Attributes(dict[str, Any]):
    """A resource's attributes. A wrong name suggests the nearest."""

    def __init__(self, owner: str, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self._owner = owner

    def __missing__(self, name: str) -> NoReturn:
        raise no_attribute(self._owner, name, self)


def no_attribute(owner: str, name: str, known: Iterable[str]) -> MissingKey:
    return MissingKey(f'{owner} has no attribute "{name}".{suggest(str(name), known)}')


def paths_to(wanted: object, value: Any, at: Steps = ()) -> Iterator[Steps]:
    """The path of each place in `value` that holds the very object `wanted`, such as `UNKNOWN`."""
    if value is wanted:
        yield at
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from paths_to(wanted, item, (*at, step))


def has_unknown(value: Any) -> bool:
    return next(paths_to(UNKNOWN, value), None) is not None


def marked_paths(marks: Any) -> Iterator[Steps]:
    """The places that one of a plan's `*_sensitive` structures marks."""
    return paths_to(True, marks)


def marked_values(value: Any, marks: Any) -> Iterator[Any]:
    """The parts of `value` that one of those structures marks."""
    if marks is True:
        yield value
    elif isinstance(marks, dict) and isinstance(value, dict):
        for key, mark in marks.items():
            yield from marked_values(value.get(key), mark)
    elif isinstance(marks, list) and isinstance(value, list):
        for item, mark in zip(value, marks, strict=False):
            yield from marked_values(item, mark)


def loads(text: str | bytes) -> Any:
    """Parse the engine's JSON without rounding its numbers."""
    return json.loads(text, parse_float=_number, parse_int=_integer)


def json_document(output: str, field: str) -> str | None:
    """The JSON object that has `field`, among lines that a wrapper around the engine may have printed."""
    for start in re.finditer(r"^\{", output, re.MULTILINE):
        try:
            document, end = json.JSONDecoder().raw_decode(output, start.start())
        except ValueError:
            continue
        if field in document:
            return output[start.start() : end]
    return None


def _integer(text: str) -> int | float:
    return float(text) if len(text) > _ENGINE_DIGITS and _is_rounded(text) else int(text)


def _is_rounded(text: str) -> bool:
    """The engine prints what it cannot hold exactly, such as 1/3, to all the digits that it has."""
    return len(text.replace(".", "").strip("-0")) > _ENGINE_DIGITS and math.isfinite(float(text))


def _number(text: str) -> float | Decimal:
    rounded = float(text)
    if repr(rounded) == text:
        return rounded
    exact = Decimal(text)
    return rounded if _is_rounded(text) or exact in (Decimal(repr(rounded)), Decimal(rounded)) else exact


def plain(value: object, leaf: Callable[[object], object] = lambda other: other, at: Steps = ()) -> Any:
    """`value` as dicts, lists and scalars. `leaf` may turn an object of another type into those."""
    if len(at) > 100:
        _refuse(at[:3], "it contains itself, or is nested over 100 deep")
    value = leaf(value)
    if isinstance(value, enum.Enum) and value is not UNKNOWN:
        value = value.value
    if isinstance(value, os.PathLike):
        value = os.fsencode(value).decode("utf-8", "surrogateescape")
    if isinstance(value, str):
        if not value.isascii() and any("\ud800" <= character <= "\udfff" for character in value):
            _refuse(at, "the text is not valid Unicode")
        return value
    if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
        _refuse(at, f"JSON has no {value}")
    if isinstance(value, float) and abs(value) > 2**53:
        # The engine would take the short form 1e23 literally, which is not the float's value.
        return int(value)
    if value is None or isinstance(value, int | float | Decimal):
        return value
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                _refuse(at, f"the key {key!r} is not a string")
        return {plain(key, at=at): plain(item, leaf, (*at, key)) for key, item in value.items()}
    if isinstance(value, Set):
        items = [plain(item, leaf, (*at, index)) for index, item in enumerate(value)]
        try:
            return sorted(items)
        except TypeError:
            return sorted(items, key=dumps)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray | memoryview):
        return [plain(item, leaf, (*at, index)) for index, item in enumerate(value)]
    if value is UNKNOWN:
        _refuse(at, "it is not known until apply. Use ref() to pass on another stack's output")
    if isinstance(value, Deferred):
        _refuse(at, "tf.unknown() can only be in a variable's value, or in a stub's output")
    return _refuse(at, f"JSON cannot carry a {type(value).__name__}. Convert it to a string, number, list or dict")


def _refuse(at: Steps, why: str) -> NoReturn:
    raise UsageError(f'cannot pass "{attribute_path(at)}" to the engine: {why}.')


def dumps(value: object) -> str:
    """JSON for the result of `plain`. The standard library would round or refuse a Decimal."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)}: {dumps(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(dumps, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def texts_in(value: object) -> Iterator[str]:
    """Each string and number in `value`, at any depth, as text."""
    value = bare(value)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, str | int | float | Decimal) and not isinstance(value, bool):
        yield str(value)
