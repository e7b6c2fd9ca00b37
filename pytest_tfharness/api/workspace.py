"""A throwaway copy of a stack, with its own state."""

from __future__ import annotations

import contextlib
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from msgspec import structs

from pytest_tfharness.api.provider import Provider
from pytest_tfharness.client.operation import Finished, Operation, PlanOperation
from pytest_tfharness.config.files import is_configuration, is_state
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec, planning_flags
from pytest_tfharness.features.tftest.execution import prepare_test
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.checks import Check
from pytest_tfharness.model.durations import format_duration, parse_duration
from pytest_tfharness.model.engine import full_address, registry
from pytest_tfharness.model.errors import (
    HarnessError,
    OutputUnavailable,
    UsageError,
    positive,
    strings,
    suggest,
)
from pytest_tfharness.model.ignoring import Ignore
from pytest_tfharness.model.outputs import Outputs
from pytest_tfharness.model.plan import Plan, checked
from pytest_tfharness.model.result import Result
from pytest_tfharness.model.state import Resource, State, edited_state, managed, stored_instance
from pytest_tfharness.protocol.requests import ForgetUnrecorded, NoteProbe, RunCommand
from pytest_tfharness.stacks.references import NO_MOCK, Ref
from pytest_tfharness.staging.checkout import Checkout, check_out
from pytest_tfharness.workspace import assertions, creation, sources
from pytest_tfharness.workspace.assertions import ExpectedFailure
from pytest_tfharness.workspace.planning import MACHINE_READABLE, Planner
from pytest_tfharness.workspace.probes import Probe
from pytest_tfharness.workspace.runner import Handle, Runner, Timeout
from pytest_tfharness.workspace.scope import doomed, is_failure, tear_down
from pytest_tfharness.workspace.spec import WorkspaceSpec
from pytest_tfharness.workspace.variables import Vars, as_mapping

Strings = str | Iterable[str]
Paths = sources.PathLike | Iterable[sources.PathLike]


class Workspace(Handle):
    """Made by `tf.workspace()`. It lives as long as the test or fixture that made it, or its `with` block.

    `vars=` on a command is laid over `Workspace.vars`. With `check=False` a failed command is returned.
    """

    def __init__(self, runner: Runner, spec: WorkspaceSpec, *, twin: bool = False) -> None:
        super().__init__(runner)
        self.name = runner.name
        self._planner = Planner(runner)
        self._spec = spec
        # The `files=` that the copy has now. An inline stack's own configuration is there to be swapped.
        self._added = [name for name in spec.files if spec.source or not is_configuration(os.path.basename(name))]
        self._is_twin = twin
        self._failures_before = runner.state.session.failures

    @property
    def vars(self) -> dict[str, Any]:
        """The variables. A test may change them between commands."""
        return self._runner.variables.values

    @vars.setter
    def vars(self, given: Mapping[str, Any]) -> None:
        self._runner.variables.replace(given)

    @property
    def path(self) -> Path:
        """The root module's copy."""
        return self._runner.copy.root

    @property
    def state(self) -> State:
        """A whole snapshot, even while an apply is running."""
        return self._runner.read_state()

    @property
    def outputs(self) -> Outputs:
        return self._runner.outputs()

    @property
    def mocked(self) -> set[str]:
        """The local names of the providers that are mocked."""
        if self._runner.state.choices:
            self._fetch_modules()
        return {name for names in self._runner.mocked().values() for name in names}

    @property
    def dependencies(self) -> Mapping[str, Workspace]:
        """For a Terragrunt unit: maps each `dependency` block's name to its workspace."""
        from pytest_tfharness.features.terragrunt.dependencies import unit_of

        blocks = unit.blocks if (unit := unit_of(self._runner)) else ()
        return {block.name: workspace_of(runner) for block, runner in blocks if block.name}

    def init(self, *, timeout: Timeout = None, check: bool = True, retry: Strings = (), attempts: int = 3) -> Result:
        """The other commands do this when it is needed."""
        command = self._runner.prepare(["init"], self._last_applied(), timeout)
        return self._run(structs.replace(command, init_only=True), check, retry, attempts).result

    def validate(self, *, timeout: Timeout = None, check: bool = True) -> Result:
        return self._run(self._runner.prepare(["validate", "-json"], self._last_applied(), timeout), check).result

    def plan(
        self,
        *,
        vars: Vars = None,
        targets: Strings = (),
        replace: Strings = (),
        refresh_only: bool = False,
        refresh: bool = True,
        destroy: bool = False,
        parallelism: int | None = None,
        timeout: Timeout = None,
        check: bool = True,
        retry: Strings = (),
        attempts: int = 3,
    ) -> Plan:
        self._runner.variables.learn(vars)
        flags = planning_flags(targets, replace, refresh_only, refresh, parallelism, destroy=destroy)
        saved = self._planner.prepare(flags, vars, timeout)
        plan = self._planner.read(saved, self._run(saved.command, check, retry, attempts))
        return checked(plan) if check else plan

    def apply(
        self,
        plan: Plan | None = None,
        *,
        vars: Vars = None,
        targets: Strings = (),
        replace: Strings = (),
        refresh_only: bool = False,
        refresh: bool = True,
        parallelism: int | None = None,
        timeout: Timeout = None,
        check: bool = True,
        retry: Strings = (),
        attempts: int = 3,
    ) -> Result:
        """`retry` lists regular expressions: a command whose errors all match one is run again."""
        self._runner.variables.learn(vars)
        if plan is not None and retry:
            raise UsageError("retry= cannot repeat a saved plan, which a failed apply makes stale.")
        flags = planning_flags(targets, replace, refresh_only, refresh, parallelism)
        return self._run(self._prepare_apply(plan, flags, vars, timeout), check, retry, attempts).result

    def destroy(
        self,
        *,
        vars: Vars = None,
        targets: Strings = (),
        refresh: bool = True,
        parallelism: int | None = None,
        timeout: Timeout = None,
        check: bool = True,
        retry: Strings = (),
        attempts: int = 3,
    ) -> Result:
        """The engine's own destroy: unlike teardown, it honours `prevent_destroy`, and destroys imports."""
        self._runner.variables.learn(vars)
        flags = planning_flags(targets, refresh=refresh, parallelism=parallelism)
        return self._run(self._prepare_destroy(flags, vars, timeout), check, retry, attempts).result

    def test(self, files: Paths = (), *, vars: Vars = None, timeout: Timeout = None, check: bool = True) -> Result:
        """Run the stack's own test files, or those named, each on a state of its own. See `Result.runs`."""
        self._runner.variables.learn(vars)
        given = [files] if isinstance(files, str | os.PathLike) or not isinstance(files, Iterable) else files
        names = [str(sources.as_path(file, "test()")) for file in given]
        if not names and files != ():
            raise UsageError("test() was given an empty list of files.\n  To run them all, leave files= out.")
        return self._run(prepare_test(self._runner, names, vars, timeout), check).result

    def run(self, *args: str | os.PathLike[str], timeout: Timeout = None, check: bool = True) -> Result:
        """Any other command, one argument a word. Those that take variables get the workspace's."""
        words = strings([os.fspath(a) if isinstance(a, os.PathLike) else a for a in args], "run()'s args")
        if not words or " " in words[0] or words[0].lstrip("-").startswith("chdir"):
            raise UsageError('run() takes a subcommand and its arguments, one word each: run("state", "list").')
        spec = CommandSpec.parse(words)
        words = spec.argv(["-no-color"]) if spec.name else words
        return self._run(self._runner.prepare(words, self._last_applied(), timeout), check).result

    def start_plan(
        self,
        *,
        vars: Vars = None,
        targets: Strings = (),
        replace: Strings = (),
        refresh_only: bool = False,
        refresh: bool = True,
        destroy: bool = False,
        parallelism: int | None = None,
        timeout: Timeout = None,
    ) -> PlanOperation:
        self._runner.variables.learn(vars)
        flags = planning_flags(targets, replace, refresh_only, refresh, parallelism, destroy=destroy)
        saved = self._planner.prepare(flags, vars, timeout)
        sent = self._runner.start(structs.replace(saved.command, background=True))
        return PlanOperation(self._runner.state.session, sent, lambda finished: self._planner.read(saved, finished))

    def start_apply(
        self,
        plan: Plan | None = None,
        *,
        vars: Vars = None,
        targets: Strings = (),
        replace: Strings = (),
        refresh_only: bool = False,
        refresh: bool = True,
        parallelism: int | None = None,
        timeout: Timeout = None,
    ) -> Operation:
        self._runner.variables.learn(vars)
        flags = planning_flags(targets, replace, refresh_only, refresh, parallelism)
        return self._start(self._prepare_apply(plan, flags, vars, timeout))

    def start_destroy(
        self,
        *,
        vars: Vars = None,
        targets: Strings = (),
        refresh: bool = True,
        parallelism: int | None = None,
        timeout: Timeout = None,
    ) -> Operation:
        self._runner.variables.learn(vars)
        flags = planning_flags(targets, refresh=refresh, parallelism=parallelism)
        return self._start(self._prepare_destroy(flags, vars, timeout))

    def wait_for_output(self, name: str, timeout: float | str = 60) -> Any:
        """The output's value, as soon as an apply in the background has given it one."""
        seconds, state = parse_duration(timeout), self._runner.state
        limit = time.monotonic() + seconds
        while True:
            changing = state.changing
            try:
                return self.outputs[name]
            except OutputUnavailable as error:
                gave_up = error.reason == "incomplete-apply" and not changing and not state.changing
                if gave_up or error.reason == "not-declared":
                    raise
                if time.monotonic() >= limit:
                    raise OutputUnavailable(f"after {format_duration(seconds)}, {error}", error.reason) from None
            time.sleep(0.02 if state.home or state.server else 0.5)

    def ref(self, name: str, *, mock: Any = NO_MOCK) -> Ref:
        """A lazy output for another workspace's `vars`. `mock` stands in for it in plans only."""
        return Ref(self._runner, name, mock)

    @property
    def remote_state(self) -> Ref:
        """A lazy `{"backend": ..., "config": {...}}`, for another stack's `terraform_remote_state`."""
        return Ref(self._runner, None)

    def twin(self) -> Workspace:
        """A second working directory on the same state. It lives as long as this workspace."""
        self._runner.require_writable("a twin")
        self._require_plain("twin()")
        self._runner.state.require_open()
        twin = Workspace(creation.create_twin(self._runner), self._spec, twin=True)
        # Done now, so that a race is between the commands and not between their inits.
        twin.init()
        return twin

    def use_source(self, source: sources.PathLike, git_ref: str | None = None, *, files: Vars = None) -> None:
        """Swap the configuration for that of `source`, as it is now or was at `git_ref`, and keep the state."""
        state = self._runner.state
        self._runner.require_writable("use_source()")
        self._require_plain("use_source()")
        state.require_open()
        state.catch_up()
        if self._is_twin or state.commands:
            when = "on a twin" if self._is_twin else "while a command is running"
            raise UsageError(f"use_source() cannot be called {when}.")
        found: Path | Checkout
        if git_ref is None:
            found = sources.look_up(source, self._spec.folders, "stack")
        else:
            candidates = [folder / sources.as_path(source, "source") for folder in self._spec.folders]
            found = check_out(candidates, git_ref, state.folder / f"checkout-{next(state.numbers)}")
        added = as_mapping(files, "files")
        creation.swap_source(self._runner, self._spec, found, added)
        earlier, self._added = self._added, list(added)
        dropped = [str(name) for name in earlier if name not in added and not is_state(os.path.basename(name))]
        if dropped and files != {}:
            warnings.warn(
                f'use_source() drops what hcl= or files= gave stack "{self.name}": {", ".join(dropped)}.'
                " Give it again in use_source(files=...), or pass files={} to drop it without this warning.",
                stacklevel=2,
            )

    def provider(self, name: str) -> Provider:
        """`name` is the provider's local name or its source address."""
        self._runner.state.require_open()
        self._fetch_modules()
        required = self._runner.copy.configuration().providers
        full = full_address(name, registry(self._runner.copy.engine))
        found = [a for a, names in required.items() if name in names] or [a for a in required if a == full]
        if len(found) != 1:
            choices = found or {local for names in required.values() for local in names}
            problem = "more than one provider" if found else "no provider"
            raise UsageError(f'stack "{self.name}" uses {problem} "{name}".{suggest(name, choices)}')
        return Provider(found[0], self._runner, self.init)

    def drift(self, address: str, values: Mapping[str, Any]) -> None:
        """Change a mocked object behind the engine's back. The next refresh finds it."""
        from pytest_tfharness.features.mocks.drift import drift

        drift(self._runner, address, values)

    def vanish(self, address: str) -> None:
        """Delete a mocked object behind the engine's back."""
        from pytest_tfharness.features.mocks.drift import vanish

        vanish(self._runner, address)

    def stub_inputs(self, address: str) -> Any:
        """What a stubbed call was given in the last plan or apply. With `count` a list, and with `for_each` a dict."""
        from pytest_tfharness.features.stubs.inputs import stub_inputs

        return stub_inputs(self._runner, self._spec, address)

    def forget_unrecorded(self, *addresses: str) -> None:
        """Tell teardown that these, whose creation the test cut short, left nothing behind. No address means all."""
        self._runner.state.require_open()
        self._runner.state.client.ask(ForgetUnrecorded(self._runner.state.id, strings(addresses, "addresses")))

    def probe(self, target: str, exists: Callable[[Resource], object], *, timeout: float | str = 0) -> None:
        """Say how to tell whether a resource really exists. `target` is a type, an address or a pattern.

        `assert_exists` uses it, and so does a check after each destroy. `timeout` lets reality catch up.
        """
        if not callable(exists):
            raise UsageError(f"probe() takes a function of a Resource, not {exists!r}.")
        configuration = self._runner.copy.configuration()
        known = configuration.words | {resource.type for resource in self.state.values()} | {"module"}
        unknown = [word for word in without_keys(target).split(".") if word not in known]
        if unknown and "*" not in target and not configuration.has_remote_modules:
            raise UsageError(f'stack "{self.name}" has no "{unknown[0]}" to probe.{suggest(unknown[0], known)}')
        state, probe = self._runner.state, Probe(target, exists, parse_duration(timeout))
        state.probes.add(probe, self._runner.mocked())
        state.session.must_use(lambda: state.probes.unused(probe, lambda: () if state.fate else doomed(self._runner)))
        if not state.fate:
            state.client.ask(NoteProbe(state.id))

    def assert_exists(self, target: str | None = None) -> None:
        """Assert that the probes find what the state holds: all that they apply to, or `target`."""
        self._runner.state.probes.assert_exist(self.state, target)

    def assert_idempotent(self, *, ignore: Strings = ()) -> None:
        """Assert that another apply would change nothing. `ignore` has patterns over `address.attribute`."""
        patterns = Ignore(ignore)
        self._require_applied("assert_idempotent")
        plan = self.plan(vars=self._last_applied())
        assertions.assert_nothing_pending(self.name, plan, patterns, self._runner.state.secrets)

    def assert_no_drift(self, *, ignore: Strings = ()) -> None:
        """Assert that every resource is as the state has it. `ignore` has patterns over `address.attribute`."""
        patterns = Ignore(ignore)
        self._require_applied("assert_no_drift")
        if not managed(self.state):
            raise UsageError(f'assert_no_drift() cannot fail on "{self.name}", whose state holds no resource.')
        plan = self.plan(vars=self._last_applied(), refresh_only=True)
        assertions.assert_nothing_drifted(self.name, plan, patterns, self._runner.state.secrets)

    def assert_importable(self, address: str, id: str | None = None, *, ignore: Strings = ()) -> None:
        """Import the resource into a scratch state, and assert that a plan would then leave it alone."""
        self._require_applied("assert_importable")
        state, ignored = self.state, strings(ignore, "ignore")
        import_id = assertions.id_to_import(state[address], id)
        without_it = edited_state(state, without=[stored_instance(state[address])])
        runner = creation.create_scratch(self._runner, self._spec, without_it)
        with Workspace(runner, self._spec) as scratch:
            imported = scratch.run("import", "-input=false", address, import_id, check=False)
            assertions.assert_imported(address, import_id, imported, runner.state.secrets)
            plan = scratch.plan(targets=address)
        assertions.assert_import_matches(address, import_id, plan, ignored, runner.state.secrets)

    def expect_failure(
        self, match: str | None = None, *, address: str | None = None
    ) -> contextlib.AbstractContextManager[ExpectedFailure]:
        """Assert that a command in the block fails, with an error that matches and is at that address."""
        return assertions.expect_failure(self.name, match, address, self._check_results, self._runner.state)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        session = self._runner.state.session
        if error:
            session.notice(error)
        if not self._runner.read_only and not self._is_twin:
            tear_down(session, [self._runner], failed=is_failure(error) or session.failures > self._failures_before)

    def __repr__(self) -> str:
        return f"<Workspace {self.name!r}>"

    def _require_plain(self, method: str) -> None:
        if wrapper := self._runner.state.wrapper:
            raise UsageError(
                f'{method} cannot be used on "{self.name}", since {wrapper} chooses its folder and source.'
            )

    def _fetch_modules(self) -> None:
        """A remote module can need a provider that the stack does not name."""
        runner = self._runner
        if runner.copy.configuration().has_remote_modules and not runner.read_only and not runner.state.fate:
            self.init()

    def _prepare_apply(self, plan: Plan | None, flags: list[str], vars: Vars, timeout: Timeout) -> RunCommand:
        if plan is None:
            return self._runner.prepare(["apply", "-auto-approve", *MACHINE_READABLE, *flags], vars, timeout)
        self._runner.require_writable("apply")
        if vars or any(not flag.startswith("-parallelism") for flag in flags):
            raise UsageError("a saved plan has its variables and targets fixed. Give them to plan() instead.")
        return self._planner.prepare_apply(plan, flags, timeout)

    def _prepare_destroy(self, flags: list[str], vars: Vars, timeout: Timeout) -> RunCommand:
        overlay = {**self._last_applied(), **as_mapping(vars, "vars")}
        return self._runner.prepare(["destroy", "-auto-approve", *MACHINE_READABLE, *flags], overlay, timeout)

    def _run(self, command: RunCommand, check: bool, retry: Strings = (), attempts: int = 1) -> Finished:
        patterns = [assertions.compiled(pattern, "retry") for pattern in strings(retry, "retry")]
        return self._runner.run(command, patterns, positive(attempts, "attempts"), check=check)

    def _start(self, command: RunCommand) -> Operation:
        sent = self._runner.start(structs.replace(command, background=True))
        return Operation(self._runner.state.session, sent, self._runner.check_aftermath)

    def _last_applied(self) -> dict[str, Any]:
        self._runner.state.catch_up()
        return self._runner.variables.last_applied()

    def _require_applied(self, assertion: str) -> None:
        runner = self._runner
        runner.state.require_open()
        if not managed(self.state) and not runner.state.applied[runner.copy.named_workspace].complete:
            raise UsageError(f'{assertion}() needs an applied stack, and "{self.name}" is not. Call apply() first.')

    def _check_results(self) -> Iterator[Check]:
        """Those of the command that just failed. If it failed while planning, a plan shows them."""
        command = self._runner.last_command
        if command and self._runner.last_touched:
            yield from self.state.checks.values()
        elif command:
            with swallowed(HarnessError):
                yield from self._planner.replan(command).checks.values()


def workspace_of(runner: Runner) -> Workspace:
    assert isinstance(runner.handle, Workspace)
    return runner.handle
