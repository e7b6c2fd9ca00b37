"""Keeps what providers are sent for some types, which is how coverage learns what `dynamic` blocks came to."""

from __future__ import annotations

from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.coverage.observations import Sample
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.wire.rpc_reply import OK, RpcReply

# For each method: how its types are named in a sample, and the field of its reply that has the object.
_OBJECTS = {methods.PLAN: ("", "planned"), methods.APPLY: ("", "state"), methods.READ_DATA: ("data.", "state")}


class SampleTaker:
    """`samples` gets those for resources and data sources of these `types`. They stay in memory."""

    def __init__(self, types: frozenset[str]) -> None:
        self._types = types
        self.samples: set[Sample] = set()

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        reply = await proceed(call)
        if reply.status == OK and call.method in _OBJECTS and call.resource_type in self._types:
            prefix, field = _OBJECTS[call.method]
            with swallowed(ValueError):
                request = messages.read_request(call.method, call.request)
                config = messages.unwrap(request.config)
                result = bytes(getattr(messages.read_reply(call.method, reply), field).msgpack)
                replanned = call.method == methods.PLAN and bool(messages.unwrap(request.state))
                if config and result:
                    self.samples.add(Sample(f"{prefix}{call.resource_type}", config, result, replanned))
        return reply
