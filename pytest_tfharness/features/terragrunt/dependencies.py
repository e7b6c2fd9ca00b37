"""What a Terragrunt unit is told of its dependencies' outputs."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.features.terragrunt.record import NAME, WRAPPER, Unit
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.model import values
from pytest_tfharness.model.errors import OutputUnavailable
from pytest_tfharness.stacks.graph import dependency_graph
from pytest_tfharness.stacks.references import Ref
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.runner_hooks import RunnerHooks

if TYPE_CHECKING:
    from pytest_tfharness.features.terragrunt.reading import Dependency


@dataclass
class UnitDependencies:
    """`source` is the user's own path for the unit. Each block comes with the workspace that stands for it."""

    name: str
    source: Path
    stored: Unit
    # The folder of its workspace, from which the paths in `stored` start.
    folder: Path
    blocks: Sequence[tuple[Dependency, Runner]]
    # A unit must stay destroyable when one that fed it has gone.
    _last_read: dict[Runner, Mapping[str, Any]] = field(default_factory=dict)

    def outputs(self, spec: CommandSpec, mocked_refs: list[Ref] | None) -> dict[str, Mapping[str, Any]]:
        """Maps each dependency's path from the unit to its `output -json`. `mocked_refs` is as for a `Ref`."""
        # Their own dependencies are included, since Terragrunt may evaluate one whole and ask for those outputs too.
        found = {each: _applied_outputs(each) for each in dependency_graph(runner for _, runner in self.blocks)}
        self._last_read.update({runner: outputs for runner, outputs in found.items() if outputs is not None})
        if spec.destroys or not spec.evaluates:
            found.update(self._last_read)
        else:
            for block, runner in self.blocks:
                if block.reads_outputs:
                    self._require(block, runner, found[runner], mocked_refs)
        units = ((unit_of(runner), outputs) for runner, outputs in found.items())
        return {os.path.relpath(unit.source, self.source): outputs or {} for unit, outputs in units if unit}

    def _require(
        self, block: Dependency, runner: Runner, outputs: Mapping[str, Any] | None, mocked_refs: list[Ref] | None
    ) -> None:
        used = [name for name in block.mocks if name not in (outputs or {}) and (block.merges_mocks or not outputs)]
        if used and mocked_refs is not None:
            mocked_refs.append(Ref(runner, used[0]))
        elif outputs is None:
            incomplete = runner.state.applied[runner.copy.named_workspace].incomplete
            problem = "its last apply did not complete" if incomplete else "it is not applied"
            mocks = " Its mock_outputs serve plans only." if used else ""
            raise OutputUnavailable(
                f'unit "{self.name}" needs the outputs of its dependency "{block.name or runner.name}",'
                f" and {problem}.{mocks}"
                "\n  tf.apply_all(ws) applies a unit after its dependencies.",
                "incomplete-apply" if incomplete else "not-applied",
            )
        elif used:
            raise OutputUnavailable(
                f'unit "{self.name}" would get a mock for "{used[0]}", which its dependency "{block.name}" does not'
                " output. Its mock_outputs serve plans only.\n  Add the output, or take it out of mock_outputs.",
                "not-declared",
            )


@dataclass
class UnitHooks(RunnerHooks):
    unit: UnitDependencies
    runner: Runner

    def attachments(self, spec: CommandSpec, mocked_refs: list[Ref] | None) -> dict[str, str]:
        outputs = values.dumps(self.unit.outputs(spec, mocked_refs)).encode()
        return {NAME: self.runner.variables.store(outputs, ".outputs.json")}

    def extend_entry(self, entry: Entry) -> None:
        """For a scratch copy, Terragrunt still runs in the original: its working folder is named after the unit's."""
        folder = os.path.relpath(self.unit.folder / self.unit.stored.folder, entry.folder)
        entry.wrapper = WRAPPER
        entry.set_part(replace(self.unit.stored, folder=folder))


def unit_of(runner: Runner) -> UnitDependencies | None:
    return next((hook.unit for hook in runner.hooks if isinstance(hook, UnitHooks)), None)


def _applied_outputs(runner: Runner) -> Mapping[str, Any] | None:
    """Its outputs as `output -json` gives them. None unless it has been applied whole."""
    runner.state.catch_up()
    if runner.state.fate or not runner.state.applied[runner.copy.named_workspace].complete:
        return None
    stored = runner.read_state().raw.get("outputs") or {}
    return {name: {"sensitive": False, **output} for name, output in stored.items()}
