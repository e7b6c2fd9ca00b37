"""The options of `--tfh-cov`. This module loads in every pytest run."""

from __future__ import annotations

import sys

import pytest

from pytest_tfharness.testrun import options
from pytest_tfharness.testrun.setup import setup_of


def pytest_addoption(parser: pytest.Parser) -> None:
    what = "Measure which of the configuration under this folder the tests exercise. May be repeated."
    options.add_option(parser, "cov", "DIR", what, repeatable=True, is_path=True)
    where = "term, html:DIR, xml:FILE or lcov:FILE. May be repeated. Default: term."
    options.add_option(parser, "cov_report", "TYPE", where, repeatable=True)
    options.add_option(parser, "cov_fail_under", "N", "Fail the run if the coverage is below this percentage.")


def pytest_configure(config: pytest.Config) -> None:
    if not options.value(config, "cov"):
        # In the ini file or the environment, these can wait for a run that measures.
        for flag in filter(config.getoption, ("--tfh-cov-report", "--tfh-cov-fail-under")):
            raise pytest.UsageError(f"{flag} needs --tfh-cov, to name the folder to measure.")
    elif sys.platform != "win32":
        from pytest_tfharness.features.coverage.coverage_plugin import CoveragePlugin

        config.pluginmanager.register(plugin := CoveragePlugin(config), "tfharness-coverage")
        setup_of(config).hook_makers.append(plugin.meter_for)
        if options.value(config, "cov_fail_under") is not None:
            setup_of(config).needs_every_test.append("--tfh-cov-fail-under")
