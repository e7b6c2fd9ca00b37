"""Keeps a workspace's objects from a provider that is now aimed elsewhere.

An earlier run's object is refused to any changed settings. A test may change them on purpose, so its own object is
refused only if the provider no longer finds that very one, or would change it without having looked.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from functools import partial

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.ownership import LOCATING
from pytest_tfharness.journal.provider_values import attributes
from pytest_tfharness.journal.whereabouts import Marks, Whereabouts
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.objects import WireObject, has_unknowns
from pytest_tfharness.relay.records import Stray
from pytest_tfharness.relay.wire.replies import OK, RpcReply

_DEFAULTED = {"region", "project", "zone"}
_RISK = "The provider may now be aimed at another account or region, where the engine would lose track of what it made."
_ON_REUSE = (
    "In a test, put the settings back, or start afresh with `tfharness sweep`. If you know that the provider can still"
    " reach the resource, give pytest --tfh-ignore-environment once, or give sweep --ignore-environment."
)
_OTHERWISE = (
    "In a test, destroy the stack before you change them, or use a second workspace. If teardown says this, destroy it"
    " with the old values, as in `tfharness exec ID -- destroy -var NAME=VALUE`."
)


class WhereaboutsGuard:
    def __init__(
        self,
        whereabouts: Whereabouts,
        env: Mapping[str, str],
        mocked: Container[str],
        tolerates: Callable[[Stray], bool],
    ) -> None:
        self._tolerates = tolerates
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
        changed = self._whereabouts.differences(prior, marks) if prior else []
        if changed and self._whereabouts.is_from_earlier_run(prior):
            return _refusal("reuse", call, changed, _ON_REUSE)
        # An object that names its own region or project is found there, whatever the provider's default.
        changed = [name for name in changed if not name.lower().endswith(tuple(prior.keys() & _DEFAULTED))]
        stray = partial(Stray, f"{call.resource_type} {prior.get('id', '')}".strip(), ", ".join(changed))
        if changed and call.method != methods.READ and not self._tolerates(stray("has not looked")):
            return _refusal("change", call, changed, _OTHERWISE)
        reply = await proceed(call)
        if reply.status != OK or call.method == methods.PLAN or (changed and messages.error_in(call.method, reply)):
            return reply
        found = _identity(call, WireObject.in_reply(call.method, reply).value)
        if changed and call.method == methods.READ and found != prior:
            if not self._tolerates(stray("a namesake" if found else "nothing")):
                return _refusal("find", call, changed, _OTHERWISE)
        elif found:
            self._whereabouts.note(found, marks)
        return reply

    def _take_in_settings(self, call: ProviderCall) -> None:
        """While part of them is unknown, the provider is aimed nowhere. Nor is one that takes no settings at all."""
        block = messages.unwrap(messages.read_request(call.method, call.request).config)
        self._marks.pop(call.link, None)
        if not has_unknowns(block):
            with swallowed(ValueError):
                if settings := block and attributes(block):
                    self._marks[call.link] = self._whereabouts.marks(call.link.provider, settings, self._env)


def _refusal(verb: str, call: ProviderCall, changed: list[str], advice: str) -> RpcReply:
    summary = f"Cannot {verb} this {call.resource_type}: its provider's settings have changed since it was made"
    return messages.failure(call.method, summary, f"These differ: {', '.join(changed)}.\n\n{_RISK} {advice}")


def _identity(call: ProviderCall, value: bytes) -> dict[str, object]:
    """Empty if there is no object. Those of a type that has no `id` all count as one."""
    with swallowed(ValueError):
        if found := value and attributes(value):
            located = {name: found[name] for name in LOCATING if found.get(name)}
            return {"provider": call.link.provider, "type": call.resource_type, **located}
    return {}
