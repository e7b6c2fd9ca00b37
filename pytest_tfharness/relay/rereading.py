"""Reading what a provider is aimed at, and what it finds there, for the relay's own decisions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.fingerprint import CurrentSettings
from pytest_tfharness.journal.provider_values import attributes
from pytest_tfharness.journal.settings_history import SettingsHistory
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.objects import WireObject, has_unknowns
from pytest_tfharness.relay.processes.instances import ProviderInstance
from pytest_tfharness.relay.wire.http2 import StreamBroken


def settings_of(
    history: SettingsHistory, provider: str, configure: bytes, env: Mapping[str, str]
) -> CurrentSettings | None:
    """From a ConfigureProvider request. While part of the block is unknown, the provider is aimed nowhere."""
    block = messages.unwrap(messages.read_request(methods.CONFIGURE, configure).config)
    if not has_unknowns(block):
        with swallowed(ValueError):
            return history.settings_of(provider, attributes(block) if block else {}, env)
    return None


async def read_again(instance: ProviderInstance, resource_type: str, known: WireObject) -> WireObject | None:
    """None if the read failed."""
    try:
        reply = await instance.ask(methods.READ, known.read_request(resource_type))
        if messages.error_in(methods.READ, reply):
            return None
        found = WireObject.in_reply(methods.READ, reply)
    except (StreamBroken, ValueError):
        return None
    return replace(found, identity=found.identity or known.identity)
