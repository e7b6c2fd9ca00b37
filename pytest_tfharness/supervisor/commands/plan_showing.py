"""The `show` that reads a saved plan. Its engine loads while the plan is being made."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.supervisor.commands.launcher import Launcher, ReadyCommand
from pytest_tfharness.supervisor.commands.relaying import Providers
from pytest_tfharness.supervisor.job import Job


@dataclass
class PlanShowing:
    """Does nothing for a command that has no plan to show."""

    launcher: Launcher
    job: Job
    command: RunCommand
    providers: Providers
    _ready: ReadyCommand | None = None

    def begin(self) -> None:
        if self.command.show and not self._ready:
            # The plan's engine is running, and must be seen to its end. `finish` meets the same error, and raises it.
            with swallowed(HarnessError, OSError):
                self._ready = self._prepare(self.command.show)
                self.launcher.hold(self._ready)

    def finish(self, planned: Outcome) -> Outcome | None:
        file = self.command.show
        # A plan that failed on a condition is saved too, and its check results say where.
        if not file or not file.exists() or planned.interrupted or planned.killed:
            return None
        ready, self._ready = self._ready or self._prepare(file), None
        self.launcher.finish(self.job, ready)
        return self.job.outcomes.pop()

    def close(self) -> None:
        if self._ready:
            self.launcher.drop(self.job, self._ready)

    def _prepare(self, file: Path) -> ReadyCommand:
        plan = self.command
        spec = CommandSpec.parse(["show", "-json", str(file)]).of_saved_plan(plan.spec)
        context = replace(plan.context, env=without_cli_args(plan.context.env))
        return self.launcher.prepare(self.job, spec, context, number=f"{plan.number}-show", providers=self.providers)
