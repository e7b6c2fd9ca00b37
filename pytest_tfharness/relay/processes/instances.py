"""A running provider that calls can be sent to: one that we launched, or one that the user did."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shutil
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.relay import methods
from pytest_tfharness.relay.processes.child import Observers, ProviderProcess
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.records import Call, Death
from pytest_tfharness.relay.schemas import ProviderTraits, SchemaCache
from pytest_tfharness.relay.wire import rpc
from pytest_tfharness.relay.wire.http2 import Http2Connection, StreamBroken

# go-plugin's own limits.
_START_SECONDS = 60
_SHUTDOWN_SECONDS = 2

# The path and message of a validation that another process has just answered. Repeating it has no effect,
# except that the provider builds its table of resource types.
Rehearsal = tuple[bytes, bytes]


@dataclass(eq=False)
class ProviderCall:
    """A call that may not have finished."""

    provider: str
    method: str
    action: str | None
    resource_type: str | None
    started: float = field(default_factory=time.time)
    duration: float | None = None
    cached: bool = False
    _clock: float = field(default_factory=time.monotonic)

    def finish(self) -> None:
        self.duration = time.monotonic() - self._clock

    def record(self) -> Call:
        duration = time.monotonic() - self._clock if self.duration is None else self.duration
        return Call(self.provider, self.method, self.action, self.resource_type, self.started, duration, self.cached)


class Instance:
    """`problem` says why it never came up, once `wait_until_up` has returned."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.protocol = 5
        self.problem: str | None = None
        self.used = False
        self.abandoned = False
        self.in_flight: list[ProviderCall] = []
        self._cut_short: list[ProviderCall] = []
        self._injected = False
        self._connection = Http2Connection()
        self._up = asyncio.Event()

    @property
    def dead(self) -> bool:
        return self._connection.lost

    async def wait_until_up(self) -> None:
        await self._up.wait()

    @contextlib.asynccontextmanager
    async def serving(self, call: ProviderCall | None) -> AsyncIterator[Http2Connection]:
        """The connection to send a call on. Raises StreamBroken if the provider is gone."""
        self.used = True
        calls = [call] if call else []
        self.in_flight += calls
        reached = False
        try:
            await self._before(call)
            if self.dead:
                raise StreamBroken
            reached = True
            yield self._connection
        except StreamBroken:
            self._cut_short += calls if reached and self.dead else []
            raise
        except asyncio.CancelledError:
            self.abandoned |= reached and bool(calls)
            raise
        finally:
            if call:
                self.in_flight.remove(call)

    async def crash(self, call: ProviderCall) -> None:
        self.used = True
        await self.wait_until_up()
        self._injected = True
        self._cut_short.insert(0, call)
        await self.kill()

    async def kill(self) -> None:
        self._connection.close()

    async def shut_down(self) -> None:
        self._connection.close()

    async def death(self) -> Death:
        words = await self._last_words()
        return Death(self.address, words, tuple(call.record() for call in self._cut_short), self._injected)

    async def _before(self, call: ProviderCall | None) -> None:
        await self.wait_until_up()

    async def _last_words(self) -> str:
        return self.problem or "the attached process closed its connection; its own output may say why"

    def _give_up(self, problem: str) -> None:
        self.problem = problem
        self._connection.close()


class AttachedInstance(Instance):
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
        self._up.set()


class LaunchedInstance(Instance):
    """Starts at once, and gets ready in the background."""

    def __init__(self, launch: Launch, sockets: Path, schemas: SchemaCache, observers: Observers) -> None:
        super().__init__(launch.address)
        self.launch = launch
        self._sockets = sockets
        self._schemas = schemas
        self._child: ProviderProcess | None = None
        self._introduction: asyncio.Task[None] | None = None
        self._asked_for_schema = False
        self._life = asyncio.create_task(self._live(observers))

    def warm_up(self, rehearsal: Rehearsal | None) -> None:
        """Do now what would slow its first call."""
        self._introduction = self._introduction or asyncio.create_task(self._introduce(rehearsal))

    async def gone(self) -> None:
        await asyncio.wait([self._life])

    async def kill(self) -> None:
        if self._child:
            self._child.kill()
        self._connection.close()
        await self.gone()

    async def shut_down(self) -> None:
        """Let a process that did some work run its exit code, as the engine would."""
        if self.used and self._up.is_set():
            with swallowed(TimeoutError):
                async with asyncio.timeout(_SHUTDOWN_SECONDS):
                    with swallowed(StreamBroken):
                        await rpc.drain(self._connection, methods.SHUTDOWN_PATH)
                    await self.gone()
        await self.kill()
        if self._introduction:
            await self._introduction

    async def _live(self, observers: Observers) -> None:
        try:
            if not self.dead:
                self._sockets.mkdir()
                self._child = ProviderProcess(self.launch, self._sockets, observers)
                await self._shake_hands(self._child)
        except (OSError, ValueError) as error:
            self._give_up(f"it failed to start: {str(error) or 'no handshake in time'}")
            if self._child:
                self._child.kill()
        finally:
            self._up.set()
        if self._child:
            # A provider blocks on its first print unless someone reads this stream.
            with swallowed(StreamBroken):
                await rpc.drain(self._connection, methods.STDIO_PATH)
            await self._child.exited.wait()
        self._connection.close()
        shutil.rmtree(self._sockets, ignore_errors=True)

    async def _shake_hands(self, child: ProviderProcess) -> None:
        async with asyncio.timeout(_START_SECONDS):
            line = await child.first_line
        if not line and child.exited.is_set():
            raise ValueError(child.last_words()[:2000])
        core, version, network, where, transport, certificate, *_ = [*line.split("|"), *[""] * 5]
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

    async def _before(self, call: ProviderCall | None) -> None:
        await self.wait_until_up()
        if call and call.method == methods.SCHEMA:
            self._asked_for_schema = True
        elif call:
            self.warm_up(None)
            if self._introduction and not self._introduction.done():
                await asyncio.shield(self._introduction)

    async def _introduce(self, rehearsal: Rehearsal | None) -> None:
        await self.wait_until_up()
        traits = self._schemas.traits(self.launch)
        with swallowed(StreamBroken):
            # The engine's request for the schema is answered from the cache, but some providers rely on it.
            if not self._asked_for_schema and not (traits and traits.schema_optional):
                await rpc.drain(self._connection, methods.path_of(methods.SCHEMA, self.protocol))
            if rehearsal:
                await rpc.drain(self._connection, *rehearsal)

    async def _last_words(self) -> str:
        await asyncio.wait([self._life], timeout=_SHUTDOWN_SECONDS)
        await self.kill()
        if self._child and (self._child.panicked or not self.problem):
            return self._child.last_words()
        return self.problem or ""
