"""The `tf` fixture's value."""

from __future__ import annotations

import itertools
import os
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from pytest_tfharness.config.sensitive import learn_secrets
from pytest_tfharness.engine.arguments import positive
from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.mirror import check_mirror
from pytest_tfharness.model.durations import parse_duration
from pytest_tfharness.model.engine import Engine, full_address, registry
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.plan import Plan
from pytest_tfharness.model.result import Result
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.stacks import polling, races
from pytest_tfharness.stacks.graph import dependency_graph, run_graph
from pytest_tfharness.stacks.races import RaceOutcome, Span
from pytest_tfharness.stacks.references import check_declared, references
from pytest_tfharness.stacks.shared import Claim
from pytest_tfharness.stacks.watch import Watch
from pytest_tfharness.supervisor.group import Group
from pytest_tfharness.supervisor.schedule import DEFAULT_JOBS
from pytest_tfharness.supervisor.session import Session
from pytest_tfharness.workspace import making, sharing, variables
from pytest_tfharness.workspace.commands import Vars
from pytest_tfharness.workspace.directory import Directory
from pytest_tfharness.workspace.faults import StateServer
from pytest_tfharness.workspace.lifetime import Scope, tear_down
from pytest_tfharness.workspace.sources import PathLike, as_path, look_up
from pytest_tfharness.workspace.workspace import Workspace

T = TypeVar("T")
Files = Mapping[str, str | bytes | Path] | None
Env = Mapping[str, str | os.PathLike[str] | None] | None
Backend = str | Mapping[str, Any] | StateServer | None


@dataclass
class Host:
    """What a harness asks of whoever runs it. The pytest plugin answers for the current test or fixture."""

    session: Session
    # Who owns what is made now, and where a relative source is looked for.
    scope: Callable[[], Scope]
    folders: Callable[[], Sequence[Path]]
    # Who owns a shared stack.
    whole_run: Callable[[], Scope]
    shared: dict[str, Workspace] = field(default_factory=dict)
    made: weakref.WeakSet[Workspace] = field(default_factory=weakref.WeakSet)


class Harness:
    """Makes workspaces. Outside pytest, use it in a `with` block; each argument defaults to its `TFH_*` variable."""

    def __init__(
        self,
        *,
        engine: PathLike | None = None,
        mirror: PathLike | None = None,
        providers: str | None = None,
        keep: str | None = None,
        grace: float | str | None = None,
    ) -> None:
        given = {"engine": engine, "mirror": mirror, "providers": providers, "keep": keep, "grace": grace}

        def option(name: str) -> str | None:
            return os.environ.get(f"TFH_{name.upper()}") if given.get(name) is None else str(given[name])

        home = Home.locate()
        spec = option("engine") if engine else (option("engine") or "").partition(",")[0]
        self._engine = find_engine(spec, home)[0]
        session, scope = (
            Session(Settings.read(option), Group(os.urandom(8).hex(), home)),
            Scope(f"pid {os.getpid()}"),
        )
        self._host = Host(session, lambda: scope, lambda: [Path.cwd()], lambda: scope)
        self._standalone = True

    @classmethod
    def _hosted(cls, host: Host, engine: Engine) -> Self:
        harness = cls.__new__(cls)
        harness._host, harness._engine, harness._standalone = host, engine, False
        return harness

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
    ) -> Workspace:
        """A throwaway copy of a stack. `hcl` is an inline `main.tf`; `files` adds or replaces files."""
        blueprint = self._blueprint(source, hcl, files, env, backend, name, reattach, dev_overrides, destroy_imported)
        scope = self._host.scope()
        given, paths = variables.as_mapping(vars, "vars"), self._var_files(blueprint, var_files)
        needed = _workspaces(needs, "needs=")
        return self._own(scope, self._make(blueprint, scope.label, given, paths), given, paths, needed)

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
    ) -> Workspace:
        """Applied once for the whole run, across xdist workers; read-only; destroyed last."""
        blueprint = self._blueprint(source, hcl, files, env, backend, name, reattach, dev_overrides, destroy_imported)
        session, owner, scope = self._host.session, self._host.scope().label, self._host.whole_run()
        given, paths = variables.as_mapping(vars, "vars"), self._var_files(blueprint, var_files)
        needed = _workspaces(needs, "needs=")
        claim = Claim(session.group, name, str(self._engine), sharing.define(blueprint, given, paths, needed))
        return sharing.obtain(
            claim,
            self._host.shared,
            lambda: self._own(scope, self._make(blueprint, owner, given, paths), given, paths, needed),
            lambda entry: self._own(scope, making.borrow(session, entry, blueprint.env), given, paths, needed),
        )

    def apply_all(self, *workspaces: Workspace, jobs: int | None = None) -> Mapping[Workspace | str, Result]:
        """Apply these and all they depend on, each as soon as its own dependencies are done."""
        batch = time.time()

        def apply(workspace: Workspace) -> Result:
            workspace._directory.holding.batch = batch
            return workspace.apply()

        return self._each(workspaces, apply, jobs, "applied")

    def plan_all(self, *workspaces: Workspace, jobs: int | None = None) -> Mapping[Workspace | str, Plan]:
        """Plan these and all they depend on. An output that is not applied yet needs a mock."""
        return self._each(workspaces, Workspace.plan, jobs, "planned")

    def race(self, *callables: Callable[[], object]) -> list[RaceOutcome]:
        """Start them together, each in a thread, and return an outcome for each, in order."""
        return races.race(self._host.session, callables)

    def assert_overlapped(self, first: Span, second: Span) -> None:
        """Takes results, race outcomes, or anything else with `started` and `ended`."""
        races.assert_overlap(first, second, expected=True)

    def assert_no_overlap(self, first: Span, second: Span) -> None:
        races.assert_overlap(first, second, expected=False)

    def state_server(self) -> StateServer:
        """A loopback `http` backend for one state, to pass as `backend=`."""
        server = StateServer(self._host.session.client)
        self._host.scope().services.append((server._client, server._id))
        return server

    def start_provider(self, address: str, binary: PathLike, *, delve: int | None = None) -> dict[str, Any]:
        """Start a provider's build with `-debug`, or under delve on that port. Pass the result as `reattach=`."""
        client, name = self._host.session.client, os.urandom(4).hex()
        self._host.scope().services.append((client, name))
        path = str(as_path(binary, "binary").absolute())
        entries = client.ask("start_provider", name=name, binary=path, delve=delve, env=dict(os.environ))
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

    def __enter__(self) -> Self:
        if not self._standalone:
            raise UsageError("the tf fixture is already open. For a shorter life, use `with tf.workspace(...)`.")
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        session = self._host.session
        if error:
            session.notice(error)
        try:
            tear_down(
                session,
                self._host.scope().workspaces,
                failed=isinstance(error, Exception),
                finish="everything",
            )
        finally:
            session.close()

    def __repr__(self) -> str:
        return f"<Harness on {self._engine.name} {self._engine.version}>"

    def _blueprint(
        self,
        source: PathLike | None,
        hcl: str | None,
        files: Files,
        env: Env,
        backend: Backend,
        name: str | None,
        reattach: str | Mapping[str, Any] | None,
        dev_overrides: Mapping[str, PathLike] | None,
        destroy_imported: bool,
    ) -> making.Blueprint:
        if mirror := self._host.session.settings.mirror:
            check_mirror(mirror)
        added = {**variables.as_mapping(files, "files"), **({} if hcl is None else {"main.tf": hcl})}
        if source is None and not added:
            raise UsageError("a workspace needs a stack: give the path of its folder, hcl= or files=.")
        if isinstance(source, str) and "{" in source and "\n" in source:
            raise UsageError("the first argument is the path of a stack. Pass inline configuration as hcl=.")
        if not isinstance(name, str | None):
            raise UsageError(f"a stack's name is text, not {name!r}.")
        found = None if source is None else look_up(source, self._host.folders(), "stack")
        overrides = making.checked_overrides(dev_overrides, self._engine)
        name = name or self._unused_name(os.fsencode(found.name).decode("utf-8", "replace") if found else "stack")
        return making.Blueprint(
            name, found, added, making.checked_env(env, reattach), backend, overrides, destroy_imported
        )

    def _unused_name(self, name: str) -> str:
        """So that errors and reports can tell two copies of one stack apart."""
        taken = {other.name for other in list(self._host.made) if not other._directory.holding.fate}
        numbered = (f"{name}-{number}" for number in itertools.count(2))
        return next(free for free in itertools.chain([name], numbered) if free not in taken)

    def _var_files(self, blueprint: making.Blueprint, given: PathLike | Iterable[PathLike]) -> list[Path]:
        """One that comes in `files=` stays relative, to be found in the copy."""
        names = [given] if isinstance(given, str | os.PathLike) else list(given)
        folders = [*filter(None, [blueprint.source]), *self._host.folders()]
        return [
            Path(name) if os.fspath(name) in blueprint.files else look_up(name, folders, "variables file")
            for name in names
        ]

    def _make(self, blueprint: making.Blueprint, owner: str, vars: Mapping[str, Any], files: list[Path]) -> Directory:
        return making.make(self._host.session, self._engine, blueprint, owner, variables.paths_in(vars, files))

    def _own(
        self, scope: Scope, directory: Directory, vars: Vars, var_files: list[Path], needs: list[Workspace]
    ) -> Workspace:
        paths = [directory.root / path for path in var_files]
        workspace = Workspace(directory, vars, paths, needs, list(self._host.folders()))
        scope.own(workspace)
        self._host.made.add(workspace)
        if not directory.holding.entry.borrowed:
            making.point_at_needs(directory, [need._directory for need in needs])
        configuration = directory.configuration()
        learn_secrets(configuration, paths, directory.environment())
        variables.check_names(workspace.name, workspace.vars, configuration)
        variables.check_values(workspace.vars)
        return workspace

    def _each(
        self, roots: Iterable[Workspace], work: Callable[[Workspace], T], jobs: int | None, done: str
    ) -> Mapping[Workspace | str, T]:
        graph = dependency_graph(_workspaces(roots, "apply_all() or plan_all()"))
        for workspace in graph:
            workspace._directory.holding.require_open()
            variables.check_names(workspace.name, workspace.vars, workspace._directory.configuration())
            variables.check_values(workspace.vars)
            for ref in references(workspace.vars):
                check_declared(ref, workspace.name)
        # A shared stack is already applied.
        graph = {w: [need for need in needs if not need._read_only] for w, needs in graph.items() if not w._read_only}
        return run_graph(
            self._host.session, graph, work, DEFAULT_JOBS if jobs is None else positive(jobs, "jobs"), done
        )


def _workspaces(given: Workspace | Iterable[Workspace], where: str) -> list[Workspace]:
    found = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for item in (item for item in found if not isinstance(item, Workspace)):
        raise UsageError(f"{where} takes workspaces, not {item!r}.")
    return [item for item in found if isinstance(item, Workspace)]
