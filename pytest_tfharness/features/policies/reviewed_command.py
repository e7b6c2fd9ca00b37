"""Has a plan saved and shown, and makes an apply wait until the test's process approves of its plan.

Both halves of such an apply are one job and write to one file, so a time limit, an interrupt and a test that follows
the events all meet one command.
"""

from __future__ import annotations

import concurrent.futures
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from msgspec import structs

from pytest_tfharness.engine.command import CommandSpec, Flags
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.features.policies.requests import WAITING, WaitingApply
from pytest_tfharness.journal.output import CommandOutput, Excerpt
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.events import Event, parse_events
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.supervised_workspace import SupervisedWorkspace

_TICK = 0.1
_VARIABLES = {"var", "var-file"}
# The flags of an apply that only one of its halves takes. Any other goes to both, where the engine may refuse it.
_OF_PLAN = {"destroy", "exclude", "exclude-file", "invoke", "refresh", "refresh-only", "replace", "target"}
_OF_PLAN |= {"target-file", *_VARIABLES}
_OF_APPLY = {"auto-approve", "backup", "state-out", "suppress-forget-errors"}
# Terraform's warning about a `TF_VAR_` that the plan had a better value for.
_ABOUT_SAVED_PLAN = "Ignoring variable when applying a saved plan"


@dataclass
class ReviewedCommand:
    workspace: SupervisedWorkspace
    job: Job
    command: RunCommand
    proceed: Callable[[RunCommand], None]

    def run(self) -> None:
        command = self.command
        file = private_folder(self.workspace.folder / "plans") / f"{command.number}-reviewed.tfharness-plan"
        try:
            if command.spec.name == "plan":
                self._plan(file)
            else:
                self._apply(file)
        finally:
            file.unlink(missing_ok=True)

    def _plan(self, file: Path) -> None:
        command, spec = self.command, self.command.spec
        if out := spec.value("out"):
            file = command.context.root / out
        else:
            spec = CommandSpec.parse([*spec.words, f"-out={file}"], command.context.env)
        self.proceed(structs.replace(command, spec=spec, show=command.show or file))

    def _apply(self, file: Path) -> None:
        command, job, key = self.command, self.job, (self.command.workspace, self.command.number)
        WAITING[key] = waiting = WaitingApply()
        try:
            planned = self._show_saved() if command.spec.saved_plan else self._make_plan(file)
            if planned is None:
                return
            waiting.planned.set_result(replace(planned, secrets=list(self.workspace.relaying.secrets)))
            while concurrent.futures.wait([waiting.approved], _TICK).not_done:
                job.check_wanted()
        finally:
            del WAITING[key]
            if not waiting.planned.done():
                waiting.planned.set_result(None)
        if not waiting.approved.result():
            refusal = Diagnostic("error", "A policy refused the plan", "Nothing was applied.")
            job.outcomes.append(replace(planned, exit_code=1, shown=None, errors=[refusal]))
        elif command.spec.saved_plan:
            self.proceed(command)
        else:
            self._apply_plan(file, planned)

    def _show_saved(self) -> Outcome | None:
        """None if that fails, and the job's last outcome then says why."""
        spec = self.command.spec
        show = replace(CommandSpec.parse(["show", "-json", str(spec.saved_plan)]), planned_by=spec.planned_by)
        self.proceed(structs.replace(self._own(show), number=f"{self.command.number}-show"))
        if not self.job.outcomes[-1].ok:
            return None
        shown = self.job.outcomes.pop()
        return replace(shown, number=self.command.number, shown=shown)

    def _make_plan(self, file: Path) -> Outcome | None:
        """Likewise."""
        outcomes = self.job.outcomes
        self.proceed(structs.replace(self._own(self._planning(file)), show=file))
        planned = outcomes.pop()
        if planned.ok and planned.shown and planned.shown.ok and not self._has_errors():
            return planned
        if planned.ok and planned.shown and not planned.shown.ok:
            outcomes.append(planned.shown)
        else:
            outcomes.append(replace(planned, args=self._args(), exit_code=planned.exit_code or 1, shown=None))
        return None

    def _has_errors(self) -> bool:
        """Terraform 1.15 reports a variables file that does not parse, plans without it, and exits with 0."""
        return any(event.get("@level") == "error" for event in self._output.events())

    def _apply_plan(self, file: Path, planned: Outcome) -> None:
        spec, output = self.command.spec, self._output
        length = len(output.read(output.stdout))
        applying = CommandSpec.parse(["apply", *_words(spec.env_flags + spec.own_flags, _OF_PLAN), str(file)])
        self.proceed(self._own(applying.of_saved_plan(self._planning(file))))
        applied = self.job.outcomes[-1]
        stdout, stderr = output.for_result(spec)
        if not stdout.omitted_lines:
            stdout = Excerpt(b"".join(as_one_apply(stdout.content[:length], stdout.content[length:])))
        self.job.outcomes[-1] = replace(
            applied,
            args=self._args(),
            started=planned.started,
            duration=applied.started + applied.duration - planned.started,
            output=None if stdout.omitted_lines else (stdout, stderr),
            notes=[*planned.notes, *applied.notes],
            details=[*planned.details, *applied.details],
        )

    def _planning(self, file: Path) -> CommandSpec:
        """The variables of `TF_CLI_ARGS` are in the command's files, where the test's own can override them."""
        spec = self.command.spec
        flags = [*_words(spec.env_flags, _OF_APPLY | _VARIABLES), *_words(spec.own_flags, _OF_APPLY)]
        return CommandSpec.parse(["plan", *flags, f"-out={file}"])

    def _own(self, spec: CommandSpec) -> RunCommand:
        context = self.command.context
        return structs.replace(self.command, spec=spec, context=replace(context, env=without_cli_args(context.env)))

    def _args(self) -> list[str]:
        """Those that the apply would have had in one piece."""
        spec = self.command.spec
        return spec.argv(self.workspace.launcher.variable_flags(spec, self.command.context))

    @property
    def _output(self) -> CommandOutput:
        return CommandOutput(self.workspace.folder, self.command.number)


def _words(flags: Flags, without: Container[str]) -> list[str]:
    """The engines refuse `-no-color=true`."""
    return [f"-{name}" if value == "true" else f"-{name}={value}" for name, value in flags if name not in without]


def as_one_apply(of_plan: bytes, of_apply: bytes) -> Iterator[bytes]:
    """The lines of both, less the events that an apply in one piece would not have given."""
    warned = []
    for line in of_plan.splitlines(keepends=True):
        said: Mapping[str, Any] = next(
            (event["diagnostic"] for event in parse_events(line) if event.type == "diagnostic"), {}
        )
        # The apply evaluates each `check` block again.
        if not ((said.get("snippet") or {}).get("context") or "").startswith('check "'):
            warned += [said] if said else []
            yield line
    for line in of_apply.splitlines(keepends=True):
        event = next(iter(parse_events(line)), Event({}))
        said = event.get("diagnostic") or {}
        repeated = event.type in ("version", "planned_change") or said in warned
        if not (repeated or said.get("summary") == _ABOUT_SAVED_PLAN):
            yield line
