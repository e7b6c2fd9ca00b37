"""An engine's connection to the relay, one call on it, and the route that answers the call."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field

from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.objects import has_unknowns
from pytest_tfharness.relay.processes.instances import ProviderInstance
from pytest_tfharness.relay.records import Call
from pytest_tfharness.relay.wire import rpc
from pytest_tfharness.relay.wire.rpc import IncomingRpc, RpcReply


@dataclass(eq=False)
class EngineLink:
    """One connection from the engine, which natively would have a process to itself."""

    provider: str
    route: Route
    instance: ProviderInstance | None = None
    configure: ProviderCall | None = None
    applying: bool = False
    open_ephemerals: int = 0
    opened: float = field(default_factory=time.monotonic)
    stopped: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def provider_block(self) -> bytes:
        """The encoded `Value` that the engine configured the provider with. Empty until it has."""
        return messages.configuration(self.configure.request) if self.configure else b""

    @property
    def has_unknown_settings(self) -> bool:
        return has_unknowns(messages.TYPES.parse("Value", self.provider_block).msgpack)


class ProviderCall:
    """A call that may not have finished. `method` is empty for go-plugin's own services."""

    def __init__(self, link: EngineLink, method: str, incoming: IncomingRpc) -> None:
        self.link = link
        self.method = method
        self.incoming = incoming
        self.request = incoming.message
        self.action, self.resource_type = messages.subject(method, self.request)
        self.cached = False
        # True if its object is known not to be ours. It then gets no receipt, which could lead teardown to it.
        self.foreign = False
        # Whether it is a delete that will succeed and leave its object.
        self.abandons = False
        self.started = time.time()
        self.duration: float | None = None
        self._clock = time.monotonic()

    @property
    def type_name(self) -> str:
        """The type as a test names it, such as "aws_vpc" or "data.aws_ami"."""
        return methods.KNOWN.get(self.method, methods.Method()).prefix + (self.resource_type or "")

    def finish(self) -> None:
        self.duration = time.monotonic() - self._clock

    def record(self) -> Call:
        provider = self.link.provider
        duration = time.monotonic() - self._clock if self.duration is None else self.duration
        return Call(provider, self.method, self.action, self.resource_type, self.started, duration, self.cached)


class Route:
    """Answers one engine's calls to one provider. By default they all go to its first instance."""

    def __init__(self) -> None:
        self.instances: list[ProviderInstance] = []
        # True if it took a spare process that was launched for another command. If unused, that stays a spare.
        self.borrows = False

    async def open(self) -> int:
        """Get ready for the engine, and return the provider's protocol version. Raises OSError."""
        raise NotImplementedError

    def instance_for(self, call: ProviderCall) -> ProviderInstance:
        call.link.instance = self.instances[0]
        return call.link.instance

    async def answer(self, call: ProviderCall) -> RpcReply:
        async with self.instance_for(call).serving(call) as provider:
            if methods.is_unary(call.method):
                return await rpc.call(provider, call.incoming.path, call.request)
            return await call.incoming.forward(provider)

    async def describe(self, instance: ProviderInstance, name: str) -> RpcReply:
        """A schema reply that includes the type `name`. The reply that the engine got may have left it out."""
        return await instance.ask(methods.SCHEMA, b"")
