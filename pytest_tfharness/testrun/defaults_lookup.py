"""Finds the value of `tf_defaults` for whichever test or fixture is making a workspace.

`tf` cannot simply request that fixture: it lasts for the session, so it would refuse an override with a narrower scope,
and would never see a second one in another folder.
"""

# pytest has no public way to ask which definitions of a fixture a test can see.
# ruff: noqa: SLF001

from __future__ import annotations

import inspect
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_tfharness.model.choices import Choice, mock_names
from pytest_tfharness.testrun.default_choices import NAME, choice_in, choices_at, definitions, overrides
from pytest_tfharness.testrun.setup import FixtureSetup, setup_of
from pytest_tfharness.testrun.tracebacks import skip_test
from pytest_tfharness.workspace.spec import Defaults


class DefaultsLookup:
    """`of_run` is what the options have mocked and real, and `sources` are the run's own module sources."""

    def __init__(
        self, setting_up: Sequence[FixtureSetup], of_run: Sequence[Choice], sources: Mapping[str, Path]
    ) -> None:
        self._setting_up = setting_up
        self._of_run = of_run
        self._sources = sources
        # The running test, until its teardown, when pytest sets up no more fixtures.
        self._item: pytest.Item | None = None
        self._last = Defaults()

    def current(self) -> Defaults:
        """With the run's choices and sources before the fixtures' own."""
        defaults = self._of_fixtures()
        sources = {**self._sources, **defaults.module_sources}
        return replace(defaults, choices=[*self._of_run, *defaults.choices], module_sources=sources)

    def _of_fixtures(self) -> Defaults:
        if self._setting_up:
            fixture = self._setting_up[-1]
            test = fixture.test
            # The defaults may be made from a stack's outputs, and so that stack cannot wait for them.
            if not overrides(test) or fixture.definition.argname in requested_by(NAME, test):
                return Defaults(choices=choices_at(test, fixture))
            self._last = _read(fixture.request, test, fixture)
        elif item := self._item:
            self._last, self._item = _read(_request_of(item), item) if overrides(item) else Defaults(), None
        return self._last

    def adopt_running_test(self, item: pytest.Item) -> None:
        self._item = item

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._item = item
        yield
        marks = list(item.iter_markers("tfharness"))
        mocked = mock_names(self._of_fixtures().choices) if marks else ()
        if mocked and any(mark.kwargs.get("mock") is False for mark in marks):
            reason = f"needs real providers, and tf_defaults mocks {', '.join(mocked)}"
            skip_test(reason)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        self._item = None


def requested_by(fixture: str, item: pytest.Item) -> set[str]:
    """That fixture's name, and those of all that it requests, directly or not."""
    names = [fixture]
    for name in names:
        names += {other for found in definitions(name, item) for other in found.argnames} - set(names)
    return set(names)


def _read(request: pytest.FixtureRequest, item: pytest.Item, asking: FixtureSetup | None = None) -> Defaults:
    given = request.getfixturevalue(NAME)
    # A relative path is looked for beside each of the fixtures, the innermost first, and then from rootdir.
    folders = [Path(inspect.getfile(found.func)).parent for found in reversed(overrides(item))]
    defaults = Defaults.read(given, [*folders, item.config.rootpath], setup_of(item.config).default_keys)
    choices = choices_at(item, asking)
    # A test's own parameter can take the fixture's place.
    if not (cached := overrides(item)[-1].cached_result) or cached[0] is not given:
        choices.append(choice_in(given, choices))
    return replace(defaults, choices=choices)


def _request_of(item: Any) -> pytest.FixtureRequest:
    """A test file's run is no Python test, so it is given fixtures in the way that a doctest is."""
    if not getattr(item, "_request", None):
        from _pytest.fixtures import TopRequest

        item._fixtureinfo = item.session._fixturemanager.getfixtureinfo(node=item, func=None, cls=None)
        return TopRequest(item, _ispytest=True)
    request: pytest.FixtureRequest = item._request
    return request
