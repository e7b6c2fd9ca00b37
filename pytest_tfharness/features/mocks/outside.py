"""What a test has done to mocked objects behind the engine's back, with `drift` and `vanish`."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds import Cloud
from pytest_tfharness.features.mocks.proposals import Object
from pytest_tfharness.features.mocks.questions import OutsideChange
from pytest_tfharness.features.mocks.real_providers import RealProvider
from pytest_tfharness.features.mocks.returns import check_rule
from pytest_tfharness.features.mocks.world import MockObject, MockWorld
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.relay.shapes import Shape
from pytest_tfharness.supervisor.run_context import RunContext


@dataclass
class OutsideChanges:
    """Those of a whole run, since a test may end after its workspace. `found` are those that a refresh has met."""

    numbers: itertools.count[int] = field(default_factory=itertools.count)
    found: set[int] = field(default_factory=set)


def changes_of(run: RunContext) -> OutsideChanges:
    changes: OutsideChanges = run.features.setdefault(OutsideChanges, OutsideChanges())
    return changes


async def change_outside(world: MockWorld, change: OutsideChange, number: int, real: RealProvider) -> None:
    shape = (await real.schema(change.name)).shape
    found = MockObject.stored(change.name, shape, change.instance)
    seed, what = found.mark.seed, f'{"vanish" if change.values is None else "drift"}("{change.address}")'
    if (earlier := world.drift.get(seed, {})) is None:
        raise UsageError(f"{what}: it has vanished already.")
    if change.values is None:
        world.drift[seed] = None
        world.forget(change.name, found.mark)
    else:
        try:
            world.drift[seed] = changes = earlier | _drifted(real.cloud, shape, found.value | earlier, change.values)
        except UsageError as error:
            raise UsageError(f"{what}: {error}") from None
        world.note(change.name, MockObject(found.value | changes, found.mark))
    world.change_numbers.setdefault(seed, []).append(number)


def _drifted(cloud: Cloud, shape: Shape, value: Object, given: Mapping[str, Any]) -> Object:
    """The attributes that change, with their new values. Raises UsageError if `given` does not fit the schema."""
    check_rule(shape, given)
    found = {name: _changed(shape.members[name], value[name], part) for name, part in given.items()}
    for name in found.keys() & cloud.totals.keys():
        for total in value.keys() & cloud.totals[name] - given.keys():
            others = {key: text for key, text in (value[total] or {}).items() if key not in (value[name] or {})}
            found[total] = others | (found[name] or {})
    if all(value[name] == part for name, part in found.items()):
        raise UsageError("it has those values already, so no refresh could find anything.")
    return found


def _changed(shape: Shape, before: Any, given: Any) -> Any:
    """An object keeps the members that are left out. A map or a list is given whole."""
    if shape.kind == "object" and isinstance(given, dict) and before:
        return before | {name: _changed(shape.members[name], before[name], part) for name, part in given.items()}
    holds_objects = shape.element is not None and shape.element.kind == "object"
    if holds_objects and mock_values.correspond(before, given) and (shape.kind != "set" or len(given) == 1):
        return mock_values.reshaped(shape, before, lambda step, inner, part: _changed(inner, part, given[step]))
    return mock_values.from_plain(shape, given, Shape.blank)
