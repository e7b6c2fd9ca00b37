"""Finds out what an apply would do before it starts, for the checks that the relay cannot make."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model import values
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.engine import garbled
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.relay.interceptors import Interceptor
from pytest_tfharness.supervisor.commands.launcher import Launcher
from pytest_tfharness.supervisor.commands.relaying import Providers
from pytest_tfharness.supervisor.job import Job

# The flags of an apply that decide its plan. The values that flags give to variables are in its variable files.
_PLANNING = {"destroy", "exclude", "exclude-file", "json", "parallelism", "refresh", "replace", "state", "target"}
_PLANNING |= {"target-file"}


class NotApplied(Exception):
    """The job's last outcome says why."""


@dataclass
class PlanCheck:
    """Runs nothing until `changes` is read."""

    launcher: Launcher
    job: Job
    command: RunCommand
    providers: Providers
    # Tells the test that its command is running, since it may be holding a call of the plan.
    launched: Callable[[], None]
    guards: Sequence[Interceptor] = ()

    @cached_property
    def changes(self) -> list[Mapping[str, Any]]:
        """Those of managed resources, as `show -json` gives them. Raises `NotApplied` if the plan fails."""
        spec = self.command.spec
        if spec.saved_plan:
            return self._show(spec.saved_plan, spec.planned_by)
        file = self.launcher.folder / f"check-{self.command.number}.tfharness-plan"
        flags = [f"-{name}={value}" for name, value in (*spec.env_flags, *spec.own_flags) if name in _PLANNING]
        plan = CommandSpec.parse(["plan", "-input=false", "-no-color", "-lock=false", f"-out={file}", *flags])
        try:
            self._run(plan)
            return self._show(str(file), plan)
        finally:
            file.unlink(missing_ok=True)

    def refuse(self, errors: Sequence[Diagnostic]) -> NoReturn:
        """Fail the command with these errors, as if its engine had."""
        job, command = self.job, self.command
        words, duration = list(command.spec.words), time.time() - job.started
        job.outcomes.append(Outcome(command.number, words, 1, job.started, duration, errors=list(errors)))
        raise NotApplied

    def _show(self, file: str, plan: CommandSpec | None) -> list[Mapping[str, Any]]:
        spec = CommandSpec.parse(["show", "-json", file])
        output = self._run(spec.of_saved_plan(plan) if plan else spec)
        document = values.json_document(output.read(output.stdout).decode("utf-8", "replace"), "format_version")
        output.stdout.unlink()
        if document is None:
            raise HarnessError(f"the plan cannot be checked: {garbled(self.launcher.engine)}")
        return [change for change in values.loads(document).get("resource_changes", ()) if change["mode"] == "managed"]

    def _run(self, spec: CommandSpec) -> CommandOutput:
        context = replace(self.command.context, env=without_cli_args(self.command.context.env))
        ready = self.launcher.prepare(self.job, spec, context, providers=self.providers, guards=self.guards)
        if not self.launcher.finish(self.job, ready, launched=self.launched).ok:
            raise NotApplied
        self.job.outcomes.pop()
        return ready.output
