"""A running provider that calls can be sent to: one that we launched, or one that the user did."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shutil
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from pytest_tfharness.debug import swallowed
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.descriptors import OutOfDescriptors, is_shortage
from pytest_tfharness.relay.objects import WireObject
from pytest_tfharness.relay.processes.child import Observers, ProviderProcess
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.processes.schema_cache import ProviderTraits, SchemaCache
from pytest_tfharness.relay.records import Call, Death
from pytest_tfharness.relay.wire import rpc
from pytest_tfharness.relay.wire.http2 import Http2Connection, StreamBroken
from pytest_tfharness.relay.wire.rpc import RpcReply

# go-plugin's own limits.
_START_SECONDS = 60
_SHUTDOWN_SECONDS = 2

# The path and message of a validation that the engine has asked of another process. Repeating it has no effect,
# except that the provider builds its table of resource types.
WarmUpCall = tuple[bytes, bytes]


class PendingCall(Protocol):
    method: str
    started: float

    def record(self) -> Call: ...


class ProviderInstance:
    """A running provider, and our connection to it."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.protocol = 5
        # Why it never came up. This is known once `up` is set.
        self.problem: str | None = None
        self.out_of_descriptors = False
        self.used = False
        # Whether we cancelled a call that had reached it, and on which it may still be working.
        self.abandoned = False
        self.last_active = time.monotonic()
        self.in_flight: list[PendingCall] = []
        self._cut_short: list[PendingCall] = []
        self._injected = False
        self._connection = Http2Connection()
        self.up = asyncio.Event()

    @property
    def dead(self) -> bool:
        return self._connection.lost

    async def wait_for_protocol(self) -> int:
        """The version of the plugin protocol that it speaks. Raises OSError if it never comes up."""
        await self.up.wait()
        if self.problem:
            raise OSError(self.problem)
        return self.protocol

    @contextlib.asynccontextmanager
    async def serving(self, call: PendingCall) -> AsyncIterator[Http2Connection]:
        """The connection to send a call on. Raises StreamBroken if the provider is gone."""
        self.used = True
        self.in_flight.append(call)
        reached = False
        try:
            await self._before(call.method)
            if self.out_of_descriptors:
                raise OutOfDescriptors
            if self.dead:
                raise StreamBroken
            reached = bool(call.method)
            yield self._connection
        except StreamBroken:
            if reached and self.dead:
                self._cut_short.append(call)
            raise
        except asyncio.CancelledError:
            self.abandoned |= reached
            raise
        finally:
            self.in_flight.remove(call)
            self.last_active = time.monotonic()

    async def ask(self, method: str, request: bytes) -> RpcReply:
        """Make a call that no engine asked for. Raises StreamBroken if the provider is gone."""
        self.used = True
        await self._before(method)
        return await rpc.call(self._connection, methods.path_of(method, self.protocol), request)

    async def read_again(self, resource_type: str, known: WireObject) -> WireObject | None:
        """The object as the provider finds it now. None if the read failed."""
        try:
            reply = await self.ask(methods.READ, known.read_request(resource_type))
            if messages.error_in(methods.READ, reply):
                return None
            found = WireObject.in_reply(methods.READ, reply)
        except (StreamBroken, ValueError):
            return None
        return replace(found, identity=found.identity or known.identity)

    async def stop(self) -> None:
        """Ask the provider to cancel the calls that it has begun."""
        await self.up.wait()
        with swallowed(StreamBroken):
            await rpc.drain(self._connection, methods.path_of(methods.STOP, self.protocol))

    async def crash(self, call: PendingCall) -> None:
        self.used = True
        await self.up.wait()
        self._injected = True
        self._cut_short.insert(0, call)
        await self.kill()

    async def kill(self) -> None:
        self._connection.close()

    async def shut_down(self) -> None:
        self._connection.close()

    async def death(self) -> Death:
        report = await self._exit_report()
        return Death(self.address, report, tuple(call.record() for call in self._cut_short), self._injected)

    async def _before(self, method: str) -> None:
        await self.up.wait()

    async def _exit_report(self) -> str:
        return self.problem or "the attached process closed its connection; its own output may say why"

    def _give_up(self, problem: str) -> None:
        self.problem = problem
        self._connection.close()


class AttachedInstance(ProviderInstance):
    """The user's process is never signalled: killing it only drops our connection."""

    async def attach(self, entry: Mapping[str, Any]) -> None:
        try:
            self.protocol = entry.get("ProtocolVersion") or 5
            if entry.get("Protocol") != "grpc" or self.protocol not in methods.PROTOCOLS:
                raise ValueError("it does not speak protocol 5 or 6 over grpc")
            async with asyncio.timeout(10):
                await self._connection.connect(entry["Addr"]["Network"], entry["Addr"]["String"])
        except (OSError, ValueError, KeyError, TypeError, OverflowError) as error:
            self._give_up(f"cannot attach to it: {error}")
        self.up.set()


class LaunchedInstance(ProviderInstance):
    """A process that we launch. It starts at once, and gets ready in the background."""

    def __init__(self, launch: Launch, sockets: Path, schemas: SchemaCache, observers: Observers) -> None:
        super().__init__(launch.address)
        self.launch = launch
        self._sockets = sockets
        self._schemas = schemas
        self._child: ProviderProcess | None = None
        self._preparation: asyncio.Task[None] | None = None
        self._asked_for_schema = False
        self._running = asyncio.create_task(self._run(observers))

    def warm_up(self, warm_up_call: WarmUpCall | None) -> None:
        """Make now the calls that would otherwise slow down its first real one."""
        self._preparation = self._preparation or asyncio.create_task(self._prepare(warm_up_call))

    def configure_again(self, request: bytes) -> None:
        """Take the place of a process that had this ConfigureProvider request. Calls wait until that is done."""
        self.warm_up(None)
        self._preparation = asyncio.create_task(self._configure(request, self._preparation))

    async def kill(self) -> None:
        if self._child:
            self._child.kill()
        self._connection.close()
        await asyncio.wait([self._running])

    async def shut_down(self) -> None:
        """Let a process that did some work run its exit code, as the engine would."""
        if self.used and self.up.is_set():
            with swallowed(TimeoutError):
                async with asyncio.timeout(_SHUTDOWN_SECONDS):
                    with swallowed(StreamBroken):
                        await rpc.drain(self._connection, methods.SHUTDOWN_PATH)
                    await asyncio.wait([self._running])
        await self.kill()
        if self._preparation:
            await self._preparation

    async def _run(self, observers: Observers) -> None:
        try:
            if not self.dead:
                self._sockets.mkdir()
                self._child = ProviderProcess(self.launch, self._sockets, observers)
                await self._handshake(self._child)
        except (OSError, ValueError) as error:
            self.out_of_descriptors = is_shortage(error)
            why = str(OutOfDescriptors() if self.out_of_descriptors else error)
            self._give_up(f"it failed to start: {why or 'no handshake in time'}")
            if self._child:
                self._child.kill()
        finally:
            self.up.set()
        if self._child:
            # A provider blocks on its first print unless someone reads this stream.
            with swallowed(StreamBroken):
                await rpc.drain(self._connection, methods.STDIO_PATH)
            await self._child.exited.wait()
        self._connection.close()
        shutil.rmtree(self._sockets, ignore_errors=True)

    async def _handshake(self, child: ProviderProcess) -> None:
        async with asyncio.timeout(_START_SECONDS):
            line = await child.first_line
        if not line and child.exited.is_set():
            raise ValueError(child.exit_report()[:2000])
        # Older providers leave out the last fields.
        core, version, network, where, transport, certificate = f"{line}|||||".split("|")[:6]
        if core != "1" or not where:
            raise ValueError(f"it printed {line[:200]!r} instead of a handshake")
        try:
            if transport != "grpc" or certificate:
                raise ValueError(f"it speaks {'TLS' if certificate else transport or 'netrpc'}, not plain grpc")
            if version not in map(str, methods.PROTOCOLS):
                raise ValueError(f"it speaks plugin protocol {version}, not 5 or 6")
            self.protocol = int(version)
            if not self.dead:
                await self._connection.connect(network, where)
        finally:
            # Older providers put their socket in TMPDIR. Nobody else is to connect, so it can go now.
            with swallowed(OSError):
                if network == "unix" and (path := self.launch.cwd / where).is_socket():
                    os.unlink(path)
        known = self._schemas.traits(self.launch)
        if known is None or known.protocol != self.protocol:
            self._schemas.save_traits(self.launch, ProviderTraits(self.protocol))

    async def _before(self, method: str) -> None:
        await self.up.wait()
        if method == methods.SCHEMA:
            self._asked_for_schema = True
        elif method:
            self.warm_up(None)
            if self._preparation and not self._preparation.done():
                await asyncio.shield(self._preparation)

    async def _prepare(self, warm_up_call: WarmUpCall | None) -> None:
        await self.up.wait()
        traits = self._schemas.traits(self.launch)
        with swallowed(StreamBroken):
            # The engine's request for the schema is answered from the cache, but some providers rely on it.
            if not self._asked_for_schema and not (traits and traits.schema_optional):
                await rpc.drain(self._connection, methods.path_of(methods.SCHEMA, self.protocol))
            if warm_up_call:
                await rpc.drain(self._connection, *warm_up_call)

    async def _configure(self, request: bytes, preparation: asyncio.Task[None] | None) -> None:
        if preparation:
            await preparation
        with swallowed(StreamBroken):
            reply = await rpc.call(self._connection, methods.path_of(methods.CONFIGURE, self.protocol), request)
            if error := messages.error_in(methods.CONFIGURE, reply):
                self._give_up(f"a new process refused the configuration that an earlier one took: {error}")

    async def _exit_report(self) -> str:
        await asyncio.wait([self._running], timeout=_SHUTDOWN_SECONDS)
        await self.kill()
        if self._child and (self._child.panicked or not self.problem):
            return self._child.exit_report()
        return self.problem or ""
