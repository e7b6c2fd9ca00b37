"""The real provider behind a mock. Its processes hold no credential and reach nothing, so all workspaces share them."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pytest_tfharness.engine.confinement import Confinement, Traffic, records_refusals, why_impossible
from pytest_tfharness.engine.home import private_folder, write_atomically
from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds import Cloud, cloud_of
from pytest_tfharness.features.mocks.refusals import CallsOut, CannotAnswer
from pytest_tfharness.features.mocks.trials import Trials
from pytest_tfharness.model.values import digest
from pytest_tfharness.offline.decision import is_local
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.processes.instances import LaunchedInstance
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.processes.pool import ProcessPool, SharedProcesses
from pytest_tfharness.relay.shapes import Schema
from pytest_tfharness.relay.traces import parse_trace
from pytest_tfharness.relay.wire.http2 import StreamBroken
from pytest_tfharness.relay.wire.rpc import RpcReply

_PROCESSES_KEPT = 4
_REPLIES_KEPT = 4096
_TIMEOUT_SECONDS = 60
# An import that only reads its id is quick. Some others call the cloud, and try again for minutes.
_IMPORT_SECONDS = 10
_ENVIRONMENT = {
    # Nothing is reached in any case. With a proxy, each attempt fails at once and in the same words.
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), "http://127.0.0.1:9"),
    # Nobody reads the log, and writing it is much of the cost of a call.
    **dict.fromkeys(("TF_LOG", "TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_PROVIDER"), "off"),
    "GOGC": "400",
}
_CALLED_OUT = re.compile(r"proxyconnect|dial (tcp|udp|unix)|(socket|connect): operation not permitted")
_KINDS = {"": "resources", "data": "data_sources", "ephemeral": "ephemerals"}


class Setup(NamedTuple):
    """What a process must have: a ConfigureProvider request, and a folder if it is to read the stack's files."""

    configure: bytes = b""
    cwd: Path | None = None
    # Whether it serves one call at a time, so that a crash can be blamed on that call.
    solitary: bool = False


@dataclass
class _Process:
    instance: LaunchedInstance
    configured: asyncio.Task[RpcReply] | None = None
    busy: int = 0
    # How many calls its death cut short.
    victims: int = 0


class _Bystander(Exception):
    """The process died under several calls, any of which may have been the cause."""


@dataclass
class RealProvider:
    pool: ProcessPool
    launch: Launch
    cloud: Cloud
    # For a provider of which we do not know which data sources only calculate: the processes to try them in.
    for_trials: RealProvider | None = None
    trials: Trials = field(default_factory=lambda: Trials(Traffic()))
    protocol: int = 0
    # What has been learnt of the form of each type's ids.
    id_forms: dict[str, str] = field(default_factory=dict)
    # The ConfigureProvider request for each block's packed settings.
    configure_requests: dict[bytes, bytes] = field(default_factory=dict)
    # The least recently used comes first.
    _processes: dict[Setup, _Process] = field(default_factory=dict)
    _remembered: dict[bytes, RpcReply | CannotAnswer] = field(default_factory=dict)
    _schemas: dict[str, Schema] = field(default_factory=dict)
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def start(self, *, needed: bool = True) -> None:
        """Learn its protocol, and get a process ready if one will be `needed`. Raises OSError."""
        traits = self.pool.schemas.traits(self.launch)
        if traits:
            self.protocol = traits.protocol
        if needed or not traits:
            instance = self._process(Setup()).instance
            if not traits:
                self.protocol = await instance.wait_for_protocol()
            # It is launched on the loop's next turn, and should load while the caller goes on.
            await asyncio.sleep(0)

    async def describe(self, method: str, words: Collection[str] | None) -> RpcReply:
        """Its schemas or its identity schemas, cut as `SchemaCache.cut` does."""
        if reply := self.pool.schemas.cut(self.launch, method, words):
            return reply
        reply = await self.ask(method, b"")
        self.pool.schemas.save(self.launch, method, reply)
        return self.pool.schemas.cut(self.launch, method, words) or reply

    async def schema(self, name: str) -> Schema:
        """`name` is such as "aws_vpc" or "data.aws_ami", or empty for the provider's block. Raises KeyError."""
        if name not in self._schemas:
            kind, _, type_name = name.rpartition(".")
            whole = messages.read_reply(methods.SCHEMA, await self.describe(methods.SCHEMA, [type_name]))
            found = {named.name: named.schema for named in getattr(whole, _KINDS[kind])} | {"": whole.provider}
            self._schemas[name] = Schema.parse(found[type_name], self.protocol)
        return self._schemas[name]

    async def type_names(self) -> list[str]:
        whole = messages.read_reply(methods.SCHEMA, await self.describe(methods.SCHEMA, None))
        return [f"{kind}.{named.name}".lstrip(".") for kind, group in _KINDS.items() for named in getattr(whole, group)]

    async def configure(self, setup: Setup) -> RpcReply:
        """The provider's reply to the ConfigureProvider request in `setup`."""
        configured = self._process(setup).configured
        assert configured is not None
        return await asyncio.shield(configured)

    async def ask(self, method: str, request: bytes, setup: Setup = Setup()) -> RpcReply:  # noqa: B008
        """Raises CannotAnswer if the provider calls out, panics or hangs."""
        key = mock_values.digest(method, request, setup.configure)
        outcome = None if setup.cwd else self._remembered.get(key)
        if outcome is None:
            try:
                outcome = await self._ask_anew(method, request, setup)
            except CannotAnswer as refusal:
                outcome = refusal
            # A plan can depend on the time, a schema is large, and another workspace has other files.
            if not setup.cwd and (isinstance(outcome, CannotAnswer) or methods.KNOWN[method].action == "validate"):
                self._remembered[key] = outcome
                if len(self._remembered) > _REPLIES_KEPT:
                    del self._remembered[next(iter(self._remembered))]
        if isinstance(outcome, CannotAnswer):
            raise outcome.with_traceback(None)
        return outcome

    async def try_reading(self, name: str, request: bytes, setup: Setup) -> RpcReply | None:
        """The reply for a data source that turns out to need no service. Raises CannotAnswer if that is unclear."""
        if not (other := self.for_trials):
            return None
        return await other.trials.read(name, partial(other.ask, methods.READ_DATA, request, setup))

    def close(self, cwd: Path | None = None) -> None:
        """End every process, or those in that folder."""
        if self.for_trials:
            self.for_trials.close(cwd)
        for setup in [setup for setup in self._processes if cwd in (None, setup.cwd)]:
            self.pool.retire(self._processes.pop(setup).instance)

    async def _ask_anew(self, method: str, request: bytes, setup: Setup) -> RpcReply:
        try:
            reply = await self._attempt(method, request, setup)
        except _Bystander:
            async with self._one_at_a_time:
                reply = await self._attempt(method, request, setup._replace(solitary=True))
        if _CALLED_OUT.search(said := messages.error_in(method, reply) or ""):
            raise CallsOut(said)
        return reply

    async def _attempt(self, method: str, request: bytes, setup: Setup) -> RpcReply:
        process = self._process(setup)
        process.busy += 1
        seconds = _IMPORT_SECONDS if method == methods.IMPORT else _TIMEOUT_SECONDS
        try:
            configured = await asyncio.shield(process.configured) if process.configured else RpcReply()
            if setup.configure and (error := messages.error_in(methods.CONFIGURE, configured)):
                raise CannotAnswer(f"the provider refuses its settings: {error}")
            await process.instance.up.wait()
            async with asyncio.timeout(seconds):
                return await process.instance.ask(method, request)
        except TimeoutError:
            raise CannotAnswer(f"the provider did not answer in {seconds} s") from None
        except StreamBroken:
            process.victims += 1
            exit_report = (await process.instance.death()).stderr
            if process.instance.problem:
                raise OSError(process.instance.problem) from None
            trace = parse_trace(exit_report)
            if not setup.solitary and (process.victims > 1 or not trace):
                raise _Bystander from None
            why = trace.panic if trace else exit_report.partition("\n")[0]
            raise CannotAnswer(f"the provider crashes without the cloud ({why})") from None
        finally:
            process.busy -= 1

    def _process(self, setup: Setup) -> _Process:
        for dead in [key for key, process in self._processes.items() if process.instance.dead]:
            self.pool.retire(self._processes.pop(dead).instance)
        if not any(setup):
            # Validation needs no configuration, and does not mind one.
            setup = next((key for key in reversed(self._processes) if not key.solitary and not key.cwd), setup)
        process = self._processes.pop(setup, None) or self._processes.pop(setup._replace(configure=b""), None)
        if process is None:
            launch = replace(self.launch, cwd=setup.cwd or self.launch.cwd)
            process = _Process(self.pool.take(launch))
        if setup.configure and not process.configured:
            process.configured = asyncio.create_task(_configure(process.instance, setup.configure))
        idle = [key for key, other in self._processes.items() if not other.busy and _is_ready(other)]
        for key in idle[: max(0, len(self._processes) + 1 - _PROCESSES_KEPT)]:
            self.pool.retire(self._processes.pop(key).instance)
        self._processes[setup] = process
        return process


def _is_ready(process: _Process) -> bool:
    return process.configured is None or process.configured.done()


async def _configure(instance: LaunchedInstance, request: bytes) -> RpcReply:
    try:
        await instance.up.wait()
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return await instance.ask(methods.CONFIGURE, request)
    except TimeoutError:
        why = f"It did not start in {_TIMEOUT_SECONDS} s. This version may insist on calling its service."
        return messages.failure(methods.CONFIGURE, "The provider cannot be mocked", why)
    except StreamBroken:
        # The next call finds that the process is gone, and says why.
        return RpcReply()


class RealProviders(SharedProcesses):
    """The real providers behind the mocks, which all workspaces share."""

    def __init__(self, pool: ProcessPool) -> None:
        super().__init__(pool)
        # The folder for scripts that stand in for programs that providers run, such as `az`.
        self._programs = pool.schemas.cache / "stand-ins"
        self._known: dict[tuple[str, str], RealProvider] = {}

    def of(self, address: str, version: str, binary: str | None, cwd: Path) -> RealProvider:
        """Raises OSError if the binary is missing."""
        launch = Launch.of(address, binary, cwd, {})
        key = (address.partition("/")[2], launch.binary_key)
        if key not in self._known:
            # The path that the workspace has for the binary goes with the workspace.
            real, cloud = str(Path(launch.binary).resolve()), cloud_of(address)
            # Where it cannot be confined, it still has no credentials, no endpoint, and a proxy that leads nowhere.
            sealed = None if why_impossible() else Confinement()
            launch = self._launch(address, version, real, sealed)
            provider = self._known[key] = RealProvider(self._pool, launch, cloud)
            # A local provider is mocked in order that it does not run, and none may be tried where it could connect.
            if sealed and not cloud.surveyed and not is_local(address):
                trials = Trials(Traffic())
                watched = Confinement(trials.traffic) if records_refusals() else sealed
                launch = self._launch(address, version, real, watched)
                provider.for_trials = RealProvider(self._pool, launch, cloud, trials=trials)
        return self._known[key]

    def _launch(self, address: str, version: str, binary: str, confinement: Confinement | None) -> Launch:
        cloud, home = cloud_of(address), private_folder(self._pool.sockets.new_path())
        env = {**_ENVIRONMENT, **cloud.environment, **cloud.environment_of(version)}
        env |= {"HOME": str(home), "PATH": str(self._stand_ins(cloud))}
        return Launch.of(address, binary, home, env, confinement)

    def close(self, cwd: Path | None = None) -> None:
        for provider in self._known.values():
            provider.close(cwd)

    def _stand_ins(self, cloud: Cloud) -> Path:
        folder = private_folder(self._programs / digest(cloud.programs))
        for name, script in cloud.programs.items():
            if not os.access(folder / name, os.X_OK):
                write_atomically(folder / name, script.encode())
                (folder / name).chmod(0o700)
        return folder


def folder_needed(config: Any, cwd: Path) -> Path | None:
    """`cwd` if the configuration names a file or a folder by a path from there, which the provider may read."""
    texts = (leaf for leaf in typed_values.leaves(config) if isinstance(leaf, str) and len(leaf) < 256)
    relative = (text for text in texts if re.fullmatch(r"[^/\0\n][^\0\n]*", text))
    return cwd if any(os.path.exists(f"{cwd}/{text}") for text in relative) else None
