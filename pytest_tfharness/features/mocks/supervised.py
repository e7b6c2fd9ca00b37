"""One workspace's mocks in the supervisor: their routes through the relay, and what they know between commands."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.engine.selections import Package
from pytest_tfharness.features.mocks.outside import change_outside, changes_of
from pytest_tfharness.features.mocks.questions import OutsideChange
from pytest_tfharness.features.mocks.real_providers import RealProvider, RealProviders
from pytest_tfharness.features.mocks.returns import Returns, check_declaration
from pytest_tfharness.features.mocks.route import MockRoute, PartlyMockedRoute
from pytest_tfharness.features.mocks.stack_code import StackCode
from pytest_tfharness.features.mocks.world import MockCommand, MockWorld
from pytest_tfharness.journal.leftovers import cannot_reuse, remaining
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model import diagnostics
from pytest_tfharness.model.notes import APPROXIMATED, Note
from pytest_tfharness.model.state import State
from pytest_tfharness.model.values import digest
from pytest_tfharness.offline.decision import named
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.relay.processes.pool import ProcessPool
from pytest_tfharness.relay.routing import RouteMaker
from pytest_tfharness.supervisor.hooks import EngineRun, SupervisorHooks
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.supervised_workspace import Neighbours, SupervisedWorkspace


@dataclass(frozen=True)
class RuleRecord:
    """For a workspace that outlives its run: a digest of the rules that its mocked objects were made by."""

    NAME: ClassVar[str] = "mocks"

    rules: str


class SupervisedMocks(SupervisorHooks):
    def __init__(self, workspace: SupervisedWorkspace, neighbours: Neighbours) -> None:
        self._workspace = workspace
        self._entry = entry = workspace.entry
        self._neighbours = neighbours
        # A scratch copy finds the mocked objects of its original, and asks that one's rules.
        original = None if workspace.reopening else neighbours.get(entry.original or "")
        theirs = mocks_of(original) if original else None
        self.world: MockWorld = (
            theirs.world if theirs else MockWorld(entry.name, Returns(workspace.folder / "returns.json"))
        )
        self._owns_world = theirs is None
        self._packages: dict[str, Package] = {}
        self._applied: StackCode | None = None
        self._running: dict[Job, MockCommand] = {}
        # The keys of each saved plan's doubts, by its file.
        self._doubted_by_plan: dict[str, set[bytes]] = {}
        # The rules of `tf_defaults`, by a provider's name and then by type.
        self.defaults: Mapping[str, Mapping[str, Mapping[str, Any]]] = {}
        # The rules for resources, until the first plan or apply.
        self._rules: list[object] | None = []
        if workspace.reopening:
            self.test_gone()

    def around_command(self, job: Job, command: RunCommand, proceed: Callable[[RunCommand], None]) -> None:
        for need in filter(None, map(self._neighbours.get, command.needs)):
            if mocks_of(need):
                self.world.needed[need.entry.id] = need.reader.as_last_read()
        if command.spec.name in ("plan", "apply"):
            self._require_same_rules()
        proceed(command)

    @contextlib.contextmanager
    def around_engine(self, run: EngineRun) -> Iterator[None]:
        world, spec = self.world, run.command.spec
        self._packages |= {package.address: package for package in run.selection.packages}
        if not run.job.teardown:
            self._take_defaults(run.configuration)
        var_files = [self._workspace.folder / name for name in run.command.context.var_files]
        code = StackCode(run.configuration, var_files, self._applied)
        self._running[run.job] = command = MockCommand(code)
        try:
            yield
        finally:
            del self._running[run.job]
        if not run.job.teardown:
            changes_of(self._workspace.run).found.update(command.found_changes)
        if not (outcome := run.outcome):
            return
        outcome.doubts.extend(doubt for doubts in list(command.doubts.values()) for doubt in doubts)
        if file := spec.value("out"):
            self._doubted_by_plan[file] = set(command.doubts)
        if outcome.ok and spec.applies and not spec.refresh_only:
            self._applied = StackCode(run.configuration, var_files)
            world.applied_anyway.update(
                command.doubts, *(self._doubted_by_plan.get(file, ()) for file in spec.operands)
            )
        outcome.notes.extend(
            Note(f"the mock of {provider.partition('/')[2]} approximates {kind}: {why}", APPROXIMATED)
            for provider, types in dict(world.approximated).items()
            for kind, why in dict(types).items()
        )
        output = CommandOutput(self._workspace.folder, outcome.number)
        errors = [] if outcome.ok else diagnostics.errors_in(output.events(), output.text(output.stderr))
        if errors and (
            advice := world.made_up.advice([(error, code.behind(error)) for error in errors], command.refused)
        ):
            if spec.has_own_state:
                # The runs of a test file have been reported by now.
                outcome.notes.append(Note(advice, APPROXIMATED))
            else:
                outcome.advice.append(advice)

    def route_for(self, job: Job, package: Package) -> RouteMaker | None:
        # Nobody hears the doubts of a command that the supervisor runs only to look.
        command = self._running.get(job) or MockCommand(self._applied)
        mock = partial(MockRoute, self.world, command, package.version)
        if package.address in self._entry.mocked:
            return mock
        types = self._entry.mocked_types.get(package.address)
        return partial(PartlyMockedRoute, frozenset(types), mock) if types else None

    def state_read(self, state: State) -> None:
        """A data source may be read before the engine has refreshed the object, from an earlier run, that it means."""
        if self.world.earlier is None:
            self.world.earlier = state
            self.world.supplied = all(ledger.lineage != state.lineage for ledger in self._entry.ledgers)

    def test_gone(self) -> None:
        if self._owns_world:
            self.world.returns.hang_up()

    def declare(self, provider: str, name: str, values: Mapping[str, Any], where: Mapping[str, Any]) -> None:
        """Raises UsageError unless the rule fits the provider's schema."""
        self._declare("", provider, name, values, where)
        if self._rules is not None and not name.startswith("data."):
            self._rules.append([provider, name, values, where])

    def change_outside(self, change: OutsideChange) -> int:
        """Returns its number. Raises UsageError for values that do not fit the schema, or that would change nothing."""
        number = next(changes_of(self._workspace.run).numbers)
        self._with_real(change.provider, partial(change_outside, self.world, change, number))
        return number

    def _take_defaults(self, configuration: Configuration) -> None:
        """A rule for a provider that the stack does not use, or does not mock, is no error."""
        for local_name, types in self.defaults.items():
            for provider in named(local_name, configuration.providers):
                taken = self.world.returns.default_names.setdefault(provider, [])
                if local_name not in taken:
                    for name in filter(partial(self._entry.is_mocked, provider), types):
                        self._declare("in tf_defaults, ", provider, name, types[name], {})
                    taken.append(local_name)

    def _declare(
        self, origin: str, provider: str, name: str, values: Mapping[str, Any], where: Mapping[str, Any]
    ) -> None:
        self._with_real(provider, lambda real: check_declaration(real, origin, name, values, where))
        known = self.world.returns.attributes
        known[provider, name] = {*known.get((provider, name), ()), *values}

    def _with_real(self, provider: str, work: Callable[[RealProvider], Awaitable[None]]) -> None:
        """Waits for the work, which is done on the relay's loop."""
        package = self._packages[provider]

        async def with_pool(pool: ProcessPool) -> None:
            real = pool.shared(RealProviders).of(package.address, package.version, package.binary, Path("/"))
            await real.start()
            await work(real)

        self._workspace.run.relay().with_pool(with_pool)

    def _require_same_rules(self) -> None:
        """An object keeps the values that it was created with, so an edited rule would pass in silence."""
        entry = self._entry
        if self._rules is None or not entry.kept_in:
            return
        defaults = [
            [provider, name, values, {}]
            for provider, types in self.defaults.items()
            for name, values in types.items()
            if not name.startswith("data.")
        ]
        now = RuleRecord(digest([*defaults, *self._rules]))
        if entry.part(RuleRecord) not in (None, now) and remaining(entry):
            why = "its mocking has changed. The rules of returns() are different now."
            raise cannot_reuse(self._workspace.run.home, entry, why)
        entry.set_part(now)
        self._rules = None


def mocks_of(workspace: SupervisedWorkspace) -> SupervisedMocks | None:
    return next((hook for hook in workspace.hooks if isinstance(hook, SupervisedMocks)), None)
