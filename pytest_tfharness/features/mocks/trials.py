"""Finding out whether a data source needs a service, by having the real provider read it where it can reach none."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.confinement import Traffic
from pytest_tfharness.features.mocks.refusals import CannotAnswer
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.wire.rpc import RpcReply

_LOOK_EVERY = 0.05


@dataclass
class Trials:
    """For a provider that is never configured. `traffic` is that of a process which serves nothing else."""

    traffic: Traffic
    _need_service: set[str] = field(default_factory=set)
    # With one read at a time, a refused connection can be blamed on that read.
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def read(self, name: str, ask: Callable[[], Awaitable[RpcReply]]) -> RpcReply | None:
        """None if it tries to connect, or crashes for want of a client. Raises CannotAnswer if it only fails."""
        async with self._turn:
            reply = None if name in self._need_service else await self._without_connecting(ask)
        if reply is None:
            self._need_service.add(name)
            return None
        errors = messages.errors_of(messages.read_reply(methods.READ_DATA, reply))
        if errors and not any(error.attribute.steps for error in errors):
            raise CannotAnswer(f"the provider fails to read it without its settings ({errors[0].summary})")
        return reply

    async def _without_connecting(self, ask: Callable[[], Awaitable[RpcReply]]) -> RpcReply | None:
        before, reading = len(self.traffic.refused), asyncio.ensure_future(ask())
        try:
            # A provider may try again for minutes, or give an empty answer as if nothing were there.
            while not reading.done() and len(self.traffic.refused) == before:
                await asyncio.wait([reading], timeout=_LOOK_EVERY)
            with swallowed(CannotAnswer):
                return reading.result() if len(self.traffic.refused) == before else None
            return None
        finally:
            reading.cancel()
