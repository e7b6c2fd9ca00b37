"""What the engine asks to have planned, and the answer."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.model.values import Steps

Object = dict[str, Any]


@dataclass(frozen=True)
class Proposal:
    """`prior` is None for a create. `settings` are those that the mock keeps of the provider block."""

    prior: Object | None
    proposed: Object
    config: Object
    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Planned:
    """`value` is None if the diagnostics hold an error. `approximation` says why it may not be the real plan."""

    value: Object | None
    # The attributes that force a replacement if they change, as the protocol's `Path` messages.
    replace: Sequence[Any] = ()
    private: bytes = b""
    diagnostics: Sequence[Any] = ()
    approximation: str = ""
    from_schema: bool = False
    # The places that a newer provider would change, and that a real refresh is taken to have brought up to date.
    assumed: Sequence[Steps] = ()

    def forcing(self, prior: Object) -> list[Steps]:
        places = map(steps_of, self.replace)
        return [at for at in places if mock_values.at(self.value, at) != mock_values.at(prior, at)]

    def action(self, prior: Object) -> str:
        return "no-op" if self.value == prior else "replace" if self.forcing(prior) else "update"


# It is given the proposal, the root module's folder, and a function that has the real provider plan any proposal.
OwnPlanner = Callable[[Proposal, Path, Callable[[Proposal], Awaitable[Planned]]], Awaitable[Planned]]


def steps_of(path: Any) -> Steps:
    return tuple(step.attribute or step.key or step.index for step in path.steps)
