"""Opens the session before the rest of the plugin is imported, so that the supervisor starts meanwhile."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tfharness.client.launch import SupervisorProcess
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import Home
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.testrun import options

if TYPE_CHECKING:
    from pytest_tfharness.client.session import Session
    from pytest_tfharness.journal.group import Group


def orders(config: pytest.Config) -> dict[str, Any]:
    """What xdist's controller says, in a worker."""
    return dict(getattr(config, "workerinput", {}).get("tfharness", {}))


def open_session(config: pytest.Config) -> Session:
    given, settings = orders(config), Settings.read(lambda name: options.value(config, name))
    home, process = Home.locate(), None
    # A worker may get no test that uses tf. If the start fails, the first such test reports it.
    if not given:
        with swallowed(HarnessError, OSError):
            process = SupervisorProcess(home)
    from pytest_tfharness.client.session import Session

    session = Session(settings, _group(given, home), given.get("member", ""), ahead=process)
    if process:
        _ = session.client
    return session


def _group(given: dict[str, Any], home: Home) -> Group:
    from pytest_tfharness.journal.group import Group

    if not given:
        return Group(os.urandom(8).hex(), home)
    beside_controller = given["place"] == [os.uname().nodename, str(home.runs)]
    return Group(given["group"], home, given["workers"], given["pid"] if beside_controller else None)
