"""A provider of which only some types are mocked. The real one answers for all the others."""

from __future__ import annotations

from collections.abc import Collection

from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.mock.route import MockRoute, with_mocked_versions
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.processes.pool import ProcessPool
from pytest_tfharness.relay.routing import LaunchingRoute, Validations
from pytest_tfharness.relay.wire.rpc_reply import OK, RpcReply


class PartlyMockedRoute(LaunchingRoute):
    def __init__(
        self,
        pool: ProcessPool,
        validations: Validations,
        launch: Launch,
        words: frozenset[str] | None,
        mock: MockRoute,
        types: Collection[str],
    ) -> None:
        super().__init__(pool, validations, launch, words)
        self._mock = mock
        self._types = types

    async def answer(self, call: ProviderCall) -> RpcReply:
        # Validation reaches nothing, and the real process is there already.
        if call.type_name in self._types and call.action != "validate":
            return await self._mock.answer_as_mock(call)
        reply = await super().answer(call)
        if reply.status == OK and call.method == methods.SCHEMA:
            whole = messages.read_reply(methods.SCHEMA, reply)
            with_mocked_versions(named for named in whole.resources if named.name in self._types)
            return RpcReply(whole.SerializeToString())
        if call.method == methods.CONFIGURE and not messages.error_in(methods.CONFIGURE, reply):
            await self._mock.answer_as_mock(call)
        return reply
