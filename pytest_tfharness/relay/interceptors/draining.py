"""Lets a change outlive its engine. Cancelling the call would not undo it, and would lose the reply."""

import asyncio
from typing import Any

from pytest_tfharness.relay import methods
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.tasks import TaskSet
from pytest_tfharness.relay.wire.replies import RpcReply

# A provider cancels only the calls that it has begun, and a Stop can overtake one that is on its way.
_STOP_EVERY_SECONDS = 0.5


class ChangeDrainer:
    """`draining` has a task for each change that has lost its engine and is not over."""

    def __init__(self, grace: float) -> None:
        self.draining = TaskSet()
        self._grace = grace

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.method != methods.APPLY:
            return await proceed(call)
        change = asyncio.ensure_future(proceed(call))
        try:
            return await asyncio.shield(change)
        except asyncio.CancelledError:
            self.draining.spawn(self._drain(call, change))
            raise

    async def _drain(self, call: ProviderCall, change: asyncio.Future[Any]) -> None:
        stopping = asyncio.create_task(self._keep_stopping(call))
        await asyncio.wait([change], timeout=self._grace)
        stopping.cancel()
        change.cancel()
        await asyncio.gather(stopping, change, return_exceptions=True)

    async def _keep_stopping(self, call: ProviderCall) -> None:
        while (instance := call.link.instance) and call in instance.in_flight:
            await instance.stop()
            await asyncio.sleep(_STOP_EVERY_SECONDS)
