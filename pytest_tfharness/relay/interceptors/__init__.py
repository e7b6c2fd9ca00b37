"""What happens to a provider call between the engine and its route.

An interceptor gets the call, and either answers it or awaits `proceed` and returns that reply or another.
A streaming or unknown call is forwarded untouched, so for those `proceed` gives only `FORWARDED`.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from pytest_tfharness.journal.receipt_file import ReceiptWriter
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.wire.rpc import RpcReply

Proceed = Callable[[ProviderCall], Awaitable[RpcReply]]


class Interceptor(Protocol):
    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply: ...


@dataclass(frozen=True)
class Interceptors:
    """The interceptors of one command, each list in order from the engine to the provider."""

    # These are cancelled with the engine's call.
    outer: Sequence[Interceptor] = ()
    # These see a change to its end even if the engine dies, and come last before its receipt is written.
    inner: Sequence[Interceptor] = ()
    receipts: ReceiptWriter | None = None


def chain(interceptors: Sequence[Interceptor], last: Proceed) -> Proceed:
    """The first interceptor is nearest to the engine."""
    for interceptor in reversed(interceptors):
        last = partial(interceptor.intercept, proceed=last)
    return last
