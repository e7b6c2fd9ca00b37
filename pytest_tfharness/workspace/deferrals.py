"""Which `Deferred` values a command must not know: those that no apply has had yet, as with a new resource's id."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.stored import Format
from pytest_tfharness.model.events import began_changing
from pytest_tfharness.model.result import Result
from pytest_tfharness.model.values import Deferred, Steps, digest
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.workspace.runner import Runner

# An expression that is unknown in a plan, and 0 in an apply. It needs no resource, so no plan or state shows it.
LATE_ZERO = "signum(length(timestamp())) - 1"
# For each named workspace, a digest of each value that its last apply had. It is a file so that reuse has it.
APPLIED = Format(1, dict[str, Any])


def deferred_in(value: object, at: Steps = ()) -> Iterator[Steps]:
    """The place of each that is not inside another. `value` has passed `values.plain`."""
    if isinstance(value, Deferred):
        yield at
    elif isinstance(value, Mapping | Sequence) and not isinstance(value, str):
        for step, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from deferred_in(item, (*at, step))


class Deferrals:
    """Those of one `kind`, such as variables, in one copy's commands."""

    def __init__(self, runner: Runner, kind: str) -> None:
        self._runner = runner
        self._kind = kind
        self._digests: dict[CommandSpec, list[str]] = {}

    @staticmethod
    def matter_to(spec: CommandSpec) -> bool:
        """Every other command knows them all."""
        return spec.name in ("plan", "apply") and not spec.destroys and not spec.refresh_only

    def unknown_to(self, spec: CommandSpec, given: Mapping[str, Any], resolved: Mapping[str, Any]) -> list[Steps]:
        """The places in `given` that the command must not know. `resolved` is the same as plain data."""
        runner = self._runner
        if not self.matter_to(spec) or runner.read_only or runner.state.scratch:
            return []
        digests = {steps: digest([steps, _part(resolved, steps)]) for steps in deferred_in(given)}
        self._digests[spec] = list(digests.values())
        known = self._applied().get(runner.copy.named_workspace, ()) if digests else ()
        return [steps for steps, mark in digests.items() if mark not in known]

    def take_in(self, command: RunCommand, result: Result) -> None:
        """An apply that failed while it planned has made nothing, so its values stay unknown."""
        spec = command.spec
        if spec.applies and spec.destroys and spec.whole and result.ok:
            now = []
        elif spec.applies and self.matter_to(spec) and (result.ok or began_changing(result.events)):
            now = self._digests.get(spec.planned_by or spec, [])
        else:
            return
        applied, named = self._applied(), command.context.named_workspace
        if applied.get(named, []) != now and not self._runner.state.fate:
            APPLIED.write(self._file, {"applied": {**applied, named: now}})

    @property
    def _file(self) -> Path:
        return self._runner.state.folder / f"deferred-{self._kind}.json"

    def _applied(self) -> dict[str, list[str]]:
        return dict((APPLIED.read(self._file) or {}).get("applied", {}))


def _part(value: Any, steps: Steps) -> object:
    for step in steps:
        value = value[step]
    return value
