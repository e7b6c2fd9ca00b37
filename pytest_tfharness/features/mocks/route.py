"""Who answers each call to a mocked provider. A call that is not listed here reaches nobody."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from pytest_tfharness.features.mocks import data_sources, imports, mock_values, resources
from pytest_tfharness.features.mocks.proposals import steps_of
from pytest_tfharness.features.mocks.provider_block import ProviderBlock
from pytest_tfharness.features.mocks.real_providers import RealProviders, Setup, folder_needed
from pytest_tfharness.features.mocks.refusals import CannotAnswer
from pytest_tfharness.features.mocks.world import MockCommand, MockWorld
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.state import MOCKED_VERSIONS
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall, Route
from pytest_tfharness.relay.messages import TYPES
from pytest_tfharness.relay.processes.instances import ProviderInstance
from pytest_tfharness.relay.processes.pool import ProcessPool
from pytest_tfharness.relay.records import ServiceOptions, Target
from pytest_tfharness.relay.routing import LaunchingRoute
from pytest_tfharness.relay.shapes import NESTINGS
from pytest_tfharness.relay.wire.rpc import OK, UNIMPLEMENTED, RpcReply

_MOCKED = {
    methods.PLAN: resources.plan,
    methods.APPLY: resources.apply,
    methods.READ: resources.read,
    methods.UPGRADE: resources.upgrade,
    methods.MOVE: resources.move,
    methods.IMPORT: imports.import_,
    methods.READ_DATA: data_sources.read_data,
    methods.OPEN: data_sources.open_,
}
# These succeed, and do nothing.
_ACCEPTED = {methods.STOP, "RenewEphemeralResource", "CloseEphemeralResource", "PlanAction"}
_PURE = {methods.METADATA, methods.FUNCTION, methods.GENERATE, "GetFunctions", "UpgradeResourceIdentity"}


def _raise_versions(schemas: Iterable[Any]) -> None:
    """Raise the version of each of these schemas, so that no real provider accepts the objects."""
    for named in schemas:
        schema = TYPES.parse("Versioned", named.schema)
        schema.version += MOCKED_VERSIONS
        named.schema = schema.SerializeToString()


class _StandIn(ProviderInstance):
    """What an injected crash kills, since the real process serves other workspaces too."""

    def __init__(self, address: str) -> None:
        super().__init__(address)
        self.up.set()

    async def stop(self) -> None:
        pass

    async def _exit_report(self) -> str:
        return "the mock was made to crash"


class MockRoute(Route):
    def __init__(
        self,
        world: MockWorld,
        command: MockCommand,
        version: str,
        target: Target,
        pool: ProcessPool,
        options: ServiceOptions,
    ) -> None:
        super().__init__()
        self._target = target
        self._version = version
        self._real = pool.shared(RealProviders).of(target.address, version, target.binary, options.cwd)
        self._world, self._command = world, command
        self._cwd, self._env, self._words = options.cwd, options.env, options.words
        # Whether the real provider behind the mock is sure to be asked.
        self.needs_real = not options.schema_only
        self._blocks: dict[EngineLink, ProviderBlock] = {}
        self._descriptions: dict[str, RpcReply] = {}

    async def open(self) -> int:
        await self._real.start(needed=self.needs_real)
        return self._real.protocol

    def instance_for(self, call: ProviderCall) -> ProviderInstance:
        if call.link.instance is None:
            call.link.instance = _StandIn(self._target.address)
            self.instances.append(call.link.instance)
        return call.link.instance

    async def answer(self, call: ProviderCall) -> RpcReply:
        if call.method not in methods.KNOWN:
            return RpcReply(status=UNIMPLEMENTED, detail="a mock does not answer that call")
        async with self.instance_for(call).serving(call):
            return await self.answer_as_mock(call)

    async def answer_as_mock(self, call: ProviderCall) -> RpcReply:
        try:
            reply = await self._answer(call)
        except UsageError as error:
            summary, _, detail = str(error).partition("\n")
            return messages.failure(call.method, summary, detail.strip())
        except (CannotAnswer, OSError) as error:
            return messages.failure(call.method, f"The mock of {self._target.address} cannot answer: {error}")
        if (
            call.resource_type
            and call.action in ("validate", "plan", "read")
            and not messages.is_clean(call.method, reply)
        ):
            self._note_refused(call, reply)
        return reply

    def _note_refused(self, call: ProviderCall, reply: RpcReply) -> None:
        """What the provider's errors point at may be a value that was made up."""
        config = getattr(messages.read_request(call.method, call.request), "config", None)
        for error in messages.errors_of(messages.read_reply(call.method, reply)):
            if config and error.attribute.steps:
                part = mock_values.at(typed_values.decode(config), steps_of(error.attribute))
                self._command.refused |= self._world.made_up.held_by(part)

    async def _answer(self, call: ProviderCall) -> RpcReply:
        method = call.method
        if method in _ACCEPTED:
            return RpcReply()
        if method in (methods.SCHEMA, methods.IDENTITIES):
            if method not in self._descriptions:
                reply = await self._real.describe(method, self._words)
                self._descriptions[method] = self._as_mock(reply) if method == methods.SCHEMA else reply
            return self._descriptions[method]
        if method in _PURE:
            return await self._real.ask(method, call.request)
        request = messages.read_request(method, call.request)
        if method == methods.VALIDATE:
            return await self._block({}).validate(typed_values.decode(request.config) or {})
        if call.action == "validate":
            return await self._validate(call, Setup(cwd=folder_needed(typed_values.decode(request.config), self._cwd)))
        if method == methods.CONFIGURE:
            return await self._configure(call.link, typed_values.decode(request.config) or {})
        if method == methods.INVOKE:
            return messages.make_reply(method, completed={})
        if method in _MOCKED:
            return await _MOCKED[method](self._blocks.get(call.link) or self._block({}), request)
        return messages.failure(method, f"A mock cannot answer {method}.")

    def _block(self, given: Mapping[str, Any]) -> ProviderBlock:
        settings = self._real.cloud.kept_settings(given, self._env)
        return ProviderBlock(
            self._target.address, self._version, self._real, self._world, self._cwd, settings, self._command
        )

    async def _configure(self, link: EngineLink, given: Mapping[str, Any]) -> RpcReply:
        block = self._blocks[link] = await self._block(given).logged_in(given)
        if not (setup := await block.setup()).configure:
            return RpcReply()
        # Its warnings are about our dummy settings. An error can only be about those that we kept.
        reply = await self._real.configure(setup)
        return reply if messages.error_in(methods.CONFIGURE, reply) else RpcReply()

    async def _validate(self, call: ProviderCall, setup: Setup) -> RpcReply:
        try:
            return await self._real.ask(call.method, call.request, setup)
        except CannotAnswer as refusal:
            why = f"it is not validated, as {refusal}"
            self._world.note_approximation(self._target.address, call.resource_type or "", why)
            return RpcReply()

    def _as_mock(self, reply: RpcReply) -> RpcReply:
        if reply.status != OK:
            return reply
        whole = messages.read_reply(methods.SCHEMA, reply)
        _raise_versions(whole.resources)
        # A mock needs no address or credential, and a module under test often has no provider block at all.
        own = TYPES.parse(f"Schema{self._real.protocol}", whole.provider)
        for attribute in own.block.attributes:
            attribute.optional, attribute.required = attribute.optional or attribute.required, False
        for child in own.block.children:
            if NESTINGS.get(child.nesting) in ("list", "set"):
                child.min_items = 0
        # The engine goes through each attribute several times, and one block can have hundreds, as for endpoints.
        unused = [child for child in own.block.children if self._words is not None and child.name not in self._words]
        for child in unused:
            own.block.children.remove(child)
        whole.provider = own.SerializeToString()
        return RpcReply(whole.SerializeToString())


class PartlyMockedRoute(LaunchingRoute):
    """A provider of which only these `types` are mocked. The real one answers for all the others."""

    def __init__(
        self,
        types: Collection[str],
        make_mock: Callable[..., MockRoute],
        target: Target,
        pool: ProcessPool,
        options: ServiceOptions,
    ) -> None:
        super().__init__(target, pool, options)
        self._types = types
        self._mock = make_mock(target, pool, options)
        self._mock.needs_real = False

    async def open(self) -> int:
        await self._mock.open()
        return await super().open()

    async def answer(self, call: ProviderCall) -> RpcReply:
        # Validation reaches nothing, and the real process is there already.
        if call.type_name in self._types and call.action != "validate":
            return await self._mock.answer_as_mock(call)
        reply = await super().answer(call)
        if reply.status == OK and call.method == methods.SCHEMA:
            whole = messages.read_reply(methods.SCHEMA, reply)
            _raise_versions(named for named in whole.resources if named.name in self._types)
            return RpcReply(whole.SerializeToString())
        if call.method == methods.CONFIGURE and not messages.error_in(methods.CONFIGURE, reply):
            await self._mock.answer_as_mock(call)
        return reply
