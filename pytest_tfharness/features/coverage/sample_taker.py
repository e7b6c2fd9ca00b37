"""Keeps what providers are sent for some types, which is how coverage learns what `dynamic` blocks came to."""

from __future__ import annotations

from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.coverage.observations import Sample
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.wire.rpc import OK, RpcReply

_SAMPLED = (methods.PLAN, methods.APPLY, methods.READ_DATA)


class SampleTaker:
    """`samples` gets those for resources and data sources of these `types`. They stay in memory."""

    def __init__(self, types: frozenset[str]) -> None:
        self._types = types
        self.samples: set[Sample] = set()

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        reply = await proceed(call)
        if reply.status == OK and call.method in _SAMPLED and call.resource_type in self._types:
            with swallowed(ValueError):
                request = messages.read_request(call.method, call.request)
                config = messages.unwrap(request.config)
                result = bytes(messages.object_in(call.method, reply).msgpack)
                replanned = call.method == methods.PLAN and bool(messages.unwrap(request.state))
                if config and result:
                    self.samples.add(Sample(call.type_name, config, result, replanned))
        return reply
