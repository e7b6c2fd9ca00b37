"""The pytest runs that this process is inside, whose mocks and rules hold for a `Harness()` that a helper makes.

The plugin imports this in every run, so it imports nothing itself.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_tfharness.model.choices import Choice

# Each function gives its run's current choices of what is mocked and real. A run inside another comes later.
runs: list[Callable[[], Sequence[Choice]]] = []
# Each makes the `RunnerHooks` of a feature that no workspace inside its run may go without.
hook_makers: list[Callable[[Any], Any]] = []


def choices() -> list[Choice]:
    return [choice for run in runs for choice in run()]
