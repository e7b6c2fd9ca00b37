"""What an update does to the values that the cloud computes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.table import listed
from pytest_tfharness.features.mocks.invention import Invention
from pytest_tfharness.model.values import Steps
from pytest_tfharness.relay.shapes import Shape

_COUNTERS = ("version", "revision", "generation", "version_number")


def updating(planned: Invention, prior: dict[str, Any]) -> Invention:
    """Makes an invention for the planned object go on from the `prior` one."""
    known = _with_unannounced(planned, planned.shape, planned.known, ()) if planned.cloud.unannounced else planned.known
    afresh = replace(planned, known=known)
    return replace(afresh, revise=_Update(afresh, prior).revised)


def _with_unannounced(planned: Invention, shape: Shape, value: Any, at: Steps) -> Any:
    if shape.computed and not shape.settable and listed(planned.cloud.unannounced, planned.path(at)):
        return mock_values.UNKNOWN
    if not mock_values.holds_computed(shape):
        return value
    return mock_values.reshaped(
        shape, value, lambda step, inner, part: _with_unannounced(planned, inner, part, (*at, step))
    )


@dataclass(frozen=True)
class _Update:
    afresh: Invention
    prior: dict[str, Any]

    def revised(self, shape: Shape, at: Steps, fresh: Any) -> Any:
        """A counter goes up, and what is volatile changes. What we derived follows its sources. The rest stays."""
        before, name = mock_values.at(self.prior, at), str(at[-1])
        if before is None or shape.kind == "dynamic":
            return before if fresh is None else fresh
        if (shape.element or shape).kind == "object" and mock_values.correspond(before, fresh):
            return mock_values.reshaped(shape, fresh, lambda step, inner, part: self.revised(inner, (*at, step), part))
        if name.endswith(_COUNTERS) and type(before) is int:
            return before + 1
        if name.endswith(_COUNTERS) and isinstance(before, str) and before.isdecimal() and not shape.settable:
            return str(int(before) + 1)
        if listed(self.afresh.cloud.volatile, self.afresh.path(at)):
            seed = mock_values.digest(self.afresh.seed, self.afresh.updates)
            return _value_at(replace(self.afresh, seed=seed), at)
        as_before = replace(self.afresh, known=mock_values.put(self.prior, at, mock_values.UNKNOWN))
        return fresh if not shape.settable and _value_at(as_before, at) == before else before


def _value_at(invention: Invention, at: Steps) -> Any:
    return mock_values.at(invention.attribute(str(at[0])), at[1:])
