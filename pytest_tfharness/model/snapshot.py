"""A plan as plain data that can be committed: the same on each engine and in each run, and with no secret."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import PurePath
from typing import Any

from pytest_tfharness.model.addresses import attribute_path, with_keys_changed
from pytest_tfharness.model.changes import Change, differences, sensitive_marks
from pytest_tfharness.model.ignoring import Ignore
from pytest_tfharness.model.redaction import DISTINCTIVE, MASK
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.model.values import UNKNOWN, Steps, marked_paths


@dataclass(frozen=True)
class CopyPaths:
    """Where a plan was made: the root module's copy, and the folder that holds every run."""

    root: PurePath
    runs: PurePath


class Scrubber:
    """Takes the secrets and the paths of copies out of text.

    `sensitive` has the values that the engine marks. `Secrets` does not learn the shortest of them.
    """

    def __init__(self, known: Secrets, sensitive: Iterable[Any], copies: Sequence[CopyPaths]) -> None:
        self._known = known
        self._exact = set(_strings(list(sensitive))) - {"", "true", "false"}
        self._folders = {
            str(folder): "(stack)" + "/.." * depth
            for copy in copies
            for depth, folder in enumerate((copy.root, *copy.root.parents))
            if copy.runs in folder.parent.parents
        }
        runs = {str(copy.runs) for copy in copies}
        self._own_path = re.compile(rf"(?:{_any_of(self._folders)})(?![\w.-])")
        self._other_path = re.compile(rf"(?:{_any_of(runs)})/[\w-]+(?:/[\w-]+(?:/tree\b)?)?")
        spellings = tuple(known.spellings)
        self._secret_with_path = re.compile(_any_of(text for text in spellings if any(run in text for run in runs)))
        # A report shows a short secret that is part of a longer word. A file that is committed must not.
        self._short_secret = re.compile(_any_of([MASK, *(text for text in spellings if len(text) < DISTINCTIVE)]))

    def text(self, text: str) -> str:
        if text in self._exact:
            return MASK
        # Paths go before the other secrets, since a mask in the middle of one would leave the rest of it.
        text = self._secret_with_path.sub(MASK, text)
        text = self._own_path.sub(lambda match: self._folders[match[0]], text)
        text = self._other_path.sub("(another copy)", text)
        return self._short_secret.sub(MASK, self._known.mask(text))

    def number(self, number: int | float | Decimal) -> int | float | str:
        if str(number) in self._known.spellings or self._known.mask(str(number)) != str(number):
            return MASK
        # JSON's encoder refuses a Decimal, and a float would round it.
        return str(number) if isinstance(number, Decimal) else number

    def address(self, address: str) -> str:
        # A deposed object's key is random.
        return with_keys_changed(re.sub(r" \(deposed object \w+\)$", " (deposed object)", address), self.text)


def snapshot_of(changes: Sequence[Change], ignore: Ignore, scrubber: Scrubber) -> dict[str, Any]:
    """A snapshot holds only what would change, since what an earlier apply made, such as an id, varies by run."""
    entries = [(change, _Entry(change, ignore, scrubber).data()) for change in changes]
    return {
        "outputs": _sorted((c.address.removeprefix("output."), entry) for c, entry in entries if not c.type),
        "resources": _sorted((scrubber.address(c.address), entry) for c, entry in entries if c.type),
    }


@dataclass(frozen=True)
class _Entry:
    change: Change
    ignore: Ignore
    scrubber: Scrubber

    def data(self) -> dict[str, Any]:
        change = self.change
        data: dict[str, Any] = {"action": change.action}
        if change.action not in ("delete", "forget", "no-op") and not self.ignore.covers(change, ()):
            data["after"] = self._value(self._after(), ())
        if change.importing:
            data["importing"] = True
        if change.previous_address:
            data["previous_address"] = self.scrubber.address(change.previous_address)
        if paths := {self._path(tuple(p)) for p in change.replace_paths if not self.ignore.covers(change, tuple(p))}:
            data["replace_paths"] = sorted(paths)
        return data

    def _after(self) -> Any:
        change = self.change
        if change.action != "update" or not change.type:
            return change.after
        changed = {at[0] for at, _, _ in differences(change.before, change.after)}
        return {name: value for name, value in change.after.items() if name in changed}

    def _path(self, at: Steps) -> str:
        """The path as text. It stops at a sensitive value, whose keys are secret too."""
        marked = [path for marks in sensitive_marks(self.change) for path in marked_paths(marks) if path]
        at = min((path for path in marked if at[: len(path)] == path), key=len, default=at)
        inner = (self.scrubber.text(step) if isinstance(step, str) else step for step in at[1:])
        return attribute_path((*at[:1], *inner))

    @cached_property
    def _sensitive_after(self) -> set[Steps]:
        return set(marked_paths(sensitive_marks(self.change)[1]))

    def _value(self, value: Any, at: Steps) -> Any:
        if value is UNKNOWN:
            return str(UNKNOWN)
        if value is None:
            return None
        if at in self._sensitive_after:
            return MASK
        if isinstance(value, dict):
            # A resource's own attribute names come from the schema. Any other key may have been computed.
            rename = str if self.change.type and not at else self.scrubber.text
            return _sorted(
                (rename(key), self._value(item, (*at, key)))
                for key, item in value.items()
                if not self.ignore.covers(self.change, (*at, key))
            )
        if isinstance(value, list):
            return [
                "(ignored)" if self.ignore.covers(self.change, (*at, index)) else self._value(item, (*at, index))
                for index, item in enumerate(value)
            ]
        if isinstance(value, str):
            return self.scrubber.text(value)
        return value if isinstance(value, bool) else self.scrubber.number(value)


def _sorted(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A dict sorted by key. Keys that scrubbing has made equal are numbered, in the order of their values.

    That order does not depend on what the keys were.
    """
    groups: dict[str, list[Any]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    numbered = {
        key if number == 1 else f"{key} #{number}": value
        for key, values in groups.items()
        for number, value in enumerate(sorted(values, key=repr) if len(values) > 1 else values, 1)
    }
    return {key: numbered[key] for key in sorted(numbered)}


def _any_of(texts: Iterable[str]) -> str:
    """A regular expression that tries the longest first. With no texts it matches nothing."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
