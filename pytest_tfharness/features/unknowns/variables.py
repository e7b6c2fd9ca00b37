"""No engine takes an unknown variable. So it gets the value, and the stack reads a local which hides that."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytest_tfharness.client.operation import Finished
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.features.unknowns.detours import LOCALS_FILE, set_detours
from pytest_tfharness.features.unknowns.hiding import hiding_locals
from pytest_tfharness.model.engine import is_tofu
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.state import State
from pytest_tfharness.model.values import UNKNOWN, Deferred
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Overrides, RunCommand
from pytest_tfharness.stacks.references import Ref
from pytest_tfharness.workspace.deferrals import Deferrals, deferred_in
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.runner_hooks import RunnerHooks


def unknown(value: object) -> Deferred:
    if value is UNKNOWN:
        raise UsageError('tf.unknown() takes the value that the apply is to get, as in tf.unknown("vpc-0abc").')
    return Deferred(value)


class UnknownVariables(RunnerHooks):
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._deferrals = Deferrals(runner, "variables")

    def adapt_copy(self, spec: CommandSpec, variables: Mapping[str, Any], mocked_refs: list[Ref] | None) -> Overrides:
        runner, copy = self._runner, self._runner.copy
        given = {name: value for name, value in variables.items() if any(deferred_in(value, (name,)))}
        if given and runner.state.wrapper:
            raise UsageError(
                f'tf.unknown() cannot be used for "{min(given)}" of "{runner.name}", since {runner.state.wrapper}'
                " writes the unit's source anew.\n  Test its module with tf.workspace()."
            )
        matters = self._deferrals.matter_to(spec)
        resolved = runner.variables.resolved(given, spec, mocked_refs, ()) if matters else {}
        places = self._deferrals.unknown_to(spec, given, resolved)
        # A command that is running may not have read the copy yet, and a scratch copy may repeat its original's.
        may_undo = not (runner.read_only or runner.state.commands or runner.state.scratch)
        if places or (may_undo and (copy.root / LOCALS_FILE).exists()):
            set_detours(copy.root, copy.staged.tree, {str(steps[0]) for steps in places}, tofu=is_tofu(copy.engine))
        return {".": hiding_locals(copy.configuration().modules[0], places)} if places else {}

    def after_command(self, command: RunCommand, outcome: Outcome, finished: Finished, state: State | None) -> None:
        self._deferrals.take_in(command, finished.result)
