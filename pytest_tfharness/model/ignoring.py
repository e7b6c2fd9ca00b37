"""What `ignore=` hides: the attributes that its patterns name, and what follows from those alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.model.addresses import attribute_path, path_pattern, without_keys
from pytest_tfharness.model.changes import ABSENT, Change, differences, is_real, overlap
from pytest_tfharness.model.errors import UsageError, strings, suggest
from pytest_tfharness.model.values import UNKNOWN, Steps


class Ignore:
    """Patterns over `address.attribute`. One that names an attribute covers all that is inside it."""

    def __init__(self, given: str | Iterable[str]) -> None:
        self._patterns = {text: path_pattern(text) for text in strings(given, "ignore")}
        self._used: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._patterns)

    @property
    def unused(self) -> list[str]:
        return [text for text in self._patterns if text not in self._used]

    def require_possible(self, attributes: Iterable[str]) -> None:
        """Refuse a pattern that starts with none of those. What lies inside an attribute may come and go."""
        spelt = [text for text in self.unused if not text.startswith("*")]
        names = set(attributes) if spelt else set()
        for text in spelt:
            start, star, _ = without_keys(text).replace("[*", "*").partition("*")
            if not any(_holds(name, start) or (star and name.startswith(start)) for name in names):
                raise UsageError(f"in ignore=, {text!r} names no attribute or output.{suggest(text, names)}")

    def covers(self, change: Change, at: Steps) -> bool:
        if not self._patterns:
            return False
        is_output = not change.type
        paths = [attribute_path(at[:length]) for length in range(0 if is_output else 1, len(at) + 1)]
        names = [change.address + (path if path[:1] in ("", "[") else f".{path}") for path in paths]
        # "*.tags" is about resources, and must not hide an output that happens to be called tags.
        found = {
            text
            for text, pattern in self._patterns.items()
            if (not is_output or text == "*" or text.startswith("output.")) and any(map(pattern.fullmatch, names))
        }
        self._used |= found
        return bool(found)


class Expressions:
    """What a plan's copy of the configuration says about where a value comes from.

    The engine lists what each expression refers to. It leaves out locals, function calls and `dynamic` blocks.
    """

    def __init__(self, raw: Mapping[str, Any]) -> None:
        self._root: Mapping[str, Any] = raw.get("configuration", {}).get("root_module", {})

    def leaves_to_provider(self, change: Change, at: Steps) -> bool:
        """Whether the resource's block does not set this attribute. False where that cannot be told."""
        module = self._root
        for name in without_keys(change.module).split(".")[1::2]:
            module = _called(module, name)
        wanted = (change.mode, change.type, change.name)
        blocks = [b for b in module.get("resources") or () if (b["mode"], b["type"], b["name"]) == wanted]
        return bool(blocks) and _is_unset(blocks[0].get("expressions") or {}, at)

    def read_by_output(self, name: str) -> Iterator[str]:
        """The full addresses, without modules' keys, that a root output refers to, through modules' outputs too."""
        return _read_by_output(self._root, "", name)


def _called(module: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    return module.get("module_calls", {}).get(name, {}).get("module") or {}


def _is_unset(body: Any, at: Steps) -> bool:
    if isinstance(body, list):
        # The blocks of a set are not in the order of their values, so it must be unset in each.
        return bool(at) and all(_is_unset(block, at[1:]) for block in body)
    if not at or not isinstance(body, dict) or "references" in body or "constant_value" in body:
        return False
    if at[0] not in body:
        # With known parts around it, the value may be in a `dynamic` block.
        return len(at) == 1
    # An expression that only calls functions is listed as an empty object.
    return bool(body[at[0]]) and _is_unset(body[at[0]], at[1:])


def _read_by_output(module: Mapping[str, Any], prefix: str, name: str) -> Iterator[str]:
    listed = module.get("outputs", {}).get(name, {}).get("expression", {}).get("references") or ()
    for reference in listed:
        # `a.b.id` is listed together with `a.b`, which would stand for every attribute.
        if any(re.match(rf"{re.escape(reference)}[.\[]", other) for other in listed):
            continue
        first, *rest = without_keys(reference).split(".")
        if first != "module":
            yield prefix + reference
            continue
        child = _called(module, rest[0])
        for output in rest[1:2] or child.get("outputs", {}):
            yield from _read_by_output(child, f"{prefix}module.{rest[0]}.", output)


@dataclass
class Remainder:
    """The changes that still count. For one that is partly hidden, `paths` has the places that count, by address."""

    changes: list[Change] = field(default_factory=list)
    paths: dict[str, list[Steps]] = field(default_factory=dict)


def not_ignored(changes: Iterable[Change], ignore: Ignore, expressions: Expressions) -> Remainder:
    """The changes that `ignore` does not hide. Outputs must come last, since they depend on what was hidden."""
    if not ignore:
        return Remainder(list(changes))
    remainder = Remainder()
    hidden: list[Change] = []
    for change in changes:
        if change.action not in ("update", "replace"):
            remainder.changes.append(change)
            continue
        if change.type:
            left = _left_of_resource(change, ignore, expressions)
        else:
            left = _left_of_output(change, ignore, expressions, hidden)
        if left is None or change.previous_address or change.importing:
            remainder.changes.append(change)
        elif left:
            remainder.changes.append(change)
            remainder.paths[change.address] = left
        elif change.type:
            hidden.append(change)
    return remainder


def _left_of_resource(change: Change, ignore: Ignore, expressions: Expressions) -> list[Steps] | None:
    """The differences that count, or None if the patterns do not bear on this change."""
    found = list(_leaves(change.before, change.after))
    ignored = {at for at, _, _ in found if ignore.covers(change, at)}
    replaced = change.action == "replace"
    # A tainted resource, say, is replaced whatever its attributes are.
    if not ignored or (replaced and change.reason not in (None, "replace_because_cannot_update")):
        return None
    forcing = [tuple(path) for path in change.replace_paths]
    if replaced and not (forcing and all(any(overlap(path, at) for at, _, _ in found) for path in forcing)):
        return None

    def follows(at: Steps, before: Any, after: Any) -> bool:
        # Providers built on the older SDK store "", 0 or false for what a new object has as null.
        afresh = after is UNKNOWN or (replaced and after is None and not before)
        return not is_real(before, after) or (afresh and expressions.leaves_to_provider(change, at))

    return [
        at
        for at, before, after in found
        if at not in ignored and (any(overlap(path, at) for path in forcing) or not follows(at, before, after))
    ]


def _left_of_output(
    change: Change, ignore: Ignore, expressions: Expressions, hidden: list[Change]
) -> list[Steps] | None:
    found = list(_leaves(change.before, change.after))
    references = expressions.read_by_output(change.address.removeprefix("output."))
    follows = any(_reads_unknown(reference, other) for reference in references for other in hidden)
    left = [at for at, _, after in found if not ignore.covers(change, at) and not (follows and after is UNKNOWN)]
    return left if len(left) < len(found) else None


def _reads_unknown(reference: str, change: Change) -> bool:
    """Whether `reference`, whose modules have no keys, includes a value that `change` makes unknown."""
    block = without_keys(change.address)
    if not re.match(rf"{re.escape(block)}(?![\w-])", reference):
        return False
    instance = block + change.address.removeprefix(f"{change.module}.").removeprefix(f"{change.type}.{change.name}")
    # The engine cuts a reference short at an index that is computed, so one with no key may mean any instance.
    names = [
        f"{owner}.{attribute_path(at)}"
        for at, _, after in differences(change.before, change.after)
        if after is UNKNOWN
        for owner in {block, instance}
    ]
    return any(_holds(reference, name) or _holds(name, reference) for name in names)


def _holds(outer: str, inner: str) -> bool:
    return inner == outer or inner.startswith((f"{outer}.", f"{outer}["))


def _leaves(before: Any, after: Any, at: Steps = ()) -> Iterator[tuple[Steps, Any, Any]]:
    """As `differences`, but a map that appears or goes is taken key by key, so that a pattern can name one."""
    for path, old, new in differences(before, after, at):
        if (old is None or old is ABSENT) and isinstance(new, Mapping) and new:
            yield from _leaves({}, new, path)
        elif (new is None or new is ABSENT) and isinstance(old, Mapping) and old:
            yield from _leaves(old, {}, path)
        else:
            yield path, old, new
