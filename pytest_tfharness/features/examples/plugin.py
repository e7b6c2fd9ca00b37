"""The options of `--tfh-examples` and `tfharness check`. This module loads in every pytest run."""

from __future__ import annotations

import argparse
import re
import sys

import pytest

from pytest_tfharness.testrun import options
from pytest_tfharness.testrun.setup import setup_of

_ON_ONE_WORKSPACE = re.compile(r"(.*::)(?:applies|settles|destroys)(\[.*\])?")


def pytest_addoption(parser: pytest.Parser) -> None:
    what = "Test that each matching folder applies, settles, upgrades and destroys. May be repeated."
    options.add_option(parser, "examples", "GLOB", what, repeatable=True)
    since = "The release that upgrades and interfaces are compared with, or none. Default: the newest tag."
    options.add_option(parser, "baseline", "REF", since)
    expected = "A test that is expected to fail, such as examples/old::upgrades. May be repeated."
    options.add_option(parser, "expected_failures", "TEST", expected, repeatable=True, by_line=True)
    # This is how `tfharness check` hands its folder over.
    parser.getgroup("tfharness").addoption("--tfh-check", help=argparse.SUPPRESS)


def pytest_configure(config: pytest.Config) -> None:
    if listed := options.values(config, "expected_failures"):
        from pytest_tfharness.features.examples.expected import ExpectedFailures

        config.pluginmanager.register(ExpectedFailures(listed), "tfharness-expected-failures")
    if sys.platform == "win32" or not (options.values(config, "examples") or config.getoption("tfh_check")):
        return
    from pytest_tfharness.features.examples.collection import Collection
    from pytest_tfharness.features.examples.selection import select

    config.pluginmanager.register(Collection(config, select(config)), "tfharness-examples")
    setup_of(config).kept_together.append(_ON_ONE_WORKSPACE)
