"""Lets any workspace's variables hold `tf.unknown`. This module loads in every pytest run."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from pytest_tfharness.testrun.setup import setup_of

if TYPE_CHECKING:
    from pytest_tfharness.workspace.runner import Runner
    from pytest_tfharness.workspace.runner_hooks import RunnerHooks


def pytest_configure(config: pytest.Config) -> None:
    setup_of(config).hook_makers.append(_unknown_variables)


def _unknown_variables(runner: Runner) -> RunnerHooks:
    from pytest_tfharness.features.unknowns.variables import UnknownVariables

    return UnknownVariables(runner)
