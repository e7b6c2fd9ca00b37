"""Keeps a reused workspace's objects from a provider that is now aimed elsewhere."""

from __future__ import annotations

from collections.abc import Container, Mapping

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.provider_values import attributes
from pytest_tfharness.journal.whereabouts import Marks, Whereabouts
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.objects import WireObject, has_unknowns
from pytest_tfharness.relay.wire.replies import OK, RpcReply

_ADVICE = (
    "The provider may now be aimed at another account or region, where the engine would lose track of what it created."
    " In a test, put the settings back, or start afresh with `tfharness sweep`. If you know that the provider can still"
    " reach the resource, give pytest --tfh-ignore-environment once, or give sweep --ignore-environment."
)


class WhereaboutsGuard:
    def __init__(self, whereabouts: Whereabouts, env: Mapping[str, str], mocked: Container[str]) -> None:
        self._whereabouts = whereabouts
        self._env = env
        self._mocked = mocked
        self._marks: dict[EngineLink, Marks] = {}

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.method == methods.CONFIGURE and call.link.provider not in self._mocked:
            self._take_in_settings(call)
        marks = self._marks.get(call.link)
        if marks is None or call.method not in (methods.READ, methods.PLAN, methods.APPLY):
            return await proceed(call)
        prior = _identity(call, messages.unwrap(messages.read_request(call.method, call.request).state))
        if prior and (changed := self._whereabouts.differences(prior, marks)):
            summary = f"Cannot reuse this {call.resource_type}: its provider's settings have changed since it was made"
            return messages.failure(call.method, summary, f"These differ: {', '.join(changed)}.\n\n{_ADVICE}")
        reply = await proceed(call)
        if reply.status == OK and call.method != methods.PLAN:
            found = _identity(call, WireObject.in_reply(call.method, reply).value)
            if found:
                self._whereabouts.note(found, marks)
        return reply

    def _take_in_settings(self, call: ProviderCall) -> None:
        """While part of them is unknown, the provider is aimed nowhere."""
        block = messages.unwrap(messages.read_request(call.method, call.request).config)
        self._marks.pop(call.link, None)
        if not has_unknowns(block):
            with swallowed(ValueError):
                settings = attributes(block) if block else {}
                self._marks[call.link] = self._whereabouts.marks(call.link.provider, settings, self._env)


def _identity(call: ProviderCall, value: bytes) -> list[object] | None:
    """The objects of a type that has no `id` all count as one."""
    with swallowed(ValueError):
        return [call.link.provider, call.resource_type, attributes(value).get("id")] if value else None
    return None
