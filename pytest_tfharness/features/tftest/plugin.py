"""Has pytest collect test files. This module loads in every pytest run."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_tfharness.testrun import options
from pytest_tfharness.testrun.setup import setup_of

if TYPE_CHECKING:
    from pytest_tfharness.workspace.runner import Runner
    from pytest_tfharness.workspace.runner_hooks import RunnerHooks

_TEST_FILE = re.compile(r"\.(?:tf|tofu)test\.(?:hcl|json)(?:::|$)")
_RUN = re.compile(r"(.*\.(?:tf|tofu)test\.(?:hcl|json))::[^\[]*(.*)")


def pytest_addoption(parser: pytest.Parser) -> None:
    what = "Collect each run block of .tftest.hcl files as a test. They can create real resources."
    options.add_switch(parser, "tftest", what)


def pytest_configure(config: pytest.Config) -> None:
    options.check_switch(config, "tftest")
    setup_of(config).hook_makers.append(_variables_of_tests)
    if options.is_on(config, "tftest") or any(map(_TEST_FILE.search, config.args)):
        setup_of(config).kept_together.append(_RUN)


def _variables_of_tests(runner: Runner) -> RunnerHooks:
    from pytest_tfharness.features.tftest.variables import VariablesOfTests

    return VariablesOfTests(runner)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Only when asked to, because these files can create real resources."""
    if not _TEST_FILE.search(file_path.name) or file_path.name.startswith("."):
        return None
    if not options.is_on(parent.config, "tftest") and not parent.session.isinitpath(file_path):
        return None
    from pytest_tfharness.model.errors import require_posix

    require_posix()
    from pytest_tfharness.features.tftest.items import TftestFile

    return TftestFile.from_parent(parent, path=file_path)
