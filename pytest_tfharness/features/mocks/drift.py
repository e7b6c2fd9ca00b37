"""The test's end of `Workspace.drift` and `Workspace.vanish`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.mocks.questions import OutsideChange
from pytest_tfharness.features.mocks.requests import ChangeOutside, WasChangeFound
from pytest_tfharness.features.mocks.rules import as_data
from pytest_tfharness.journal.created import provider_in
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.state import stored_objects
from pytest_tfharness.workspace.runner import Runner


def drift(runner: Runner, address: str, values: Mapping[str, Any]) -> None:
    runner.state.secrets.learn_named(given := as_data(values, "drift()'s values"))
    _change(runner, "drift()", address, given)


def vanish(runner: Runner, address: str) -> None:
    _change(runner, "vanish()", address, None)


def _change(runner: Runner, method: str, address: str, values: Mapping[str, Any] | None) -> None:
    runner.require_writable(method)
    runner.state.require_open()
    state, decision = runner.read_state(), runner.decision()
    resource = state[address]
    found = next(
        (one for one in stored_objects(state) if one.address == address and "deposed" not in one.instance), None
    )
    if found is None:
        raise UsageError(f"{method} takes a resource, and {address} is a data source. Give that a rule with returns().")
    provider = provider_in(found.block.get("provider", ""))
    if provider not in decision.mocked and resource.type not in decision.mocked_types.get(provider, ()):
        raise UsageError(
            f'{method} needs a mock, and {address} of stack "{runner.name}" is real.'
            "\n  Change a real object through its service. A test that runs both ways can look at ws.mocked."
        )
    change = OutsideChange(provider, address, resource.type, found.instance, values)
    client = runner.state.client
    number = client.ask(ChangeOutside(runner.state.id, change))

    def unused() -> str | None:
        # A supervisor that has gone is reported as that.
        with swallowed(HarnessError):
            if not client.ask(WasChangeFound(number)):
                return (
                    f'no command saw the {method} of {address} in stack "{runner.name}".'
                    "\n  Only a refresh finds it. Plan or apply afterwards, without refresh=False or other targets."
                )
        return None

    runner.state.session.must_use(unused)
