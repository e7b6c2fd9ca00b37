"""What one command covered."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from pytest_tfharness.client.operation import Finished
from pytest_tfharness.config.module_tree import ModuleTree
from pytest_tfharness.config.run_blocks import RunBlock, read_run_blocks
from pytest_tfharness.debug import log
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.features.coverage.dynamic import SentBlocks
from pytest_tfharness.features.coverage.instance_judge import InstanceJudge
from pytest_tfharness.features.coverage.observations import Observation, Sample
from pytest_tfharness.features.coverage.run_judge import RunJudge
from pytest_tfharness.features.coverage.tally import Tally
from pytest_tfharness.features.coverage.verdicts import Finding, failed_conditions
from pytest_tfharness.model import diagnostics, values
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.events import Event, began_changing
from pytest_tfharness.model.result import Result
from pytest_tfharness.model.state import State
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.staging.staged import Staged
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.runner_hooks import RunnerHooks

_TARGETED = ("Resource targeting is in effect", "Applied changes may be incomplete")


class Meter(RunnerHooks):
    """Measures one copy's commands."""

    def __init__(self, tally: Tally, runner: Runner) -> None:
        self._tally = tally
        self._runner = runner
        # The modules that each saved plan was made from. Its apply runs those, whatever the copy has by then.
        self._planned: dict[CommandSpec, ModuleTree] = {}
        # By the command's number.
        self._running: dict[str, Measurement] = {}

    def before_command(self, command: RunCommand) -> RunCommand:
        spec, copy = command.spec, self._runner.copy
        if not self._runner.under_test or not _counts(spec):
            return command
        planned = spec.planned_by and self._planned.get(spec.planned_by)
        tree = planned or ModuleTree.of(copy.engine, copy.root, command.context.env)
        if spec.value("out"):
            self._planned[spec] = tree
        self._running[command.number] = Measurement(self._tally, spec, tree, copy.staged, copy.aliases)
        return structs.replace(command, detailed=True)

    def command_started(self, command: RunCommand) -> None:
        if measurement := self._running.get(command.number):
            measurement.begin()

    def after_command(self, command: RunCommand, outcome: Outcome, finished: Finished, state: State | None) -> None:
        if measurement := self._running.pop(command.number, None):
            measurement.end(outcome, finished.result, finished.shown.result if finished.shown else None, state)


def _counts(spec: CommandSpec) -> bool:
    """Whether a command is measured. The apply of somebody else's saved plan is not: its configuration is unknown."""
    known = spec.planned_by is not None or not spec.saved_plan
    return spec.name in ("apply", "plan", "refresh", "test", "validate") and not spec.destroys and known


@dataclass(frozen=True)
class _Ending:
    spec: CommandSpec
    outcome: Outcome
    result: Result
    shown: Result | None
    state: State | None


@dataclass
class Measurement:
    tally: Tally
    spec: CommandSpec
    tree: ModuleTree
    staged: Staged
    # The user's own name for each file that is elsewhere in the copy.
    aliases: Mapping[Path, str]
    _runs: Mapping[str, RunBlock] = field(default_factory=dict)

    def begin(self) -> None:
        """Read the configuration, while the engine is busy loading."""
        self.tree.read_local(self.tree.root)
        if self.spec.name == "test":
            self._runs = read_run_blocks(self.tree.root, self.spec.value("test-directory"), tofu=self.tree.tofu)

    def end(self, outcome: Outcome, result: Result, shown: Result | None, state: State | None) -> None:
        """`shown` is the `show` of its plan, and `state` is the state after its apply."""
        try:
            # What ran may be an `init` that failed, or may have flags from Terragrunt.
            ran = replace(
                CommandSpec.parse(outcome.args), env_flags=self.spec.env_flags, planned_by=self.spec.planned_by
            )
            self.tally.add(self._findings(_Ending(ran, outcome, result, shown, state)), self._origin)
        except Exception as error:
            # Coverage must not fail a test. The error's text could quote a value.
            log.debug("measuring %s failed", self.spec.name, exc_info=True)
            self.tally.note(
                f"A `{self.spec.name}` could not be measured ({type(error).__name__}), so some gaps may be false."
                " --tfh-debug logs why."
            )

    def _findings(self, ending: _Ending) -> Iterator[Finding]:
        spec, outcome, result = ending.spec, ending.outcome, ending.result
        if not _counts(spec):
            return
        samples = [found for found in outcome.details if isinstance(found, Sample)]
        if spec.name == "test" and result.events:
            judge = RunJudge(self.tree, self._runs, samples, relayed=not outcome.native)
            yield from judge.findings([*result.events, *map(Event, outcome.withheld)])
            return
        yield from failed_conditions(self.tree, _diagnostics(result))
        # An apply that has begun to change things had a plan that succeeded. A saved plan has been counted already.
        planned = result.ok or (began_changing(result.events) and not spec.saved_plan)
        if spec.name in ("plan", "apply", "test") and planned and not spec.refresh_only:
            if observation := self._observation(ending):
                yield from InstanceJudge(self.tree, observation, SentBlocks(samples)).findings(self.tree.root)
            else:
                self.tally.note(f"A `{spec.name}` ran without -json, so what it planned is not counted.")

    def _observation(self, ending: _Ending) -> Observation | None:
        spec, result, state = ending.spec, ending.result, ending.state
        # Terragrunt can also give the engine a target through its environment.
        observation = Observation(whole=spec.whole and not any(found.summary in _TARGETED for found in result.warnings))
        observation.add_events(result.events)
        complete = result.ok and observation.whole
        if ending.shown and (plan := values.json_document(ending.shown.stdout, "format_version")):
            observation.add_plan(values.loads(plan))
            return observation
        if state is not None:
            observation.add_state(state, complete=complete)
            # An engine that was stopped may have left the results of an earlier apply.
            if ending.outcome.orderly and not result.interrupted:
                observation.add_state_checks(state)
            if complete:
                return observation
        # Without a refresh, the events do not mention what stays as it is.
        if spec.value("refresh") is not None and not spec.is_on("refresh"):
            if state is None:
                observation.hidden.add("resource")
            observation.doubtful.update(map(without_keys, state or ()))
        return observation if result.events else None

    def _origin(self, file: Path) -> Path:
        tree = self.staged.tree
        if not file.is_relative_to(real := os.path.realpath(tree)):
            return file
        spelt = tree / file.relative_to(real)
        return Path(self.aliases.get(spelt) or self.staged.origin(spelt))


def _diagnostics(result: Result) -> list[Diagnostic]:
    """The diagnostics with the engine's own names for files, which `Result.diagnostics` has replaced."""
    if result.events:
        return diagnostics.from_events(result.events)
    if result.command[0] == "validate" and (document := values.json_document(result.stdout, "diagnostics")):
        return list(map(diagnostics.from_json, json.loads(document)["diagnostics"]))
    return [*diagnostics.from_text(result.stdout), *diagnostics.from_text(result.stderr)]
