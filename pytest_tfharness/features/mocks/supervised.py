"""One workspace's mocks in the supervisor: their routes through the relay, and what they know between commands."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from pytest_tfharness.engine.selections import Package
from pytest_tfharness.features.mocks.returns import Returns, check_declaration
from pytest_tfharness.features.mocks.route import MockRoute, PartlyMockedRoute
from pytest_tfharness.features.mocks.world import MockWorld
from pytest_tfharness.journal.leftovers import cannot_reuse, remaining
from pytest_tfharness.model.state import State
from pytest_tfharness.model.values import digest
from pytest_tfharness.protocol.requests import RunCommand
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
        self._packages |= {package.address: package for package in run.selection.packages}
        yield
        if run.outcome:
            run.outcome.notes.extend(
                f"the mock of {provider.partition('/')[2]} approximates {kind}: {why}"
                for provider, types in dict(self.world.approximated).items()
                for kind, why in dict(types).items()
            )

    def route_for(self, package: Package) -> RouteMaker | None:
        mock = partial(MockRoute, self.world, package.version)
        if package.address in self._entry.mocked:
            return mock
        types = self._entry.mocked_types.get(package.address)
        return partial(PartlyMockedRoute, frozenset(types), mock) if types else None

    def state_read(self, state: State) -> None:
        """A data source may be read before the engine has refreshed the object, from an earlier run, that it means."""
        if self.world.earlier is None:
            self.world.earlier = state

    def test_gone(self) -> None:
        if self._owns_world:
            self.world.returns.hang_up()

    def declare(self, provider: str, name: str, values: Mapping[str, Any], where: Mapping[str, Any]) -> None:
        """Raises UsageError unless the rule fits the provider's schema."""
        self._workspace.run.relay().with_pool(partial(check_declaration, self._packages[provider], name, values, where))
        self.world.returns.ruled.add((provider, name))
        if self._rules is not None and not name.startswith("data."):
            self._rules.append([provider, name, values, where])

    def _require_same_rules(self) -> None:
        """An object keeps the values that it was created with, so an edited rule would pass in silence."""
        entry = self._entry
        if self._rules is None or not entry.kept_in:
            return
        now = RuleRecord(digest(self._rules))
        if entry.part(RuleRecord) not in (None, now) and remaining(entry):
            why = "its mocking has changed. The rules of returns() are different now."
            raise cannot_reuse(self._workspace.run.home, entry, why)
        entry.set_part(now)
        self._rules = None


def mocks_of(workspace: SupervisedWorkspace) -> SupervisedMocks | None:
    return next((hook for hook in workspace.hooks if isinstance(hook, SupervisedMocks)), None)
