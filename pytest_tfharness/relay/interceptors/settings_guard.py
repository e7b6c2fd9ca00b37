"""Keeps a workspace's objects from a provider that may now point at another account or region.

Under settings that are not shown to be the same, the engine may change an object, or hear that it is gone, only once
the provider has found that very one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.findings import Described, Finding, Found
from pytest_tfharness.journal.fingerprint import CurrentSettings
from pytest_tfharness.journal.provider_values import attributes
from pytest_tfharness.journal.settings_history import SettingsHistory
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.objects import WireObject, has_unknowns
from pytest_tfharness.relay.records import Unreached
from pytest_tfharness.relay.wire.rpc import OK, RpcReply

_RISK = "The provider may now be aimed at another account or region, where the engine would lose track of what it made."
_ADVICE = (
    "In a test, destroy the stack before you change them, or use a second workspace. If teardown says this, destroy it"
    " with the old values, as in `tfharness exec ID -- destroy -var NAME=VALUE`."
)


def settings_of(
    history: SettingsHistory, provider: str, configure: bytes, env: Mapping[str, str]
) -> CurrentSettings | None:
    """The settings in a ConfigureProvider request. None while part of the provider block is unknown."""
    block = messages.unwrap(messages.read_request(methods.CONFIGURE, configure).config)
    if not has_unknowns(block):
        with swallowed(ValueError):
            return history.settings_of(provider, attributes(block) if block else {}, env)
    return None


class SettingsGuard:
    def __init__(
        self, history: SettingsHistory, env: Mapping[str, str], tolerates: Callable[[Unreached], bool]
    ) -> None:
        self._tolerates = tolerates
        self._history = history
        self._env = env
        self._settings: dict[EngineLink, CurrentSettings | None] = {}

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        history, provider = self._history, call.link.provider
        if call.method == methods.CONFIGURE:
            self._settings[call.link] = settings_of(history, provider, call.request, self._env)
        settings, kind = self._settings.get(call.link), call.resource_type or ""
        is_guarded = call.method in (methods.READ, methods.PLAN, methods.APPLY)
        if not settings or not is_guarded or not history.is_remote(provider, kind):
            return await proceed(call)
        state = messages.unwrap(messages.read_request(call.method, call.request).state)
        prior = Described.from_wire(provider, kind, state)
        if prior.values and (refusal := await self._refusal_before(call, prior, settings)):
            return refusal
        reply = await proceed(call)
        if reply.status != OK or call.method == methods.PLAN:
            return reply
        found = Described.from_wire(provider, kind, WireObject.in_reply(call.method, reply).value)
        failed = messages.error_in(call.method, reply)
        if call.method == methods.READ:
            obstacle = history.take_in(prior, None if failed else found, settings)
            # The object that casts doubt on one that is alike is refused itself.
            stops = obstacle and not failed and obstacle.found != Found.ALIKE
            if obstacle and stops and not self._tolerates(Unreached(str(prior), obstacle)):
                return self._refusal("find", call, prior, obstacle)
        elif found.values:
            history.note(found, settings)
        elif not failed:
            history.note_deleted(prior)
        return reply

    async def _refusal_before(self, call: ProviderCall, prior: Described, settings: CurrentSettings) -> RpcReply | None:
        history, findings = self._history, self._history.findings
        if history.is_inherited(prior):
            unread = Finding(Found.UNREAD, [found for found in history.differences(prior, settings) if found.redirects])
            if unread.differences and not self._tolerates(Unreached(str(prior), unread, is_inherited=True)):
                return self._refusal("reuse", call, prior, unread)
        if call.method == methods.READ or not (doubts := history.doubts(prior, settings)):
            return None
        if call.method == methods.PLAN:
            unread = Finding(Found.UNREAD, doubts)
            is_reached = findings.has(settings.key, prior) and not findings.obstacle(settings.key, prior)
            if is_reached or self._tolerates(Unreached(str(prior), unread)):
                return None
            return self._refusal("change", call, prior, unread)
        # The engine may have skipped the refresh, or have made it with other settings.
        if not findings.has(settings.key, prior):
            known = WireObject.in_request(call.method, call.request)
            found = call.link.instance and await call.link.instance.read_again(prior.type, known)
            described = Described.from_wire(prior.provider, prior.type, found.value) if found else None
            history.take_in(prior, described, settings)
        obstacle = findings.obstacle(settings.key, prior)
        return self._refusal("change", call, prior, obstacle) if obstacle else None

    def _refusal(self, verb: str, call: ProviderCall, prior: Described, finding: Finding) -> RpcReply:
        is_inherited = self._history.is_inherited(prior)
        verb, advice = ("reuse", self._history.advice_on_inherited) if is_inherited else (verb, _ADVICE)
        summary = f"Cannot {verb} this {prior.type}: its provider's settings have changed since it was made"
        names = ", ".join(difference.name for difference in finding.differences)
        result = "" if finding.found == Found.UNREAD else f" With them, its provider {finding.found.value}."
        return messages.failure(call.method, summary, f"These differ: {names}.{result}\n\n{_RISK} {advice}")
