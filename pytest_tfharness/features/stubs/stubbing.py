"""Keeps one copy's stubs in place, from command to command."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pytest_tfharness.client.operation import Finished
from pytest_tfharness.config.files import as_file_name
from pytest_tfharness.config.overrides import snapshot
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.features.stubs.calls import NotFetched, Site, drop_imports, find_site, point_at, write
from pytest_tfharness.features.stubs.stub import Stub, read_stubs
from pytest_tfharness.features.stubs.stub_module import OutputsText, key_override, variables_text
from pytest_tfharness.model.addresses import with_key
from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.errors import OutputUnavailable, UsageError, nearest
from pytest_tfharness.model.result import Result
from pytest_tfharness.model.state import State
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Context, Overrides, RunCommand
from pytest_tfharness.stacks.references import Ref
from pytest_tfharness.workspace.deferrals import Deferrals
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.runner_hooks import RunnerHooks
from pytest_tfharness.workspace.spec import FeatureArgument

# A `get` that fails writes no manifest, so only its output says where it put each module.
_INSTALLED = re.compile(r"^- (\S+) in (.+)$", re.MULTILINE)
_NO_ATTRIBUTE = re.compile(r'an attribute named\s+"([\w-]+)"')


def stubs_argument(given: Any) -> list[FeatureArgument]:
    stubs = read_stubs(given)
    return [FeatureArgument("stubs", given, partial(Stubbing, stubs))] if stubs else []


def has_ephemeral_values(engine: Engine) -> bool:
    return bool(engine.version >= ("1.11" if is_tofu(engine) else "1.10"))


@dataclass(frozen=True)
class Evaluation:
    """A plan or an apply, with all that it takes to work out its values again."""

    command: RunCommand
    # The copy's configuration, from `snapshot`, and which source that came from.
    files: Mapping[str, str]
    source: int
    # The state that its values came from. None while that is still the workspace's.
    state: State | None = None
    # Whether it got as far as applying, so that no value was unknown any more.
    applied: bool = False


class Stubbing(RunnerHooks):
    def __init__(self, stubs: Sequence[Stub], runner: Runner) -> None:
        self.stubs = stubs
        self.last: Evaluation | None = None
        # Counts the sources that the copy has had.
        self.source = 0
        self._runner = runner
        self._deferrals = Deferrals(runner, "stubs")
        self._running: dict[str, Evaluation] = {}

    def source_copied(self) -> None:
        self.source += 1
        if not self._runner.state.borrowed:
            # One may have been carried over from a source which had a call that this one lacks.
            for folder in self._runner.copy.configuration().folders:
                for stub in self.stubs:
                    (folder / _key_file(stub)).unlink(missing_ok=True)
            self._place(CommandSpec.parse(["validate"]), None)

    def adapt_copy(self, spec: CommandSpec, variables: Mapping[str, Any], mocked_refs: list[Ref] | None) -> Overrides:
        runner = self._runner
        if runner.read_only or runner.state.scratch:
            return {}
        overrides, waiting = self._place(spec, mocked_refs)
        while waiting and (spec.needs_init or spec.fetches):
            get, before = self._fetch(variables), waiting
            fetched = {key: as_file_name(folder) for key, folder in _INSTALLED.findall(get.result.stdout)}
            overrides, waiting = self._place(spec, mocked_refs, fetched)
            if waiting == before:
                raise get.error or UsageError(f'stubs: {min(waiting)} of stack "{runner.name}" cannot be read.')
        return overrides

    def _place(
        self, spec: CommandSpec, mocked_refs: list[Ref] | None, fetched: Mapping[str, str] = {}
    ) -> tuple[Overrides, set[str]]:
        """Also returns the remote modules that must be fetched before the stubs inside them can be placed."""
        copy, overrides, waiting = self._runner.copy, {}, set()
        given = {with_key(stub.address, key): each for stub in self.stubs for key, each in stub.outputs.items()}
        resolved = {address: dict(self._resolved(outputs, spec, mocked_refs)) for address, outputs in given.items()}
        unknown = self._deferrals.unknown_to(spec, given, resolved)
        for stub in self.stubs:
            site = find_site(copy, stub, self._runner.name, fetched)
            if isinstance(site, NotFetched):
                waiting.add(site.address)
            elif site:
                known, hidden = (str(OutputsText(stub, resolved, places)) for places in ((), unknown))
                self._write(stub, site, known)
                if hidden != known:
                    overrides[os.path.relpath(site.folder, copy.root)] = hidden
        return overrides, waiting

    def _resolved(
        self, outputs: Mapping[str, Any], spec: CommandSpec, mocked_refs: list[Ref] | None
    ) -> Iterator[tuple[str, object]]:
        runner = self._runner
        runner.state.secrets.learn_named(outputs)
        for name, value in outputs.items():
            try:
                resolved = runner.variables.resolved(value, spec, mocked_refs, (name,))
            except OutputUnavailable:
                if spec.evaluates:
                    raise
            else:
                runner.variables.pass_on(resolved)
                yield name, resolved

    def _write(self, stub: Stub, site: Site, outputs: str) -> None:
        copy, call, name = self._runner.copy, site.calls[-1], stub.names[-1]
        if stub.keys:
            write(copy, site.caller / _key_file(stub), key_override(stub, call).encode())
        variables = variables_text(stub, call, ephemeral=has_ephemeral_values(copy.engine))
        write(copy, site.folder / "variables.tf", variables.encode())
        write(copy, site.folder / "outputs.tf", outputs.encode())
        point_at(copy, site.caller, name, site.folder, without=("version", "providers"))
        drop_imports(copy, stub)

    def _fetch(self, variables: Mapping[str, Any]) -> Finished:
        """It may fail on the very call that is to be a stub, and has then still fetched the module around it."""
        runner, get = self._runner, CommandSpec.parse(["get"])
        declared = runner.copy.configuration().variables
        var_files = runner.variables.write(get, {name: variables[name] for name in variables if name in declared})
        context = Context(runner.copy.root, runner.copy.environment(), var_files)
        return runner.start(RunCommand(runner.state.id, "", get, context, init_only=True), internal=True).finish()

    def before_command(self, command: RunCommand) -> RunCommand:
        if self.last and self.last.state is None and command.spec.changes_state:
            self.last = replace(self.last, state=self._runner.read_state())
        return command

    def command_started(self, command: RunCommand) -> None:
        copy = self._runner.copy
        if Deferrals.matter_to(command.spec):
            configuration = copy.last_configuration or copy.configuration()
            self._running[command.number] = Evaluation(command, snapshot(configuration, copy.staged.tree), self.source)

    def after_command(self, command: RunCommand, outcome: Outcome, finished: Finished, state: State | None) -> None:
        self._deferrals.take_in(command, finished.result)
        if evaluation := self._running.pop(command.number, None):
            self.last = replace(evaluation, state=state, applied=command.spec.applies and self._runner.last_touched)

    def advice(self, result: Result) -> list[str]:
        """The engine says only that some object lacks an attribute."""
        found = []
        for error in result.errors:
            if not (attribute := _NO_ATTRIBUTE.search(error.detail)):
                continue
            name, lacking = attribute[1], [stub for stub in self.stubs if attribute[1] not in stub.output_names]
            for stub in lacking:
                call = rf"\bmodule\.{re.escape(stub.names[-1])}(?![\w-])"
                if re.search(call, "\n".join([error.code, *error.values])):
                    found.append(f'The stub for {stub.address} has no output "{name}".{_cure(stub, name)}')
                    break
            else:
                # The module's object may have come here through a local, a variable or `each.value`.
                for stub in lacking:
                    found.append(
                        f'If that object is {stub.address}: its stub has no output "{name}".{_cure(stub, name)}'
                    )
        return list(dict.fromkeys(found))


def _key_file(stub: Stub) -> str:
    return as_file_name(f"tfharness_{stub.names[-1]}_key_override.tf")


def _cure(stub: Stub, name: str) -> str:
    near = nearest(name, stub.output_names, 0.7)
    misspelt = f'\n  It has "{near}". Did you mean "{name}"?' if near else ""
    return f'{misspelt}\n  Add it, as in stubs={{"{stub.address}": {{"{name}": ...}}}}.'
