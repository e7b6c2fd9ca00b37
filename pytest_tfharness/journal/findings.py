"""What a provider finds of an object under settings that are not shown to be those which reached it.

In another account it finds nothing, or another party's object of the same name. Only the same object may be deleted.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.fingerprint import Difference
from pytest_tfharness.journal.ownership import LOCATING
from pytest_tfharness.journal.provider_values import attributes, digest

# The service gives each object these, and never changes them.
_SET_AT_CREATION = (
    *("uid", "uuid", "unique_id", "created_at", "create_date", "create_time"),
    *("creation_date", "creation_time", "creation_timestamp"),
)
# Each of these is the same for no two objects, whatever their accounts.
_UNIQUE = ("arn", "self_link", "project", "uid", "uuid", "unique_id")
_UNIQUE_IDS = ("/subscriptions/", "projects/")
_SHOWN = 5


class Found(Enum):
    """Each value completes "its provider ..."."""

    # It is the same object, and the provider looked in its own account. So that is the account in which it was made.
    AT_HOME = "finds it in its own account"
    ITSELF = "finds it"
    GONE = "does not find it, as the test has destroyed its cluster"
    # The next two are for an object with nothing that sets it apart from a namesake.
    ALIKE = "finds one like it, which may be a namesake since others were not found"
    CHANGED = "finds other values, so that it may be missing or a namesake"
    NAMESAKE = "finds only another object of that name"
    NOTHING = "does not find it"
    UNREAD = "has not been able to look for it"


@dataclass(frozen=True)
class Described:
    """An object as a provider or a state describes it. `values` is empty if there is none."""

    provider: str
    type: str
    values: Mapping[str, Any]

    @classmethod
    def from_wire(cls, provider: str, type: str, value: bytes) -> Described:
        with swallowed(ValueError):
            return cls(provider, type, attributes(value) if value else {})
        return cls(provider, type, {})

    def __str__(self) -> str:
        return f"{self.type} {self.values.get('id') or ''}".strip()

    @cached_property
    def identity(self) -> dict[str, object]:
        """What says which object it is. The objects of a type that has no `id` all count as one."""
        located = {name: self.values[name] for name in LOCATING if self.values.get(name)}
        return {"provider": self.provider, "type": self.type, **located}

    @cached_property
    def content(self) -> tuple[str, str]:
        """Its type and a digest of its values, without `etag`, which changes with the object's neighbours too."""
        return self.type, digest({name: value for name, value in self.values.items() if name != "etag"})

    @cached_property
    def features(self) -> dict[str, object]:
        """The attributes in which a namesake may differ. Kubernetes has its `uid` in the `metadata` block."""
        metadata = self.values.get("metadata")
        metadata = metadata[0] if isinstance(metadata, list) and metadata else metadata
        found = {name: self.values.get(name) for name in (*LOCATING, *_SET_AT_CREATION)}
        found["uid"] = found["uid"] or (metadata.get("uid") if isinstance(metadata, Mapping) else None)
        return {name: value for name, value in found.items() if value}


def judge(known: Described, found: Described | None) -> Found:
    """Compare what a provider read with the object that we know. `found` is None if the read failed."""
    if found is None:
        return Found.UNREAD
    if not found.values:
        return Found.NOTHING
    features, id = known.features, str(known.features.get("id", ""))
    if any(found.features.get(name) != value for name, value in features.items()):
        return Found.NAMESAKE
    # A bare name is looked up in the caller's own account. An ARN or a generated id may be read from another.
    account = re.match(r"arn:(?:[^:]*:){3}(\d+):", str(features.get("arn", "")))
    if account and account[1] not in id and id == known.values.get("name"):
        return Found.AT_HOME
    if features.keys() & _UNIQUE or id.startswith(_UNIQUE_IDS):
        return Found.ITSELF
    return Found.ALIKE if found.content == known.content else Found.CHANGED


@dataclass(frozen=True)
class Finding:
    found: Found
    differences: Sequence[Difference]

    @property
    def changed(self) -> str:
        more = len(self.differences) - _SHOWN
        return ", ".join(map(str, self.differences[:_SHOWN])) + (f", and {more} more" if more > 0 else "")

    def __str__(self) -> str:
        return f"its provider {self.found.value}. The settings may not be those that made it: {self.changed}"


class Findings:
    """What was found of each object, by the key of the provider's settings. It is kept only in memory."""

    def __init__(self) -> None:
        # Whether some objects could not be looked for, so that nobody knows if they are missing.
        self.is_partial = False
        self._found: defaultdict[str, dict[tuple[str, str], Finding]] = defaultdict(dict)
        self._counts: defaultdict[str, Counter[Found]] = defaultdict(Counter)
        # For each object, the settings with which it was last looked for.
        self._latest: dict[tuple[str, str], str] = {}

    def add(self, settings: str, known: Described, found: Described | None, finding: Finding) -> None:
        """Settings that have once reached an object are right about whatever became of it later."""
        if self.has(settings, known) and not self.obstacle(settings, known):
            finding = self._found[settings][known.content]
        for described in (known, found) if found and found.values else (known,):
            if earlier := self._found[settings].get(described.content):
                self._counts[settings][earlier.found] -= 1
            self._counts[settings][finding.found] += 1
            self._found[settings][described.content] = finding
            self._latest[described.content] = settings

    def has(self, settings: str, known: Described) -> bool:
        return known.content in self._found[settings]

    def obstacle(self, settings: str, known: Described) -> Finding | None:
        """The finding that forbids a delete, or None if the same object was found. It must have been looked for."""
        finding, counts = self._found[settings][known.content], self._counts[settings]
        if finding.found not in (Found.ALIKE, Found.CHANGED):
            return None if finding.found in (Found.AT_HOME, Found.ITSELF, Found.GONE) else finding
        # With nothing of its own to go by, it is judged by what the same settings find of the others.
        if counts[Found.NAMESAKE]:
            return finding
        missing = counts[Found.CHANGED] + counts[Found.NOTHING] + counts[Found.UNREAD]
        return finding if (missing or self.is_partial) and not counts[Found.AT_HOME] else None

    def latest_settings(self, known: Described) -> str | None:
        return self._latest.get(known.content)

    def set_aside(self, known: Described) -> None:
        """It is being read with the settings that made it, so what others found of it no longer counts."""
        if self._latest:
            self._latest.pop(known.content, None)
