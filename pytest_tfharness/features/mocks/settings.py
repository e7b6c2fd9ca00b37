"""What the real provider is told in place of the user's provider block, which may hold credentials and endpoints."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds import Cloud
from pytest_tfharness.features.mocks.real_providers import RealProvider
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.shapes import Shape

# Providers put it in their user agent, and a few compare it with 0.12.
_ENGINE_VERSION = "1.11.0"


def kept_settings(cloud: Cloud, block: Mapping[str, Any], env: Mapping[str, str]) -> dict[str, Any]:
    """Only what the cloud's table lists as harmless, such as the region."""
    settings = {}
    for name, variables in cloud.keeps.items():
        candidates = [block.get(name), *(env.get(variable) for variable in variables), cloud.defaults.get(name)]
        if chosen := [value for value in candidates if value not in (None, "", [])]:
            settings[name] = chosen[0]
    return settings


async def configure_request(real: RealProvider, settings: Mapping[str, Any]) -> bytes:
    """Empty for a provider that we do not know, which is never configured: its defaults could name a real server."""
    if not real.cloud.dummies:
        return b""
    shape = (await real.schema("")).shape
    dummies = {name: value for name, value in real.cloud.dummies.items() if name in shape.members}
    block = typed_values.from_plain(shape, dummies, Shape.blank)
    block |= {name: value for name, value in settings.items() if name in shape.members and name not in dummies}
    return messages.make_request(methods.CONFIGURE, engine_version=_ENGINE_VERSION, config=typed_values.encode(block))
