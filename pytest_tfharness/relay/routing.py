"""Which process, or which cache, answers each call that one engine makes to one provider."""

from __future__ import annotations

import asyncio
import hashlib
from dataclasses import dataclass, field

from pytest_tfharness.relay import methods
from pytest_tfharness.relay.processes.instances import Instance, LaunchedInstance, ProviderCall
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.processes.pool import ProcessPool
from pytest_tfharness.relay.schemas import ProviderTraits, SchemaCache
from pytest_tfharness.relay.wire import rpc

_VALIDATIONS_KEPT = 256
_LARGEST_VALIDATION = 64 * 1024


@dataclass(eq=False)
class EngineLink:
    """One connection from the engine, which natively would have a process to itself."""

    instance: Instance | None = None
    configured: bool = False
    stopped: asyncio.Event = field(default_factory=asyncio.Event)


class ValidationCache:
    """Replies to ValidateProviderConfig. They can hold secrets, so they stay in memory."""

    def __init__(self) -> None:
        self._replies: dict[bytes, rpc.RpcReply] = {}

    def get(self, launch: Launch, request: bytes) -> rpc.RpcReply | None:
        key = self._key(launch, request)
        if reply := self._replies.pop(key, None):
            self._replies[key] = reply
        return reply

    def save(self, launch: Launch, request: bytes, reply: rpc.RpcReply) -> None:
        small = len(reply.message) <= _LARGEST_VALIDATION
        if small and reply.status == rpc.OK and methods.is_clean(methods.VALIDATE, reply.message):
            self._replies[self._key(launch, request)] = reply
            if len(self._replies) > _VALIDATIONS_KEPT:
                del self._replies[next(iter(self._replies))]

    def _key(self, launch: Launch, request: bytes) -> bytes:
        return hashlib.sha256(launch.validation_key.encode() + request).digest()


@dataclass(frozen=True)
class Shared:
    """What outlives a command."""

    pool: ProcessPool
    schemas: SchemaCache
    validations: ValidationCache


class Route:
    """Sends everything to the instances it was given: the way to a provider that the user started."""

    def __init__(self, instances: list[Instance]) -> None:
        self.instances = instances

    def instance_for(self, client: EngineLink, method: str | None, request: bytes) -> Instance:
        client.instance = self.instances[0]
        return client.instance

    async def answer(self, client: EngineLink, request: rpc.IncomingRpc, call: ProviderCall | None) -> None:
        instance = self.instance_for(client, call.method if call else None, request.message)
        async with instance.serving(call) as provider:
            await request.forward(provider)


class LaunchingRoute(Route):
    """A process for each configuration. `words` is None for an engine that must get the whole schema."""

    def __init__(
        self,
        shared: Shared,
        launch: Launch,
        *,
        words: frozenset[str] | None = None,
        once: bool = False,
        prepare_next: bool = False,
    ) -> None:
        super().__init__([])
        self.launch = launch
        self._shared = shared
        self._words = words
        self._once = once
        self._spare_due = prepare_next
        self._unconfigured: LaunchedInstance | None = None
        self._configured: tuple[bytes, Instance] | None = None
        self._cuts: dict[str, rpc.RpcReply] = {}

    def unconfigured(self) -> LaunchedInstance:
        if self._unconfigured is None or (self._unconfigured.dead and self._unconfigured.used):
            self._unconfigured = self._another()
        return self._unconfigured

    def instance_for(self, client: EngineLink, method: str | None, request: bytes) -> Instance:
        if client.instance and (client.configured or client.instance.dead or method == methods.STOP):
            return client.instance
        configuration, earlier = self._configured or (None, None)
        reusable = earlier if self._once and earlier and not earlier.dead else None
        if method == methods.CONFIGURE:
            client.configured = True
            wanted = methods.configuration(request)
            client.instance = reusable if reusable and wanted == configuration else self._claim()
            self._configured = (wanted, client.instance)
        elif method == methods.VALIDATE and reusable:
            client.instance = reusable
        else:
            client.instance = self.unconfigured()
        return client.instance

    async def answer(self, client: EngineLink, request: rpc.IncomingRpc, call: ProviderCall | None) -> None:
        if request.path in (methods.STDIO_PATH, methods.BROKER_PATH):
            # The engine does without both, and each process's stdio stream is drained already.
            request.answer(rpc.RpcReply(status=rpc.UNIMPLEMENTED))
        elif call and call.method == methods.STOP and client.instance is None:
            request.answer(rpc.RpcReply())
        elif call and call.method == methods.VALIDATE:
            request.answer(await self._validation(client, request, call))
        elif call and call.method in (methods.SCHEMA, methods.IDENTITIES) and self._words is not None:
            request.answer(await self._schema(client, request, call, self._words))
        else:
            await super().answer(client, request, call)
            # Any sooner, and the spare would compete for the CPU with the process that the engine waits for.
            if self._spare_due and call and call.action == "validate":
                self._spare_due = False
                self._shared.pool.prepare(self.launch, (request.path, request.message))

    def _another(self) -> LaunchedInstance:
        instance = self._shared.pool.take(self.launch)
        self.instances.append(instance)
        return instance

    def _claim(self) -> LaunchedInstance:
        instance = self.unconfigured()
        if instance.in_flight:
            return self._another()
        self._unconfigured = None
        return instance

    async def _ask(self, client: EngineLink, request: rpc.IncomingRpc, call: ProviderCall) -> rpc.RpcReply:
        async with self.instance_for(client, call.method, request.message).serving(call) as provider:
            return await rpc.call(provider, request.path, request.message)

    async def _validation(self, client: EngineLink, request: rpc.IncomingRpc, call: ProviderCall) -> rpc.RpcReply:
        if reply := self._shared.validations.get(self.launch, request.message):
            call.cached = True
            return reply
        reply = await self._ask(client, request, call)
        self._shared.validations.save(self.launch, request.message, reply)
        return reply

    async def _schema(
        self, client: EngineLink, request: rpc.IncomingRpc, call: ProviderCall, words: frozenset[str]
    ) -> rpc.RpcReply:
        schemas, method = self._shared.schemas, call.method
        # A request with arguments comes from a newer protocol, in which they may change the reply.
        if request.message:
            return await self._ask(client, request, call)
        if reply := self._cuts.get(method) or schemas.cut(self.launch, method, words):
            call.cached = True
            self._cuts[method] = reply
        else:
            reply = await self._ask(client, request, call)
            schemas.save(self.launch, method, reply)
            reply = schemas.cut(self.launch, method, words) or reply
        if method == methods.SCHEMA and reply.status == rpc.OK and methods.is_clean(method, reply.message):
            known = schemas.traits(self.launch)
            optional = methods.schema_is_optional(reply.message)
            if known and known.schema_optional != optional:
                schemas.save_traits(self.launch, ProviderTraits(known.protocol, optional))
        return reply
