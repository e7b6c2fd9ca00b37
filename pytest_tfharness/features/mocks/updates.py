"""What an update does to the values that the cloud computes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.table import listed
from pytest_tfharness.features.mocks.invention import Invention
from pytest_tfharness.model.values import Steps
from pytest_tfharness.relay.shapes import Shape

_COUNTERS = ("version", "revision", "generation", "version_number")


def updating(planned: Invention, prior: dict[str, Any], chosen: Collection[str]) -> Invention:
    """Makes an invention for the planned object go on from the `prior` one. The stack or a rule sets the `chosen`."""
    left_out = (name for name in planned.known if name not in chosen)
    unannounced = [name for name in left_out if listed(planned.cloud.unannounced, planned.path((name,)))]
    afresh = replace(planned, known=planned.known | dict.fromkeys(unannounced, mock_values.UNKNOWN))
    return replace(afresh, revise=_Update(afresh, prior, unannounced).revised)


@dataclass(frozen=True)
class _Update:
    afresh: Invention
    prior: dict[str, Any]
    unannounced: Collection[str]

    def revised(self, shape: Shape, at: Steps, fresh: Any) -> Any:
        """A counter goes up, and what is volatile changes. What we derived follows its sources. The rest stays."""
        before, name = mock_values.at(self.prior, at), str(at[-1])
        if before is None or shape.kind == "dynamic":
            return before if fresh is None else fresh
        is_unannounced = at[0] in self.unannounced
        if not is_unannounced and (shape.element or shape).kind == "object" and mock_values.correspond(before, fresh):
            return mock_values.reshaped(shape, fresh, lambda step, inner, part: self.revised(inner, (*at, step), part))
        if name.endswith(_COUNTERS) and type(before) is int:
            return before + 1
        if name.endswith(_COUNTERS) and isinstance(before, str) and before.isdecimal() and not shape.settable:
            return str(int(before) + 1)
        if listed(self.afresh.cloud.volatile, self.afresh.path(at)):
            seed = mock_values.digest(self.afresh.seed, self.afresh.updates)
            return _value_at(replace(self.afresh, seed=seed), at)
        as_before = replace(self.afresh, known=mock_values.put(self.prior, at, mock_values.UNKNOWN))
        return fresh if (is_unannounced or not shape.settable) and _value_at(as_before, at) == before else before


def _value_at(invention: Invention, at: Steps) -> Any:
    return mock_values.at(invention.attribute(str(at[0])), at[1:])
