"""The rules that `tf_defaults` gives to every workspace, under "returns"."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_tfharness.features.mocks.rules import Values, as_data, rules_of
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.runner_hooks import RunnerHooks

_EXAMPLE = '\n  For example: {"returns": {"aws": {"data.aws_ami": {"id": "ami-1"}}}}'


class DefaultRules(RunnerHooks):
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._given = {
            provider: {name: _checked(name, values) for name, values in _by_name(types, "types to values").items()}
            for provider, types in _by_name(runner.defaults["returns"], "providers to types").items()
        }

    def before_command(self, command: RunCommand) -> RunCommand:
        state, rules = self._runner.state, rules_of(self._runner)
        if state.choices and not rules.defaults:
            rules.add_defaults(state.client, state.id, self._given)
        return command


def _by_name(given: object, what: str) -> Mapping[str, object]:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise UsageError(
            f'in tf_defaults, "returns" needs a dict of {what}, not this {type(given).__name__}.{_EXAMPLE}'
        )
    return given


def _checked(name: str, values: object) -> Values:
    return values if callable(values) else as_data(values, f'in tf_defaults, "returns" for "{name}"')
