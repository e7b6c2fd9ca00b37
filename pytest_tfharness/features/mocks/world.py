"""What one workspace's mocks know between commands."""

from __future__ import annotations

import base64
import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.marks import Mark
from pytest_tfharness.features.mocks.resource_planner import EarlierPlans
from pytest_tfharness.features.mocks.returns import Returns
from pytest_tfharness.model.state import State, stored_objects
from pytest_tfharness.relay.shapes import Shape


@dataclass(frozen=True)
class MockObject:
    value: dict[str, Any]
    mark: Mark


@dataclass
class MockWorld:
    """The state says which objects exist, so they are kept here only to be found by name. `stack` salts the seeds."""

    stack: str
    returns: Returns
    # The state of each stack that this one needs, by its workspace. Another process may have applied it.
    needed: dict[str, State] = field(default_factory=dict)
    # The stack's own state before this run's first command.
    earlier: State | None = None
    plans: EarlierPlans = field(default_factory=EarlierPlans)
    # Maps a provider's address to the types whose answers may differ from the real ones, each with the reason.
    approximated: dict[str, dict[str, str]] = field(default_factory=dict)
    # By type, and then by seed.
    objects: dict[str, dict[bytes, MockObject]] = field(default_factory=dict)
    # Maps each type to the digests of the data sources' lookups that have found nothing in this run.
    missed_lookups: defaultdict[str, set[bytes]] = field(default_factory=lambda: defaultdict(set))
    _seeds: set[bytes] = field(default_factory=set)

    def new_seed(self, *origin: Any) -> bytes:
        """Equal instances of one block get different seeds, and so does a replacement."""
        first = mock_values.digest(self.stack, *origin)
        seed = next(seed for n in itertools.count() if (seed := mock_values.digest(first, n)) not in self._seeds)
        self._seeds.add(seed)
        return seed

    def note(self, name: str, found: MockObject) -> None:
        self._seeds.add(found.mark.seed)
        self.objects.setdefault(name, {})[found.mark.seed] = found

    def forget(self, name: str, mark: Mark) -> None:
        self._seeds.add(mark.seed)
        self.objects.get(name, {}).pop(mark.seed, None)

    def note_approximation(self, provider: str, name: str, why: str) -> None:
        reasons = self.approximated.setdefault(provider, {})
        if why not in reasons.get(name, ""):
            reasons[name] = f"{reasons[name]}; {why}" if name in reasons else why

    def own(self, name: str, shape: Shape) -> list[MockObject]:
        """The stack's objects of that type, with those of an earlier run that the engine has not refreshed yet."""
        earlier = _stored(name, shape, [self.earlier] if self.earlier else [])
        return [*self.objects.get(name, {}).values(), *(one for one in earlier if one.mark.seed not in self._seeds)]

    def upstream(self, name: str, shape: Shape) -> list[MockObject]:
        """The mocked objects of that type in the stacks that this one needs."""
        return _stored(name, shape, list(self.needed.values()))


def _stored(name: str, shape: Shape, states: list[State]) -> list[MockObject]:
    instances = [found.instance for state in states for found in stored_objects(state) if found.block["type"] == name]
    marked = ((each["attributes"], Mark.read(base64.b64decode(each.get("private", "")))) for each in instances)
    return [MockObject(mock_values.from_stored(shape, attributes), mark) for attributes, mark in marked if mark]
