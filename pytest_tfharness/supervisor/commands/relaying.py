"""The one policy for which providers go through the relay, and one workspace's use of it."""

from __future__ import annotations

import concurrent.futures
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.selections import Selection
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.findings import Found
from pytest_tfharness.journal.receipt_file import ReceiptWriter
from pytest_tfharness.journal.settings_history import SettingsHistory
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.state import State
from pytest_tfharness.offline.refusals import cannot_mock
from pytest_tfharness.protocol.replies import Routing
from pytest_tfharness.protocol.requests import Context
from pytest_tfharness.relay.armed_faults import ArmedFaults
from pytest_tfharness.relay.records import Call, Configurations, Death, ServiceOptions, Target, Unreached
from pytest_tfharness.supervisor.commands.create_checks import Overwrites
from pytest_tfharness.supervisor.commands.inert import is_inert
from pytest_tfharness.supervisor.commands.isolation import Isolation
from pytest_tfharness.supervisor.hooks import SupervisorHooks
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.run_context import RunContext

if TYPE_CHECKING:
    from pytest_tfharness.relay.interceptors import Interceptor, Interceptors
    from pytest_tfharness.relay.relay import Service
    from pytest_tfharness.relay.routing import RouteMaker

_RELAYED = {"apply", "destroy", "import", "plan", "refresh", "show", "test", "validate"}
_WHOLE_SCHEMA = {"console", "graph", "providers schema", "query", "state show"}


@dataclass(frozen=True)
class Providers:
    """Where a working directory's providers come from."""

    configuration: Configuration
    selection: Selection
    attached: Mapping[str, Mapping[str, Any]]
    overridden: Collection[str]


@dataclass
class ProviderLinks:
    """One command's providers. `native` says why each that the engine launches itself is not relayed."""

    service: Service | None = None
    # Whether the schemas are cut to the types that are known to be in use.
    cut: bool = False
    # Whether another command is likely to follow, so that a provider process should be started for it.
    expects_more: bool = False
    native: dict[str, str] = field(default_factory=dict)
    reattach: dict[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def sockets(self) -> list[str]:
        """Where the engine finds the relay."""
        return [entry["Addr"]["String"] for entry in self.service.reattach.values()] if self.service else []


@dataclass
class Relaying:
    run: RunContext
    engine: Engine
    entry: Entry
    isolation: Isolation
    history: SettingsHistory
    hooks: Sequence[SupervisorHooks]
    faults: ArmedFaults = field(default_factory=ArmedFaults)
    # Every type name that a command could meet. It only grows, since a saved plan outlives an edit.
    type_names: frozenset[str] = frozenset()
    # The providers that are relayed wherever that can be done, even against the test's wish.
    always_relayed: Collection[str] = ()
    _routings: dict[str, Routing] = field(default_factory=dict)
    _services: list[Service] = field(default_factory=list)

    def __post_init__(self) -> None:
        # Receipts name a provider's configuration by a digest, whose salt is the workspace's id.
        self.configurations = Configurations(self.entry.id, self.history)
        self.unreached_policy = UnreachedPolicy(self.entry.name)
        # The sensitive values that providers and features have found, which no plan or state may show.
        self.secrets: set[str] = set()
        self.overwrites = Overwrites(self.run, self.entry)

    def relays_all(self, providers: Providers, spec: CommandSpec, env: Mapping[str, str]) -> bool:
        return self._choose(providers, spec, env)[1].keys() <= providers.attached.keys()

    def aside(self, always_relayed: Collection[str]) -> Relaying:
        """For a command of our own, whose calls meet no fault and are not shown to the test."""
        other = replace(self, faults=ArmedFaults(), always_relayed=always_relayed, _routings={}, _services=[])
        other.secrets, other.overwrites = self.secrets, self.overwrites
        # Its reads prove nothing about where the test's own commands reach.
        other.configurations.history = None
        return other

    def natives(self, providers: Providers, spec: CommandSpec, env: Mapping[str, str]) -> dict[str, str]:
        """Why no interceptor would see the calls to each of these providers."""
        native = self._choose(providers, spec, env)[1]
        return {address: why for address, why in native.items() if address not in providers.attached}

    def open(
        self,
        job: Job,
        providers: Providers,
        spec: CommandSpec,
        context: Context,
        receipts: Path,
        *,
        teardown: bool,
        guards: Sequence[Interceptor] = (),
    ) -> ProviderLinks:
        if spec.known and spec.name not in _RELAYED | _WHOLE_SCHEMA:
            return ProviderLinks()
        tolerates = self.unreached_policy.tolerance(spec, teardown=teardown)
        targets, native = self._choose(providers, spec, context.env)
        links = ProviderLinks(cut=_needs_only_known_types(spec), native=native, reattach=dict(providers.attached))
        links.expects_more = not teardown and not spec.has_own_state and not self.always_relayed
        # No destroy is likely to follow, and those providers start sooner than the engine does.
        links.expects_more &= not is_inert(self.entry, providers.configuration, State({}))
        if targets:
            self.type_names |= providers.configuration.words
            options = ServiceOptions(
                context.root,
                dict(context.env),
                words=self.type_names if links.cut else None,
                schema_only=spec.name == "show",
                prepare_next=links.expects_more,
                grace=self.run.settings.grace,
            )
            relay = self.run.relay()
            interceptors = self._interceptors(spec, context, tolerates, guards, receipts)
            links.service = relay.serve(targets, options, interceptors, self._routes(job, providers))
            self._services.append(links.service)
            links.native.update(links.service.declined)
            links.reattach.update(links.service.reattach)
        try:
            self._require_relayed(links, spec)
            for address in links.native.keys() - links.reattach.keys() if spec.creates or not teardown else ():
                self.overwrites.allow_native(address, providers.configuration, spec, links.native[address])
        except UsageError:
            self.close(links, teardown=teardown)
            raise
        # The providers of the other commands may run natively without the test's caring.
        if (spec.applies or spec.name == "plan") and not teardown:
            self._note_routings(providers, links)
        return links

    def close(self, links: ProviderLinks, *, teardown: bool) -> list[Death]:
        self.overwrites.drop_vanished_files()
        return links.service.close(prepare_next=links.expects_more and not teardown) if links.service else []

    def forget(self, links: ProviderLinks) -> None:
        """Leave out of `calls` those of a command that is to start again."""
        self._services = [service for service in self._services if service is not links.service]

    def drain(self, job: Job) -> None:
        """Wait for the calls that were in flight when an engine died. They have the grace period."""
        waiting = [service.drained for service in self._services]
        while concurrent.futures.wait(waiting, 0.1).not_done and not job.interrupted:
            pass

    def calls(self) -> list[Call]:
        return [call for service in list(self._services) for call in service.calls()]

    def routing(self, address: str, env: Mapping[str, str]) -> Routing:
        """Before a plan or an apply, only the reasons that hold for every command are known."""
        attaching = env.get("TF_REATTACH_PROVIDERS") and not self.engine.image
        return self._routings.get(address) or Routing(None, None if attaching else self._why_never() or None)

    def _routes(self, job: Job, providers: Providers) -> dict[str, RouteMaker]:
        """For the providers that are not wholly real. If no feature answers for one, the command is refused."""
        routes = {}
        for package in providers.selection.packages:
            if route := next(filter(None, (hook.route_for(job, package) for hook in self.hooks)), None):
                routes[package.address] = route
            elif self.entry.has_mocks(package.address):
                raise cannot_mock(package.address, self.entry.name, "nothing answers in its place")
        return routes

    def _interceptors(
        self,
        spec: CommandSpec,
        context: Context,
        tolerates: Callable[[Unreached], bool],
        guards: Sequence[Interceptor],
        receipts: Path,
    ) -> Interceptors:
        from pytest_tfharness.relay.interceptors import Interceptors
        from pytest_tfharness.relay.interceptors.secret_finder import SecretFinder
        from pytest_tfharness.relay.interceptors.settings_guard import SettingsGuard
        from pytest_tfharness.relay.interceptors.standard import ConfigurationKeeper, FaultInjector

        outer: list[Interceptor] = [ConfigurationKeeper(self.configurations)]
        if history := self.configurations.history:
            outer.append(SettingsGuard(history.apart() if spec.has_own_state else history, context.env, tolerates))
        # No state will show the secrets of a lookup that comes before a failure, or any in the command's own state.
        secrets = SecretFinder(self.secrets, lookups_only=not spec.has_own_state)
        return Interceptors(
            outer=[*outer, FaultInjector(self.faults)],
            inner=[secrets, *guards, *self.overwrites.guards(spec, context.root)],
            receipts=ReceiptWriter(receipts, self.entry.id) if spec.creates else None,
        )

    def _require_relayed(self, links: ProviderLinks, spec: CommandSpec) -> None:
        relayed = links.service.reattach if links.service else {}
        for address in links.native.keys() - relayed.keys():
            if self.entry.has_mocks(address):
                raise cannot_mock(address, self.entry.name, links.native[address])
            if spec.configures and self.isolation.needs_relay(address):
                raise self.isolation.cannot_relay(address, links.native[address])

    def _note_routings(self, providers: Providers, links: ProviderLinks) -> None:
        relayed = links.service.reattach if links.service else {}
        for address in {*links.native, *links.reattach}:
            why = None if address in relayed else links.native[address]
            self._routings[address] = Routing(address in providers.attached, why)
            # Some reasons for running natively are known only now, after the test has armed its fault.
            if why and self.faults.awaits(f"provider:{address}"):
                self.close(links, teardown=False)
                raise UsageError(f"the fault armed on {address} could never spring, as it runs natively: {why}.")

    def _choose(
        self, providers: Providers, spec: CommandSpec, env: Mapping[str, str]
    ) -> tuple[list[Target], dict[str, str]]:
        # Calls to a provider that the user runs pass through untouched, which is how we know that it got any.
        targets = [Target(address, attach=entry) for address, entry in providers.attached.items()]
        native = dict.fromkeys(providers.overridden, "dev_overrides names it")
        native.update(dict.fromkeys(providers.attached, "it is reattached, so its calls are only counted"))
        never, not_now = self._why_never(), _why_not_now(providers.configuration, spec, env)
        for package in providers.selection.packages:
            if package.address in native:
                continue
            why = never or ("" if self.isolation.needs_relay(package.address) else not_now)
            if why and not self.engine.image and spec.name not in _WHOLE_SCHEMA:
                unwatched = self.overwrites.needing_relay(package.address, providers.configuration, spec)
                why = "" if unwatched or package.address in self.always_relayed else why
            if self.entry.has_mocks(package.address):
                targets.append(Target(package.address, package.binary, exclusive=True))
            elif why or not (binary := package.binary):
                native[package.address] = why or "its package holds no executable"
            else:
                once = package.address in providers.configuration.configured_once and not spec.has_own_state
                targets.append(Target(package.address, binary=binary, configured_once=once))
        return [self.isolation.for_provider(target, env) for target in targets], native

    def _why_never(self) -> str:
        if self.engine.image:
            return "the engine runs in a container"
        return "" if self.run.settings.relay else "--tfh-providers is native"


def _needs_only_known_types(spec: CommandSpec) -> bool:
    """Whether schemas that are cut to the configuration and the state can serve it."""
    return spec.known and spec.name not in _WHOLE_SCHEMA and not spec.reads_other_files


def _why_not_now(configuration: Configuration, spec: CommandSpec, env: Mapping[str, str]) -> str:
    if spec.name in _WHOLE_SCHEMA:
        return f"`{spec.name}` needs the whole schema"
    if any(name.startswith("TF_LOG") for name in env):
        return "TF_LOG is set, and the engine collects the logs only of providers that it launches"
    if configuration.runs_engine:
        return "the stack runs an engine itself, which would inherit the relay"
    return ""


@dataclass
class UnreachedPolicy:
    """What each kind of command does about an object that its provider's changed settings are not shown to reach."""

    stack: str
    # The plan that we are making only to learn what the providers find. It is never applied.
    survey: CommandSpec | None = None
    # By the words of the command that made the plan.
    _planned: dict[tuple[str, ...], Unreached] = field(default_factory=dict)

    def tolerance(self, spec: CommandSpec, *, teardown: bool) -> Callable[[Unreached], bool]:
        """The apply of a saved plan reads nothing again, so it is refused here for what the plan read."""
        if spec is self.survey:
            return lambda unreached: teardown or not unreached.is_inherited
        if spec.name == "plan":
            self._planned.pop(spec.words, None)
        if spec.applies and spec.planned_by and (unreached := self._planned.get(spec.planned_by.words)):
            raise UsageError(
                f'the saved plan of stack "{self.stack}" was not applied, since it would lose track of'
                f" {unreached.what}:\n  {unreached.finding}."
                "\n  Destroy the stack before you change those settings, or use a second workspace."
            )
        return partial(self._tolerates, spec, teardown)

    def _tolerates(self, spec: CommandSpec, teardown: bool, unreached: Unreached) -> bool:
        found, planner = unreached.finding.found, spec.planned_by or spec
        if teardown:
            # The relay looks for an object itself before it lets it be changed.
            return found == Found.UNREAD
        if unreached.is_inherited:
            return False
        # Settings can change between a refresh and the apply, if they are ephemeral or the stack itself makes them.
        if found == Found.UNREAD and (planner.value("refresh") is None or planner.is_on("refresh")):
            return True
        if spec.name == "plan":
            self._planned[spec.words] = unreached
            return True
        # What a command forgets from a state of its own is deleted from its receipts.
        return spec.has_own_state and found == Found.NOTHING
