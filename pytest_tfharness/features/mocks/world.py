"""What one workspace's mocks know during a command, and between commands."""

from __future__ import annotations

import base64
import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.made_up import MadeUp, Source
from pytest_tfharness.features.mocks.marks import Mark
from pytest_tfharness.features.mocks.proposals import Object
from pytest_tfharness.features.mocks.resource_planner import EarlierPlans
from pytest_tfharness.features.mocks.returns import Returns
from pytest_tfharness.features.mocks.stack_code import StackCode
from pytest_tfharness.model.doubts import Doubt
from pytest_tfharness.model.state import State, is_mocked, stored_objects
from pytest_tfharness.relay.shapes import Shape


@dataclass(frozen=True)
class MockObject:
    value: Object
    mark: Mark

    @classmethod
    def stored(cls, name: str, shape: Shape, instance: Mapping[str, Any]) -> MockObject:
        """`instance` is as a state file has it."""
        value = mock_values.from_stored(shape, instance.get("attributes") or {})
        return cls(value, Mark.of(name, value, base64.b64decode(instance.get("private", ""))))


@dataclass
class MockCommand:
    """What the mocks know of one command. Commands of one workspace can overlap, as those of twins do."""

    code: StackCode | None = None
    # By a digest of the object and its configuration.
    doubts: dict[bytes, list[Doubt]] = field(default_factory=dict)
    # The made-up values that may have caused an error of the provider's.
    refused: dict[Source, Any] = field(default_factory=dict)
    # The numbers of the test's outside changes that its refreshes have found.
    found_changes: set[int] = field(default_factory=set)


@dataclass
class MockWorld:
    """The state says which objects exist, so they are kept here only to be found by name. `stack` salts the seeds."""

    stack: str
    returns: Returns
    # The state of each stack that this one needs, by its workspace. Another process may have applied it.
    needed: dict[str, State] = field(default_factory=dict)
    # The stack's own state before this run's first command, and whether that came from the test.
    earlier: State | None = None
    supplied: bool = False
    plans: EarlierPlans = field(default_factory=EarlierPlans)
    made_up: MadeUp = field(default_factory=MadeUp)
    # Maps a provider's address to the types whose answers may differ from the real ones, each with the reason.
    approximated: dict[str, dict[str, str]] = field(default_factory=dict)
    # The keys of the doubts that an apply has ended, since it would have made the object so whatever it was before.
    applied_anyway: set[bytes] = field(default_factory=set)
    # By type, and then by seed: the objects that exist, and the last values of all that have existed.
    objects: dict[str, dict[bytes, MockObject]] = field(default_factory=dict)
    seen: defaultdict[str, dict[bytes, Object]] = field(default_factory=lambda: defaultdict(dict))
    # By seed: the attributes that the test has changed, or None for an object that it has deleted.
    drift: dict[bytes, Object | None] = field(default_factory=dict)
    # By seed: the numbers that the run has for those changes.
    change_numbers: dict[bytes, list[int]] = field(default_factory=dict)
    # Maps each type to the attributes that a stored object lacked, since an older provider wrote it.
    gained: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # Maps each type to the digests of the data sources' lookups that have found nothing in this run.
    missed_lookups: defaultdict[str, set[bytes]] = field(default_factory=lambda: defaultdict(set))
    _seeds: set[bytes] = field(default_factory=set)
    # How many seeds each origin has had.
    _alike: defaultdict[bytes, itertools.count[int]] = field(default_factory=lambda: defaultdict(itertools.count))

    def new_seed(self, *origin: Any) -> bytes:
        """Equal instances of one block get different seeds, and so does a replacement."""
        first = mock_values.digest(self.stack, *origin)
        seed = next(seed for n in self._alike[first] if (seed := mock_values.digest(first, n)) not in self._seeds)
        self._seeds.add(seed)
        return seed

    def note(self, name: str, found: MockObject) -> None:
        self._seeds.add(found.mark.seed)
        self.objects.setdefault(name, {})[found.mark.seed] = found
        self.seen[name][found.mark.seed] = found.value

    def forget(self, name: str, mark: Mark) -> None:
        self._seeds.add(mark.seed)
        self.objects.get(name, {}).pop(mark.seed, None)

    def note_approximation(self, provider: str, name: str, why: str) -> None:
        reasons = self.approximated.setdefault(provider, {})
        for reason in " ".join(why.split()).split("; "):
            if reason not in reasons.get(name, ""):
                reasons[name] = f"{reasons[name]}; {reason}" if name in reasons else reason

    def own(self, name: str, shape: Shape) -> list[MockObject]:
        """The stack's objects of that type, with those of an earlier run that the engine has not refreshed yet."""
        earlier = _stored(name, shape, [self.earlier] if self.earlier else [])
        return [*self.objects.get(name, {}).values(), *(one for one in earlier if one.mark.seed not in self._seeds)]

    def upstream(self, name: str, shape: Shape) -> list[MockObject]:
        """The objects of that type in the stacks that this one needs."""
        return _stored(name, shape, list(self.needed.values()))

    def ever_had(self, name: str) -> list[Mapping[str, Any]]:
        """The values of the objects of that type in the stacks that this one needs, and of its own, the newest last."""
        upstream = (found for state in self.needed.values() for found in state.values())
        return [*(found for found in upstream if found.type == name), *self.seen[name].values()]

    def has_made(self, ids: set[str]) -> bool:
        """Whether a mock made an object with one of those ids. All that is inside such an object is known."""
        own = (
            (name, one.value) for name, objects in self.objects.items() for one in objects.values() if one.mark.is_ours
        )
        upstream = ((one.type, one) for state in self.needed.values() for one in state.values() if is_mocked(one))
        # A type such as aws_default_vpc only takes over what was there.
        made = (value for name, value in itertools.chain(own, upstream) if "_default_" not in name)
        return any(isinstance(id := value.get("id"), str) and id in ids for value in made)


def _stored(name: str, shape: Shape, states: list[State]) -> list[MockObject]:
    instances = [found.instance for state in states for found in stored_objects(state) if found.block["type"] == name]
    return [MockObject.stored(name, shape, instance) for instance in instances]
