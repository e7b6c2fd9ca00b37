"""The default "returns". This module loads in every pytest run."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from pytest_tfharness.testrun.setup import setup_of

if TYPE_CHECKING:
    from pytest_tfharness.workspace.runner import Runner
    from pytest_tfharness.workspace.runner_hooks import RunnerHooks


def pytest_configure(config: pytest.Config) -> None:
    setup_of(config).default_keys.append("returns")
    setup_of(config).hook_makers.append(_default_rules)


def _default_rules(runner: Runner) -> RunnerHooks:
    from pytest_tfharness.workspace.runner_hooks import RunnerHooks

    if "returns" not in runner.defaults:
        return RunnerHooks()
    from pytest_tfharness.features.mocks.default_rules import DefaultRules

    return DefaultRules(runner)
