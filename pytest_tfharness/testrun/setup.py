"""What the plugin and the features have set up for a run, before any test has wanted `tf`."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tfharness.model.notes import Note

if TYPE_CHECKING:
    from pytest_tfharness.journal.group import Group
    from pytest_tfharness.workspace.allocation import Allocator
    from pytest_tfharness.workspace.runner import Runner
    from pytest_tfharness.workspace.runner_hooks import RunnerHooks
    from pytest_tfharness.workspace.spec import WorkspaceSpec


class FixtureSetup:
    """One setting up of a fixture. `test` is the one that it was first needed for."""

    def __init__(self, request: pytest.FixtureRequest, definition: pytest.FixtureDef[Any], test: pytest.Item) -> None:
        self.request = request
        self.definition = definition
        self.test = test


Owner = pytest.Item | FixtureSetup


class Allocators:
    """Says which allocator each test and fixture has. A feature can put its own in `Setup`."""

    def of(self, owner: Owner | None) -> Allocator:
        """None stands for the whole run, which owns the shared stacks."""
        from pytest_tfharness.workspace.allocation import Allocator

        return Allocator()

    def leave(self, owner: object) -> None:
        """The owner's workspaces are gone."""


class Setup:
    def __init__(self) -> None:
        # The fixtures that are being set up, innermost last. The last one owns a workspace that is made now.
        self.setting_up: list[FixtureSetup] = []
        # The test that is running, or else the file or folder that is being collected.
        self.node: pytest.Item | pytest.Collector | None = None
        # The tests that use `tf`, even those that were then deselected.
        self.collected: list[pytest.Function] = []
        # Each gives every new workspace one feature's hooks.
        self.hook_makers: list[Callable[[Runner], RunnerHooks]] = []
        # Makes the `Workspace` for a runner that no `Harness` has made.
        self.make_handle: Callable[[Runner, WorkspaceSpec], object] = lambda runner, spec: None
        # The keys that `tf_defaults` may give besides the core's. Their values are in `Runner.defaults`.
        self.default_keys: list[str] = []
        self.make_allocators: Callable[[Group], Allocators] = lambda group: Allocators()
        # The marker's arguments that take only False, each with what to say if a test gives it another value.
        self.opt_outs: dict[str, str] = {}
        # The options that judge the run as a whole, so that no test may be left out to save time.
        self.needs_every_test: list[str] = []
        # Gives the folders of the journal that a feature speaks of itself at the end of the run.
        self.summarised: Callable[[], list[Path]] = list
        # Those for every workspace. The default "module_sources" wins over them.
        self.module_sources: dict[str, Path] = {}
        # Tests whose ids match one of these, with the same groups, go to the same xdist worker.
        self.kept_together: list[re.Pattern[str]] = []
        # What a summary of the run is to say besides the tests' results.
        self.summary: list[Note] = []

    def add_to_summary(self, heading: str, text: str) -> None:
        """Hand over plain text, from any process. It is masked later, and shown once however many workers give it."""
        if text:
            self.summary.append(Note(text, heading))


_SETUP = pytest.StashKey[Setup]()


def setup_of(config: pytest.Config) -> Setup:
    if _SETUP not in config.stash:
        config.stash[_SETUP] = Setup()
    return config.stash[_SETUP]
