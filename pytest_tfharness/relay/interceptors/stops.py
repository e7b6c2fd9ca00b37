"""Makes sure that an interrupt reaches every call: a Stop can overtake one that is held, or on its way."""

import asyncio
from collections.abc import Collection

from pytest_tfharness.relay import methods
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.tasks import TaskSet
from pytest_tfharness.relay.wire.replies import RpcReply

# How long a call that may have missed an interrupt runs before its provider is asked again to stop.
_MISSED_SECONDS = 2.0
# The engine stops its providers one after another, all within this time.
_STOPPING_SECONDS = 0.5


class StopRepeater:
    def __init__(self, links: Collection[EngineLink], tasks: TaskSet) -> None:
        self._links = links
        self._tasks = tasks

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        link = call.link
        if call.method != methods.STOP:
            if link.stopped.is_set():
                self._tasks.spawn(self._stop_again(call))
            return await proceed(call)
        asyncio.get_running_loop().call_later(_STOPPING_SECONDS, self._mark_all_stopped)
        try:
            return await proceed(call)
        finally:
            # Only after the provider has had its Stop, which would cancel a call released before it.
            link.stopped.set()
            for other in link.instance.in_flight if link.instance else ():
                if other.method and other.started > call.started - _STOPPING_SECONDS:
                    self._tasks.spawn(self._stop_again(other))

    def _mark_all_stopped(self) -> None:
        for link in self._links:
            link.stopped.set()

    async def _stop_again(self, call: ProviderCall) -> None:
        await asyncio.sleep(_MISSED_SECONDS)
        if (instance := call.link.instance) and call in instance.in_flight:
            await instance.stop()
