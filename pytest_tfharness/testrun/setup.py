"""What the plugin and the features have set up for a run, before any test has wanted `tf`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_tfharness.journal.group import Group
    from pytest_tfharness.testrun.allocators import Allocators
    from pytest_tfharness.workspace.runner import Runner
    from pytest_tfharness.workspace.runner_hooks import RunnerHooks


class Setup:
    def __init__(self) -> None:
        # The fixtures that are being set up, innermost last. The last one owns a workspace that is made now.
        self.setting_up: list[pytest.FixtureRequest] = []
        # Each gives every new workspace one feature's hooks.
        self.hook_makers: list[Callable[[Runner], RunnerHooks]] = []
        self.make_allocators: Callable[[Group], Allocators] | None = None
        # The marker's arguments that take only False, each with what to say if a test gives it another value.
        self.opt_outs: dict[str, str] = {}
        # Gives the folders of the journal that a feature speaks of itself at the end of the run.
        self.summarised: Callable[[], list[Path]] = list


_SETUP = pytest.StashKey[Setup]()


def setup_of(config: pytest.Config) -> Setup:
    if _SETUP not in config.stash:
        config.stash[_SETUP] = Setup()
    return config.stash[_SETUP]
