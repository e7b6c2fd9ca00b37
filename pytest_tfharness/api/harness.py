"""The `tf` fixture's value."""

from __future__ import annotations

import dataclasses
import os
import string
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from pytest_tfharness.api.workspace import Workspace, workspace_of
from pytest_tfharness.client.connection import Client
from pytest_tfharness.client.session import Session
from pytest_tfharness.concurrency import polling, races
from pytest_tfharness.concurrency.races import RaceOutcome, Span
from pytest_tfharness.concurrency.schedule import DEFAULT_JOBS
from pytest_tfharness.concurrency.watch import Watch
from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.home import Home
from pytest_tfharness.features.tftest.variables import VariablesOfTests
from pytest_tfharness.features.unknowns.variables import UnknownVariables, unknown
from pytest_tfharness.journal.group import Group
from pytest_tfharness.model import enclosing
from pytest_tfharness.model.choices import Choice, Names, run_choice
from pytest_tfharness.model.durations import parse_duration
from pytest_tfharness.model.engine import Engine, full_address, registry
from pytest_tfharness.model.errors import UsageError, positive
from pytest_tfharness.model.loose_ends import LooseEnd, failure_for
from pytest_tfharness.model.plan import Plan
from pytest_tfharness.model.result import Result
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.protocol.requests import StartProvider
from pytest_tfharness.stacks.graph import ByStack, dependency_graph, run_graph, without
from pytest_tfharness.stacks.references import check_declared, references
from pytest_tfharness.workspace.factory import Factory, Host
from pytest_tfharness.workspace.faults import StateServer
from pytest_tfharness.workspace.runner import Runner, runners_of
from pytest_tfharness.workspace.runner_hooks import RunnerHooks
from pytest_tfharness.workspace.scope import Scope, is_failure, tear_down
from pytest_tfharness.workspace.sources import PathLike, as_path
from pytest_tfharness.workspace.spec import Arguments, Defaults, Env, FeatureArgument, Files
from pytest_tfharness.workspace.variables import Vars

T = TypeVar("T")
Backend = str | Mapping[str, Any] | StateServer | None
RemoteStates = Mapping[str, Workspace | Mapping[str, Any]] | None
Stubs = Mapping[str, Mapping[str, Any]] | None


class Harness:
    """Makes workspaces. Outside pytest, use a `with` block or `close()`. Arguments default to `TFH_*`.

    Inside a pytest run, it mocks all that the run and its `tf_defaults` do, and the run's policies hold.
    """

    def __init__(
        self,
        *,
        engine: PathLike | None = None,
        mirror: PathLike | None = None,
        providers: str | None = None,
        keep: str | None = None,
        grace: float | str | None = None,
        mock: Names = None,
        real: Names = None,
    ) -> None:
        given = {"engine": engine, "mirror": mirror, "providers": providers, "keep": keep, "grace": grace}
        from_env = run_choice([os.environ.get("TFH_MOCK", "")], [os.environ.get("TFH_REAL", "")])
        own = Choice.checked("run", mock, real)

        def option(name: str) -> str | None:
            return os.environ.get(f"TFH_{name.upper()}") if given.get(name) is None else str(given[name])

        home = Home.locate()
        spec = option("engine") if engine else (option("engine") or "").partition(",")[0]
        self._engine = find_engine(spec, home)[0]
        session = Session(Settings.read(option), Group(os.urandom(8).hex(), home))
        scope = Scope(f"pid {os.getpid()}")
        self._loose_ends: list[LooseEnd] = []
        session.listener.set_up = self._loose_ends.append

        def defaults() -> Defaults:
            return Defaults(choices=[from_env, *enclosing.choices(), own])

        self._host = Host(session, lambda: scope, lambda: [Path.cwd()], lambda: scope, defaults, _runner_hooks())

    @property
    def engine(self) -> Engine:
        return self._engine

    def workspace(
        self,
        source: PathLike | None = None,
        *,
        hcl: str | None = None,
        files: Files = None,
        vars: Vars = None,
        var_files: PathLike | Iterable[PathLike] = (),
        env: Env = None,
        backend: Backend = None,
        needs: Workspace | Iterable[Workspace] = (),
        name: str | None = None,
        reattach: str | Mapping[str, Any] | None = None,
        dev_overrides: Mapping[str, PathLike] | None = None,
        destroy_imported: bool = False,
        exclude: str | Iterable[str] = (),
        git_ref: str | None = None,
        folder: str | None = None,
        module_sources: Mapping[str, PathLike] | None = None,
        mock: Names = None,
        real: Names = None,
        remote_states: RemoteStates = None,
        stubs: Stubs = None,
    ) -> Workspace:
        """A throwaway copy of a stack. `hcl` is an inline `main.tf`; `files` adds or replaces files."""
        return self._make(self._factory.create, locals())

    def shared(
        self,
        name: str,
        source: PathLike | None = None,
        *,
        hcl: str | None = None,
        files: Files = None,
        vars: Vars = None,
        var_files: PathLike | Iterable[PathLike] = (),
        env: Env = None,
        backend: Backend = None,
        needs: Workspace | Iterable[Workspace] = (),
        reattach: str | Mapping[str, Any] | None = None,
        dev_overrides: Mapping[str, PathLike] | None = None,
        destroy_imported: bool = False,
        exclude: str | Iterable[str] = (),
        git_ref: str | None = None,
        folder: str | None = None,
        module_sources: Mapping[str, PathLike] | None = None,
        mock: Names = None,
        real: Names = None,
        remote_states: RemoteStates = None,
        stubs: Stubs = None,
    ) -> Workspace:
        """Applied once for the whole run, across xdist workers; read-only; destroyed last."""
        return self._make(self._factory.share, locals())

    def terragrunt(
        self,
        unit: PathLike,
        *,
        vars: Vars = None,
        env: Env = None,
        mock: Names = None,
        real: Names = None,
        remote_states: RemoteStates = None,
        name: str | None = None,
        stubs: None = None,
    ) -> Workspace:
        """A throwaway copy of a Terragrunt unit. Each of its dependencies gets one too, with all but its `vars`."""
        from pytest_tfharness.features.terragrunt.units import create_unit

        if stubs:
            raise UsageError(
                "stubs= cannot be used on a Terragrunt unit, since Terragrunt writes the unit's source anew."
                "\n  Test its module with tf.workspace(..., stubs=...)."
            )
        given = Arguments(name=name, source=unit, vars=vars, env=env, mock=mock, real=real, remote_states=remote_states)
        return workspace_of(create_unit(self._factory, unit, given))

    def unique(self, prefix: str = "") -> str:
        """A short lower-case name that no other call, test, worker or run gets, such as "logs-mzxw6ytboi".

        Under `--tfh-reuse`, the same call of the same test gets it again in the next run.
        """
        if not isinstance(prefix, str):
            raise UsageError(f"unique() takes text to start the name with, not {prefix!r}.")
        noise = self._host.scope().allocator().noise(prefix.lower(), self._engine)
        # Many kinds of name must start with a letter.
        alphabets = [string.ascii_lowercase, *[string.ascii_lowercase + string.digits] * 9]
        tail = "".join(alphabet[byte % len(alphabet)] for alphabet, byte in zip(alphabets, noise, strict=False))
        return prefix.lower() + ("-" if prefix[-1:].isalnum() else "") + tail

    @classmethod
    def unknown(cls, value: object) -> Any:
        """For a variable or a stub's output: a plan cannot know this value, and an apply gets it, as with an id."""
        return unknown(value)

    def apply_all(self, *workspaces: Workspace, jobs: int | None = None) -> Mapping[Workspace | str, Result]:
        """Apply these and all they depend on, each as soon as its own dependencies are done."""
        batch = time.time()

        def apply(runner: Runner) -> Result:
            runner.state.batch = batch
            try:
                return workspace_of(runner).apply()
            finally:
                runner.state.batch = None

        return self._each(workspaces, apply, jobs, "apply", "applied")

    def plan_all(self, *workspaces: Workspace, jobs: int | None = None) -> Mapping[Workspace | str, Plan]:
        """Plan these and all they depend on. An output that is not applied yet needs a mock."""
        return self._each(workspaces, lambda runner: workspace_of(runner).plan(), jobs, "plan", "planned")

    def race(self, *callables: Callable[[], object]) -> list[RaceOutcome]:
        """Start them together, each in a thread, and return an outcome for each, in order."""
        try:
            outcomes = races.race(callables)
        except UsageError:
            raise
        except BaseException as cause:
            # The callables are the test's own and may never return, so only their commands are stopped.
            self._host.session.notice(cause)
            self._host.session.halt()
            raise
        for number, outcome in enumerate(outcomes, 1):
            self._host.session.must_notice(partial(races.unnoticed, outcome, number))
        return outcomes

    def assert_overlapped(self, first: Span, second: Span) -> None:
        """Takes results, race outcomes, or anything else with `started` and `ended`."""
        races.assert_overlap(first, second, expected=True)

    def assert_no_overlap(self, first: Span, second: Span) -> None:
        races.assert_overlap(first, second, expected=False)

    def state_server(self) -> StateServer:
        """A loopback `http` backend for one state, to pass as `backend=`."""
        return StateServer(self._host.session, *self._new_service())

    def start_provider(self, address: str, binary: PathLike, *, delve: int | None = None) -> dict[str, Any]:
        """Start a provider's build with `-debug`, or under delve on that port. Pass the result as `reattach=`."""
        client, name = self._new_service()
        entries = client.ask(StartProvider(name, as_path(binary, "binary").absolute(), delve, dict(os.environ)))
        return {full_address(address, registry(self._engine)): next(iter(entries.values()))}

    def watch(self, path: PathLike) -> Watch:
        """A context manager that records the sizes and contents a file goes through."""
        return Watch(as_path(path, "watch()"))

    def eventually(
        self,
        condition: Callable[[], T],
        *,
        timeout: float | str = 30,
        interval: float | str = 0.2,
        ignore: type[Exception] | tuple[type[Exception], ...] = (),
    ) -> T:
        """Call `condition` until it returns something true. A failed `assert` in it counts as not yet."""
        return polling.eventually(condition, parse_duration(timeout), parse_duration(interval), ignore)

    def close(self) -> None:
        """Tear down all that it made, as the end of a `with` block does."""
        self._require_standalone()
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        self._require_standalone()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        session = self._host.session
        if error:
            session.notice(error)
        failure = None
        try:
            # `close()` may be called while an error is on its way, which says more than these would.
            if not error and not sys.exception():
                failure = failure_for(end.complaint() for end in self._loose_ends)
            self._loose_ends.clear()
            tear_down(session, self._host.scope().runners, failed=is_failure(error or failure), extent="everything")
        finally:
            session.close()
        if failure:
            raise failure

    def __repr__(self) -> str:
        return f"<Harness on {self._engine.name} {self._engine.version}>"

    @property
    def _factory(self) -> Factory:
        return Factory(self._host, self._engine, Workspace)

    def _make(self, make: Callable[[Arguments], Runner], parameters: Mapping[str, Any]) -> Workspace:
        """`parameters` are those of the calling method, which has one for each of the core's `Arguments`."""
        names = {field.name for field in dataclasses.fields(Arguments)} - {"for_features"}
        arguments = Arguments(**{name: parameters[name] for name in names}, for_features=_for_features(parameters))
        runner = make(arguments)
        self._note_unused_unit(runner)
        main = runner.copy.origin(runner.copy.root / "main.tf")
        if arguments.hcl is not None and main in runner.copy.staged.replaced:
            warnings.warn(
                f"hcl= takes the place of {main} in the copy."
                ' To add to the stack, use files={"extra.tf": ...};'
                ' to replace it without this warning, files={"main.tf": ...}.',
                stacklevel=3,
            )
        return workspace_of(runner)

    def _note_unused_unit(self, runner: Runner) -> None:
        staged = runner.copy.staged
        if staged.top and (staged.root / "terragrunt.hcl").exists():
            what = f"{staged.origin(staged.root)} ran without its terragrunt.hcl."
            self._host.session.note_once(f"{what} To run with it, use tf.terragrunt().")

    def _require_standalone(self) -> None:
        if isinstance(self, HostedHarness):
            raise UsageError(
                "pytest opens and closes the tf fixture. For a shorter life, use `with tf.workspace(...)`."
            )

    def _new_service(self) -> tuple[Client, str]:
        service = (self._host.session.client, os.urandom(4).hex())
        self._host.scope().services.append(service)
        return service

    def _each(
        self, roots: Iterable[Workspace], work: Callable[[Runner], T], jobs: int | None, command: str, done: str
    ) -> Mapping[Workspace | str, T]:
        graph = dependency_graph(runners_of(roots, "apply_all() or plan_all()"))
        if not graph:
            raise UsageError("apply_all() and plan_all() take the workspaces to work on, and were given none.")
        hooks = [hook for runner in graph for hook in runner.hooks]
        left_out = {stack: why for hook in hooks for stack, why in hook.left_out_of_graph(command).items()}
        for stack, why in left_out.items():
            self._host.session.note_once(f'{command}_all() left out "{stack.name}", because of {why}.')
        graph = without(graph, left_out)
        for runner in graph:
            runner.state.require_open()
            runner.variables.check()
            for ref in references(runner.variables.values):
                check_declared(ref, runner.name)
        # A shared stack is already applied.
        graph = {r: [need for need in needs if not need.read_only] for r, needs in graph.items() if not r.read_only}
        limit = DEFAULT_JOBS if jobs is None else positive(jobs, "jobs")
        results = run_graph(self._host.session, graph, work, limit, done)
        return ByStack({workspace_of(runner): result for runner, result in results.items()})


class HostedHarness(Harness):
    """The `tf` fixture's value, whose session and lifetimes are the plugin's."""

    def __init__(self, host: Host, engine: Engine) -> None:
        self._host = host
        self._engine = engine


def _runner_hooks() -> list[Callable[[Runner], RunnerHooks]]:
    """Outside pytest, where no feature's plugin adds its own."""
    makers: list[Callable[[Runner], RunnerHooks]] = [*enclosing.hook_makers]
    makers.append(VariablesOfTests)
    makers.append(UnknownVariables)
    return makers


def _for_features(parameters: Mapping[str, Any]) -> list[FeatureArgument]:
    arguments: list[FeatureArgument] = []
    if parameters["stubs"] is not None:
        from pytest_tfharness.features.stubs.stubbing import stubs_argument

        arguments += stubs_argument(parameters["stubs"])
    return arguments
