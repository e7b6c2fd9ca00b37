"""The option `--tfh-summary`. This module loads in every pytest run."""

from __future__ import annotations

from pathlib import Path

import pytest

from pytest_tfharness.testrun import options


def pytest_addoption(parser: pytest.Parser) -> None:
    what = "Append a Markdown summary to this file, such as $GITHUB_STEP_SUMMARY. With no file, write none."
    options.add_option(parser, "summary", "FILE", what, is_path=True, may_be_bare=True)


def pytest_configure(config: pytest.Config) -> None:
    if not (file := options.value(config, "summary")) or config.option.collectonly or config.option.help:
        return
    from pytest_tfharness.features.summary.workers import Sender
    from pytest_tfharness.features.summary.writer import Writer

    plugin = Sender() if hasattr(config, "workerinput") else Writer(config, Path(file))
    config.pluginmanager.register(plugin, "tfharness-markdown")
