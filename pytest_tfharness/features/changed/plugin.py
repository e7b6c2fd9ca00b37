"""The option `--tfh-changed`. This module loads in every pytest run."""

from __future__ import annotations

import pytest

from pytest_tfharness.testrun import options


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_option(parser, "changed", "REF", "Deselect the tests that no change since this git ref can affect.")


def pytest_configure(config: pytest.Config) -> None:
    if (ref := options.value(config, "changed")) and not config.getoption("help"):
        from pytest_tfharness.model.errors import require_posix

        require_posix()
        from pytest_tfharness.features.changed.selection import Selection

        config.pluginmanager.register(Selection(config, ref), "tfharness-changed")
