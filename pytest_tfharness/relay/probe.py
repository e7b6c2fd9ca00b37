"""Whether a provider that the user started is there, and speaks what its entry claims."""

from __future__ import annotations

import asyncio
import contextlib

from pytest_tfharness.relay import methods
from pytest_tfharness.relay.wire import http2, rpc

_CONNECT_SECONDS = 10.0
_ANSWER_SECONDS = 1.0


def probe(network: str, where: str, claimed: int) -> str | None:
    """Connect to the provider, and return what is wrong, if anything. `claimed` is its entry's protocol version."""
    return asyncio.run(_probe(network, where, claimed))


async def _probe(network: str, where: str, claimed: int) -> str | None:
    with contextlib.closing(http2.Http2Connection()) as connection:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await connection.connect(network, where)
        except (OSError, ValueError, OverflowError) as error:
            return f"nothing answers at {where} ({getattr(error, 'strerror', None) or error})"
        spoken = []
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                for version in methods.PROTOCOLS:
                    # No provider code runs for a method that does not exist, so no breakpoint is hit.
                    reply = await rpc.call(connection, methods.path_of("Probe", version))
                    if not reply.detail.startswith("unknown service"):
                        spoken.append(version)
        except TimeoutError:
            return None  # It may be paused in a debugger.
        except http2.StreamBroken:
            return f"what listens at {where} does not speak plain grpc"
    if not spoken:
        return f"what listens at {where} is not a provider"
    if claimed not in spoken:
        return f'its entry has "ProtocolVersion": {claimed}, and the provider speaks {spoken[0]}'
    return None
