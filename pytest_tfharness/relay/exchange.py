"""An engine's connection to the relay, and one call on it."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.records import Call
from pytest_tfharness.relay.wire.rpc import IncomingRpc

if TYPE_CHECKING:
    from pytest_tfharness.relay.processes.instances import ProviderInstance
    from pytest_tfharness.relay.routing import Route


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


class ProviderCall:
    """A call that may not have finished. `method` is empty for go-plugin's own services."""

    def __init__(self, link: EngineLink, method: str, incoming: IncomingRpc) -> None:
        self.link = link
        self.method = method
        self.incoming = incoming
        self.request = incoming.message
        self.action, self.resource_type = messages.subject(method, self.request)
        self.cached = False
        # Whether its object is known not to be ours, so that no receipt may lead teardown to it.
        self.foreign = False
        # Whether it is a delete that will succeed and leave its object.
        self.abandons = False
        self.started = time.time()
        self.duration: float | None = None
        self._clock = time.monotonic()

    @property
    def type_name(self) -> str:
        """As a test names it, such as "aws_vpc" or "data.aws_ami"."""
        return methods.KNOWN.get(self.method, methods.Method()).prefix + (self.resource_type or "")

    def finish(self) -> None:
        self.duration = time.monotonic() - self._clock

    def record(self) -> Call:
        provider = self.link.provider
        duration = time.monotonic() - self._clock if self.duration is None else self.duration
        return Call(provider, self.method, self.action, self.resource_type, self.started, duration, self.cached)
