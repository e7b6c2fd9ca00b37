"""What one command covered."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tfharness.coverage.dynamic import SentBlocks
from pytest_tfharness.coverage.instances import InstanceJudge
from pytest_tfharness.coverage.modules import Finding, ModuleTree
from pytest_tfharness.coverage.observations import Observation
from pytest_tfharness.coverage.rules import failed_rules
from pytest_tfharness.coverage.runs import RunBlock, RunJudge, read_run_blocks
from pytest_tfharness.coverage.tally import Tally
from pytest_tfharness.debug import log
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.model import diagnostics, values
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.events import Event, began_changing
from pytest_tfharness.model.result import Result
from pytest_tfharness.model.state import State
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.staging import Staged

_TARGETED = ("Resource targeting is in effect", "Applied changes may be incomplete")


@dataclass(frozen=True)
class Meter:
    """Measures one copy's commands. `aliases` has the user's own name for each file that Terragrunt has moved."""

    tally: Tally
    engine: Engine
    aliases: Mapping[Path, str]
    # The modules that each saved plan was made from. Its apply runs those, whatever the copy has by then.
    _planned: dict[CommandSpec, ModuleTree] = field(default_factory=dict)

    def measure(self, spec: CommandSpec, env: Mapping[str, str], staged: Staged) -> Measurement:
        tree = (spec.planned_by and self._planned.get(spec.planned_by)) or ModuleTree.of(self.engine, staged.root, env)
        if spec.value("out"):
            self._planned[spec] = tree
        return Measurement(self.tally, spec, tree, staged, self.aliases)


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
        if not spec.exercises:
            return
        if spec.name == "test" and result.events:
            judge = RunJudge(self.tree, self._runs, outcome.samples, relayed=not outcome.native)
            yield from judge.findings([*result.events, *map(Event, outcome.withheld)])
            return
        yield from failed_rules(self.tree, _diagnostics(result))
        # An apply that has begun to change things had a plan that succeeded. A saved plan has been counted already.
        planned = result.ok or (began_changing(result.events) and not spec.saved_plan)
        if spec.name in ("plan", "apply", "test") and planned and not spec.refresh_only:
            if observation := self._observation(ending):
                yield from InstanceJudge(self.tree, observation, SentBlocks(outcome.samples)).findings(self.tree.root)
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
    """With the engine's own names for files, which `Result.diagnostics` has replaced."""
    if result.events:
        return [diagnostics.from_json(event["diagnostic"]) for event in result.events if event.type == "diagnostic"]
    if result.command[0] == "validate" and (document := values.json_document(result.stdout, "diagnostics")):
        return list(map(diagnostics.from_json, json.loads(document)["diagnostics"]))
    return [*diagnostics.from_text(result.stdout), *diagnostics.from_text(result.stderr)]
