"""Deletes an object of ours whose own settings would keep it: deletion protection, `skip_destroy` and the like."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.provider_values import attributes
from pytest_tfharness.journal.receipts import Receipt
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.objects import WireObject
from pytest_tfharness.relay.processes.instances import ProviderInstance
from pytest_tfharness.relay.wire.http2 import StreamBroken
from pytest_tfharness.relay.wire.rpc import RpcReply
from pytest_tfharness.resource_types import facts_of
from pytest_tfharness.resource_types.attributes import Attributes, in_force, without
from pytest_tfharness.resource_types.facts import Protection


def protections_of(provider: str, kind: str, value: bytes) -> list[Protection]:
    """The protections that are in force. The object is decoded only if its type can have any."""
    possible = facts_of(provider).protections.get(kind, ())
    return in_force(possible, attributes(value)) if possible and value and not value.startswith(b"{") else []


async def unprotected(instance: ProviderInstance, kind: str, found: WireObject) -> tuple[WireObject, str | None]:
    """The object to delete in place of `found`, and why the cloud's own protection is still there, if it is.

    The delete is worth trying even then, since an object that is half made or gone refuses an update too.
    """
    problem = None
    if enforced := [each for each in protections_of(instance.address, kind, found.value) if each.in_cloud]:
        # The update has no plan, which could bring other changes with it.
        request = messages.read_request(methods.APPLY, found.delete_request(kind))
        request.planned.msgpack = request.config.msgpack = _lifted(enforced, request.state.msgpack)
        reply = await instance.ask(methods.APPLY, request.SerializeToString())
        if error := messages.error_in(methods.APPLY, reply):
            problem = f"Its {' and '.join(each.attribute for each in enforced)} could not be turned off: {error}"
        elif (updated := WireObject.in_reply(methods.APPLY, reply)).value:
            found = replace(found, value=updated.value)
    if rest := [each for each in protections_of(instance.address, kind, found.value) if not each.in_cloud]:
        found = replace(found, value=_lifted(rest, found.value))
    return found, problem


async def unprotected_if_created(
    instance: ProviderInstance, receipt: Receipt, found: WireObject
) -> tuple[WireObject, str | None]:
    """As `unprotected`, but not for the receipt of an update, whose object may have been imported.

    If the provider has died, the delete will say so.
    """
    if not receipt.earlier:
        with swallowed(StreamBroken, ValueError):
            return await unprotected(instance, receipt.type, found)
    return found, None


class ProtectionLifter:
    """For teardown's commands. `is_ours` says whether we created the object with that type and those attributes."""

    def __init__(self, is_ours: Callable[[str, Attributes], bool]) -> None:
        self._is_ours = is_ours

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        kind = call.resource_type or ""
        if not (call.action == "delete" or call.method == methods.PLAN):
            return await proceed(call)
        request = messages.read_request(call.method, call.request)
        prior = messages.unwrap(request.state)
        if call.method == methods.PLAN and messages.unwrap(request.proposed):
            return await proceed(call)
        protections = protections_of(call.link.provider, kind, prior)
        if not protections or not self._is_ours(kind, attributes(prior)):
            return await proceed(call)
        problem = None
        if call.method == methods.PLAN:
            request.state.msgpack = _lifted(protections, prior)
        else:
            instance = call.link.route.instance_for(call)
            async with instance.serving(call):
                found, problem = await unprotected(instance, kind, WireObject.in_request(call.method, call.request))
            request.state.msgpack = found.value
        call.request = request.SerializeToString()
        reply = await proceed(call)
        if problem and messages.error_in(call.method, reply):
            # Joining two protobuf messages merges them.
            return replace(reply, message=messages.failure(call.method, problem).message + reply.message)
        return reply


class AbandonmentMarker:
    """For the engine's `test`. A delete that leaves its object must not close the receipt, which teardown then uses."""

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.action == "delete":
            prior = WireObject.in_request(call.method, call.request).value
            protections = protections_of(call.link.provider, call.resource_type or "", prior)
            call.abandons = any(each.abandons for each in protections)
        return await proceed(call)


def _lifted(protections: Sequence[Protection], value: bytes) -> bytes:
    return msgspec.msgpack.encode(without(protections, msgspec.msgpack.decode(value)))
