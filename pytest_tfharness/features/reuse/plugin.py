"""The options of `--tfh-reuse`. This module loads in every pytest run."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_tfharness.model.notes import LEFT_BEHIND
from pytest_tfharness.testrun import options, rootdir
from pytest_tfharness.testrun.setup import Allocators, setup_of

if TYPE_CHECKING:
    from pytest_tfharness.journal.group import Group


def pytest_addoption(parser: pytest.Parser) -> None:
    what = "Leave workspaces up after the run, and take up those that the last such run left."
    options.add_switch(parser, "reuse", what)
    what = "With --tfh-reuse, take a workspace up although its credentials or settings have changed."
    options.add_switch(parser, "ignore_environment", what)


def pytest_configure(config: pytest.Config) -> None:
    options.check_switch(config, "ignore_environment")
    setup = setup_of(config)
    setup.opt_outs["reuse"] = "To reuse, pass --tfh-reuse."

    def make_allocators(group: Group) -> Allocators:
        from pytest_tfharness.features.reuse.owners import ReuseAllocators

        return ReuseAllocators(config, group)

    def store_folder() -> list[Path]:
        from pytest_tfharness.engine.home import Home
        from pytest_tfharness.features.reuse.store import ReuseStore

        return [ReuseStore.of(rootdir.project(config), Home.locate()).journal.folder]

    if options.is_on(config, "reuse"):
        setup.make_allocators, setup.summarised = make_allocators, store_folder


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    if options.is_on(config, "reuse") and not hasattr(config, "workerinput") and sys.platform != "win32":
        from pytest_tfharness.features.reuse.store import still_up

        if lines := still_up(rootdir.project(config)):
            terminalreporter.section("tfharness: still up for reuse")
            terminalreporter.write_line("\n".join(lines))
            setup_of(config).add_to_summary(LEFT_BEHIND, "\n".join(["Still up for reuse:", *lines]))
