"""Keeps one offline workspace from all that is real: what its processes may reach, and what is refused outright."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.programs import programs_in, remote_key_providers
from pytest_tfharness.config.remote_state_blocks import REMOTE_STATE, keys_for, remote_state_blocks
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.confinement import Confinement, why_impossible
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.evidence import read_events
from pytest_tfharness.journal.leftovers import sweep_command
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.diagnostics import errors_in
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.offline.cutoff import Cutoff
from pytest_tfharness.offline.decision import CONNECTING, ByProvider, decide
from pytest_tfharness.offline.refusals import (
    ALLOW_PROGRAMS,
    Conflicts,
    cannot_mock,
    explained,
    not_named,
    refused_offline,
    require_matches,
)
from pytest_tfharness.protocol.requests import Context, RunCommand
from pytest_tfharness.relay.records import Target
from pytest_tfharness.supervisor.run_context import RunContext


@dataclass
class Isolation:
    """The engine starts the provisioners, so it is cut off with them. Providers run apart, behind the relay."""

    run: RunContext
    entry: Entry
    container: bool
    # Whether the stack must use each name that the workspace itself is to mock. Only the first command checks that.
    checks_names: bool
    cutoff: Cutoff = field(init=False)
    # Whether the engine must connect to a backend that the test has named as real.
    _reaches_backend: bool = False
    # The names of the remote states that may be real ones.
    _remote_states: list[str] = field(default_factory=list)

    # The providers that have run for real here.
    _real: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.decision = decide(self.entry.choices, self.entry.providers, self.entry.types)
        self.cutoff = Cutoff(self.entry.given_env, self.run.new_private_path)

    @property
    def confines_engine(self) -> bool:
        return not self.decision.real_programs and not self._reaches_backend and not self._why_impossible

    def decide_again(self, required: ByProvider, conflicts: Conflicts, *, teardown: bool) -> None:
        """Decide what is mocked, and journal that. Once something is, it stays so. Raises UsageError."""
        entry = self.entry
        # A later edit may drop the provider, and that does not make its name a mistake.
        if self.checks_names and not teardown:
            require_matches(entry.choices, required, entry.types, entry.name)
            self.checks_names = False
        decision = decide(entry.choices, entry.providers, entry.types)
        mocked = sorted({*entry.mocked, *decision.mocked})
        types = entry.mocked_types | {address: sorted(names) for address, names in decision.mocked_types.items()}
        for address in required.keys() & {*mocked, *types}:
            conflicts.require_none(address, entry.name, decision)
            if address in self._real and address in mocked:
                why = "it has run for real here, and a mock would not destroy what it made"
                raise cannot_mock(address, entry.name, why)
        if (mocked, types) != (entry.mocked, entry.mocked_types):
            entry.mocked, entry.mocked_types = mocked, types
            self.run.journal.save(entry, durable=True)
        self.decision = replace(
            decision,
            mocked=frozenset(mocked),
            real=decision.real.difference(mocked),
            refused=decision.refused.difference(mocked),
        )
        self._real.update(required.keys() - mocked - decision.refused)

    def check_backend(self, configuration: Configuration, env: Mapping[str, str]) -> None:
        """Before `init`, which has the network in order to fetch modules and providers. Raises UsageError."""
        if not self.decision.real_backends and (backends := self._own_backends(configuration, env)):
            raise self._refusal(f"would connect to {backends[0]}", 'To allow that, add real=["backends"].')

    def check(self, configuration: Configuration, context: Context, command: RunCommand | None) -> None:
        """`command` is the one that is to run, if it is more than a read of the state. Raises UsageError."""
        decision = self.decision
        programs = [what for address, what in programs_in(configuration) if not self.entry.is_mocked(address, what)]
        programs += filter(None, [self.entry.wrapper])
        self.entry.runs_programs |= bool(programs)
        if decision.offline is None:
            return
        self.check_backend(configuration, context.env)
        states = [found for found in remote_state_blocks(configuration) if found.backend != "local"]
        states = [found for found in states if not keys_for(found, self.entry.remote_states)]
        self._reaches_backend = decision.real_backends and bool(
            states or self._own_backends(configuration, context.env)
        )
        self._remote_states = [found.block.labels[1] for found in states]
        if command is None or not command.spec.configures:
            return
        if programs:
            self.require_programs_confined(programs[0])
        # A test file can mock a provider or override a data source by itself. If it does not, the call is refused.
        certain = not command.spec.has_own_state
        if certain and (refused := sorted(a for a in decision.refused if configuration.types.get(a))):
            raise not_named(refused[0], self.entry.name, decision)
        for found in () if decision.real_backends else states:
            # `ws.remote_state` can give either of these, for a state of our own.
            may_be_ours = found.backend in (None, "http")
            if self.confines_engine:
                refuse = certain and not may_be_ours and not {"count", "for_each"} & found.block.attributes.keys()
            else:
                refuse = not (may_be_ours and (command.needs or self.entry.needs))
            if refuse:
                raise self._refusal(f"would read a real state, in {found.address}", _give_state(found.block.labels[1]))

    def require_programs_confined(self, program: str) -> None:
        if self.decision.real_programs or self.confines_engine:
            return
        why = self._why_impossible or 'they share the network of the engine, which real=["backends"] gives it'
        raise self._refusal(f"runs {program}, and programs cannot be cut off from the network: {why}", self._cure())

    def for_engine(
        self, spec: CommandSpec, env: Mapping[str, str], sockets: Iterable[str]
    ) -> tuple[dict[str, str], Confinement | None]:
        """Its environment and its confinement. `sockets` are the relay's."""
        if spec.fetches or not self.confines_engine:
            return dict(env), None
        confinement = self.cutoff.confinement(sockets, self.state_server_ports())
        return self.cutoff.environment(env, for_programs=self.entry.runs_programs), confinement

    def needs_relay(self, address: str) -> bool:
        """Whether a provider is to have other rights than the engine, which it would inherit if that launched it."""
        if self.decision.offline is None:
            return False
        if address in self.decision.real:
            return self.confines_engine
        connects = not CONNECTING.isdisjoint(self.entry.types.get(address, ()))
        return address in self.decision.refused or (connects and not self.confines_engine)

    def cannot_relay(self, address: str, why: str) -> UsageError:
        if address in self.decision.refused:
            return not_named(address, self.entry.name, self.decision)
        if address not in self.decision.real:
            what = f"would give {address} the engine's network, since it would run inside the engine: {why}"
            return self._refusal(what, f'To allow that, add real=["{address.rpartition("/")[2]}"].')
        what = f"has {address} as real, but that would run inside the engine, which is cut off: {why}"
        return self._refusal(what, 'To give the engine the network and your credentials, add real=["programs"].')

    def for_provider(self, target: Target, env: Mapping[str, str]) -> Target:
        decision, address = self.decision, target.address
        if decision.offline is None:
            return target
        refusal = str(not_named(address, self.entry.name, decision)) if address in decision.refused else ""
        target = replace(target, refusal=refusal, exclusive=target.exclusive or self.needs_relay(address))
        if address in decision.mocked | decision.real or why_impossible():
            return target
        env = self.cutoff.environment(env, for_programs=self.entry.runs_programs)
        return replace(target, env=env, confinement=self.cutoff.confinement())

    def state_server_ports(self) -> set[int]:
        """Those of every live run, since a shared stack's server may be another worker's."""
        return {port for run in RunFolder.all(self.run.home) for port in run.server_ports()}

    def explanation(self, output: CommandOutput, since: int, *, teardown: bool) -> str:
        """For a command that failed, if being offline may be the cause. `since` counts the refusals before it."""
        if self.decision.offline is None:
            return ""
        events = read_events(output)
        failed = {str(event.address) for event in events if event.type == "apply_errored"}
        failed |= {error.address or "" for error in errors_in(events)}
        by_program = any(event.type == "provision_errored" for event in events) or _any_of(failed, "data.external.")
        # OpenTofu does not say which remote state it failed to read.
        states = [name for name in self._remote_states if _any_of(failed, f"data.{REMOTE_STATE}.{name}")]
        missed = self.cutoff.missed(since, by_program=self.confines_engine and (by_program or bool(states)))
        if _any_of(failed, "data.tls_certificate."):
            cure = 'To make the certificate up, add mock=["data.tls_certificate"]. To fetch it, add real=["tls"].'
        elif self._remote_states and not by_program:
            cure = _give_state([*states, *self._remote_states][0])
        else:
            cure = self._cure(teardown=teardown)
        return missed and explained(self.decision, missed, cure)

    @property
    def _why_impossible(self) -> str:
        if self.container:
            return "the engine runs in a container, which shares this machine's network"
        return why_impossible(with_ports=self.entry.backend != "local")

    def _own_backends(self, configuration: Configuration, env: Mapping[str, str]) -> list[str]:
        # A borrowed stack counts as remote even on its lender's state server. Its lender has checked any other backend.
        is_real = self.entry.backend == "remote" and (self.decision.real_backends or not self.entry.borrowed)
        real = ["its real backend"] if is_real else []
        return real + [f'the key provider "{kind}"' for kind in remote_key_providers(configuration, env)]

    def _cure(self, *, teardown: bool = False) -> str:
        if not teardown:
            return ALLOW_PROGRAMS
        sweep = sweep_command(self.run.home, "sweep", "--yes", "--real", "programs", self.entry.id)
        return (
            "With the network, a program would act on the real objects that have the names of mocked ones. To avoid"
            ' that, put a stand-in for it first on the PATH in env=.\n  To allow it, add real=["programs"], and for'
            f" this workspace run:\n    {sweep}"
        )

    def _refusal(self, what: str, cure: str) -> UsageError:
        return refused_offline(self.entry.name, self.decision, what, cure)


def _any_of(addresses: Collection[str], part: str) -> bool:
    return any(f".{part}" in f".{address}" for address in addresses)


def _give_state(key: str) -> str:
    return (
        f"Give its outputs, or a workspace that has them, as in remote_states={{{json.dumps(key)}: {{...}}}}."
        ' To read the real one, add real=["backends"].'
    )
