"""What a Terragrunt unit is told of its dependencies' outputs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from pytest_tfharness.client.operation import Finished
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.features.terragrunt.exclusion import Exclusion
from pytest_tfharness.features.terragrunt.mock_outputs import CONSULTED, Consulted, MockUse
from pytest_tfharness.features.terragrunt.record import NAME, WRAPPER, Unit
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.model import values
from pytest_tfharness.model.errors import Reason
from pytest_tfharness.model.state import State
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.stacks.graph import GraphNode, dependency_graph
from pytest_tfharness.stacks.references import Ref
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.runner_hooks import RunnerHooks

if TYPE_CHECKING:
    from pytest_tfharness.features.terragrunt.reading import Dependency

_Outputs = Mapping[str, Any]


@dataclass
class UnitDependencies:
    """`source` is the user's own path for the unit. Each block comes with the workspace that stands for it."""

    source: Path
    stored: Unit
    # The folder of its workspace, from which the paths in `stored` start.
    folder: Path
    blocks: Sequence[tuple[Dependency, Runner]]
    exclusion: Exclusion
    # A unit must stay destroyable when one that fed it has gone.
    _last_read: dict[Runner, _Outputs] = field(default_factory=dict)

    def outputs(self, spec: CommandSpec) -> dict[Runner, _Outputs | None]:
        """Each dependency's `output -json`, or None if it is not applied. The unit's own come last."""
        direct = [runner for _, runner in self.blocks]
        # Where a dependency has no stub, Terragrunt evaluates it and asks for the outputs that it needs in turn.
        further = [each for each in dependency_graph(direct) if each not in direct]
        found = {each: _applied_outputs(each) for each in (*further, *direct) if unit_of(each)}
        self._last_read.update({runner: outputs for runner, outputs in found.items() if outputs is not None})
        return {**found, **self._last_read} if spec.destroys or not spec.evaluates else found

    def consulted(self, outputs: Mapping[Runner, _Outputs | None]) -> list[Consulted]:
        reading = [(block, runner, outputs[runner]) for block, runner in self.blocks if block.reads_outputs]
        # A stack has outputs if any of its units has.
        with_outputs = {block.stack for block, _, found in reading if found and block.stack}
        return [
            Consulted(
                self.path_to(runner),
                block.name or runner.name,
                list(found or ()),
                reason=_why_unapplied(runner) if found is None else None,
                empty=found is None or not (found or block.stack in with_outputs),
            )
            for block, runner, found in reading
        ]

    def path_to(self, runner: Runner) -> str:
        other = unit_of(runner)
        assert other
        return os.path.relpath(other.source, self.source)


@dataclass(frozen=True, eq=False, repr=False)
class _MockOutput(Ref):
    """Stands in a plan's list of mocks for those that Terragrunt used."""

    what: str = ""

    def __repr__(self) -> str:
        return self.what


@dataclass
class UnitHooks(RunnerHooks):
    unit: UnitDependencies
    runner: Runner
    # Each plan's list of mocks, by its command's words. Only the supervisor can find out whether it used any.
    _mocked_refs: dict[tuple[str, ...], list[Ref]] = field(default_factory=dict)

    def attachments(self, spec: CommandSpec, mocked_refs: list[Ref] | None) -> dict[str, str]:
        if mocked_refs is not None:
            self._mocked_refs[spec.words] = mocked_refs
        found, store = self.unit.outputs(spec), self.runner.variables.store
        by_path = {self.unit.path_to(runner): outputs or {} for runner, outputs in found.items()}
        attached = {NAME: store(values.dumps(by_path).encode(), ".outputs.json")}
        if consulted := self.unit.consulted(found):
            attached[CONSULTED] = store(msgspec.json.encode(consulted), ".consulted.json")
        return attached

    def after_command(self, command: RunCommand, outcome: Outcome, finished: Finished, state: State | None) -> None:
        used = [_MockOutput(self.runner, None, what=use.what) for use in outcome.details if isinstance(use, MockUse)]
        self._mocked_refs.get(command.spec.words, []).extend(used)

    def left_out_of_graph(self, command: str) -> dict[GraphNode, str]:
        exclusion, runner = self.unit.exclusion, self.runner
        if not exclusion.covers(command):
            return {}
        needed = [each for block, each in self.unit.blocks if block.declared and exclusion.with_dependencies]
        return {**dict.fromkeys(needed, f'the exclude block of "{runner.name}"'), runner: "its exclude block"}

    def extend_entry(self, entry: Entry) -> None:
        """For a scratch copy, Terragrunt still runs in the original: its working folder is named after the unit's."""
        folder = os.path.relpath(self.unit.folder / self.unit.stored.folder, entry.folder)
        entry.wrapper = WRAPPER
        entry.set_part(replace(self.unit.stored, folder=folder))


def unit_of(runner: Runner) -> UnitDependencies | None:
    return next((hook.unit for hook in runner.hooks if isinstance(hook, UnitHooks)), None)


def _why_unapplied(runner: Runner) -> Reason:
    return "incomplete-apply" if runner.state.applied[runner.copy.named_workspace].incomplete else "not-applied"


def _applied_outputs(runner: Runner) -> _Outputs | None:
    """Its outputs as `output -json` gives them. None unless it has been applied whole."""
    runner.state.catch_up()
    if runner.state.fate or not runner.state.applied[runner.copy.named_workspace].complete:
        return None
    stored = runner.read_state().raw.get("outputs") or {}
    return {name: {"sensitive": False, **output} for name, output in stored.items()}
