"""Making a saved plan, reading it, and applying it."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from pytest_tfharness.client.operation import Finished
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.model import values
from pytest_tfharness.model.engine import garbled
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.plan import Plan
from pytest_tfharness.model.snapshot import CopyPaths
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.stacks.references import Ref
from pytest_tfharness.workspace.runner import Runner, Timeout
from pytest_tfharness.workspace.variables import Vars

MACHINE_READABLE = ("-input=false", "-json")


@dataclass(frozen=True)
class SavedPlan:
    """`mocked_refs` lists the references whose mocks went into it."""

    command: RunCommand
    file: Path
    mocked_refs: Sequence[Ref] = ()


@dataclass
class Planner:
    runner: Runner
    _saved: weakref.WeakKeyDictionary[Plan, SavedPlan] = field(default_factory=weakref.WeakKeyDictionary)

    def prepare(self, flags: Sequence[str], overlay: Vars, timeout: Timeout) -> SavedPlan:
        words, file = self._words(flags)
        mocked_refs: list[Ref] = []
        command = self.runner.prepare(words, overlay, timeout, mocked_refs=mocked_refs)
        return SavedPlan(structs.replace(command, show=file), file, mocked_refs)

    def replan(self, failed: RunCommand) -> Plan:
        """A plan with the variables of a command that failed."""
        words, file = self._words([])
        # The test's TF_CLI_ARGS were for its own command.
        context = replace(failed.context, env=without_cli_args(failed.context.env))
        saved = SavedPlan(structs.replace(failed, spec=CommandSpec.parse(words), context=context, show=file), file)
        return self.read(saved, self.runner.start(saved.command, internal=True).finish())

    def read(self, saved: SavedPlan, finished: Finished) -> Plan:
        plan = read_plan(self.runner, saved.command.spec, finished) if finished.plan is None else finished.plan
        # Only now does it count the attempts.
        plan.result = finished.result
        if saved.mocked_refs:
            saved.file.unlink(missing_ok=True)
        self._saved[plan] = saved
        return plan

    def prepare_apply(self, plan: Plan, flags: Sequence[str], timeout: Timeout) -> RunCommand:
        name = self.runner.name
        if not isinstance(plan, Plan) or plan not in self._saved:
            raise UsageError(f'apply() takes a plan that this workspace, "{name}", made; not {plan!r}.')
        saved = self._saved[plan]
        if saved.mocked_refs:
            raise UsageError(
                f'this plan for "{name}" was made with a mock for {saved.mocked_refs[0]!r}, so it cannot be applied.'
                "\n  Apply that stack first, as tf.apply_all() does."
            )
        return self.runner.prepare(["apply", *MACHINE_READABLE, *flags, str(saved.file)], None, timeout)

    def _words(self, flags: Sequence[str]) -> tuple[list[str], Path]:
        state = self.runner.state
        state.require_open()
        file = private_folder(state.folder / "plans") / f"{next(state.numbers)}.tfharness-plan"
        words = ["plan", *MACHINE_READABLE, f"-out={file}", *flags]
        if self.runner.read_only:
            # Several processes may plan a shared stack at once, and none of them writes to its state.
            words.append("-lock=false")
        return words, file


def read_plan(runner: Runner, spec: CommandSpec, finished: Finished) -> Plan:
    """`spec` is the command that made it."""
    raw, error = {}, finished.error
    if shown := finished.shown:
        error = error or shown.error
        if not shown.error:
            if (document := values.json_document(shown.result.stdout, "format_version")) is None:
                raise UsageError(f'the plan for "{runner.name}" cannot be read: {garbled(runner.copy.engine)}')
            raw = values.loads(document)
    return Plan(
        runner.name,
        raw,
        finished.result,
        error,
        runner.state.secrets,
        spec.refresh_only,
        copy_paths(runner),
        finished.doubts,
        destroy=spec.destroys,
        refresh=spec.value("refresh") is None or spec.is_on("refresh"),
        names=runner.state.names,
    )


def copy_paths(runner: Runner) -> list[CopyPaths]:
    """The engine may name the copy with its links resolved, or without."""
    root, runs = runner.copy.root, runner.state.folder.parent.parent
    return [CopyPaths(root, runs), CopyPaths(root.resolve(), runs.resolve())]
