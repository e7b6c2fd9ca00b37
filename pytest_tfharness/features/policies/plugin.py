"""Declares the policy hooks and the marker's `policy=False`. This module loads in every pytest run."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from pytest_tfharness.features.policies import hookspecs
from pytest_tfharness.model import enclosing
from pytest_tfharness.testrun.setup import setup_of

if TYPE_CHECKING:
    from pytest_tfharness.workspace.runner import Runner
    from pytest_tfharness.workspace.runner_hooks import RunnerHooks

# What the policies have said against commands that ran in the background, for which nobody may ever wait.
_IN_BACKGROUND = pytest.StashKey[list[tuple["Runner", BaseException]]]()


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_IN_BACKGROUND] = in_background = []

    def reviewer(runner: Runner) -> RunnerHooks:
        from pytest_tfharness.features.policies.reviewer import Reviewer

        return Reviewer(config, runner, lambda objection: in_background.append((runner, objection)))

    setup = setup_of(config)
    setup.opt_outs["policy"] = "The policies hold for every test that does not waive them."
    setup.hook_makers.append(reviewer)
    enclosing.hook_makers.append(reviewer)
    config.add_cleanup(lambda: enclosing.hook_makers.remove(reviewer))


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Module | pytest.Class, name: str, obj: object) -> None:
    """pytest calls no hook that a test's own module defines, and says nothing."""
    if name not in (hookspecs.PLAN, hookspecs.STATE):
        return
    defined_here = getattr(obj, "__module__", None) == collector.module.__name__
    if defined_here and not collector.config.pluginmanager.is_registered(collector.obj):
        raise collector.CollectError(f"{name} is beside the tests, where pytest never calls it. Put it in conftest.py.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    yield
    in_background = item.config.stash[_IN_BACKGROUND]
    ended = [(runner, objection) for runner, objection in in_background if runner.state.fate]
    for each in ended:
        in_background.remove(each)
    # One that has been raised has a traceback.
    if unheard := [objection for _, objection in ended if objection.__traceback__ is None]:
        raise unheard[0]
