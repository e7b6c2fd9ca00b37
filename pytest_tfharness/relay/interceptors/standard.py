"""The small interceptors that every command has."""

import asyncio
import hmac
from collections.abc import Collection, Mapping
from typing import Any

from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.armed_faults import ArmedFault, ArmedFaults
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.processes.instances import PendingCall
from pytest_tfharness.relay.records import Call, Configurations
from pytest_tfharness.relay.tasks import TaskSet
from pytest_tfharness.relay.wire.http2 import StreamBroken
from pytest_tfharness.relay.wire.rpc import RpcReply

# How long a call that may have missed an interrupt runs before its provider is asked again to stop.
_MISSED_SECONDS = 2.0
# The engine stops its providers one after another, all within this time.
_STOPPING_SECONDS = 0.5
# A provider cancels only the calls that it has begun, and a Stop can overtake one that is on its way.
_STOP_EVERY_SECONDS = 0.5


class CallRecorder:
    """Keeps the list of calls that a test can look at."""

    def __init__(self) -> None:
        self._calls: list[ProviderCall | Call] = []

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        position = len(self._calls)
        self._calls.append(call)
        try:
            return await proceed(call)
        finally:
            call.finish()
            # The request can be large, and can hold secrets.
            self._calls[position] = call.record()

    def calls(self) -> list[Call]:
        """Safe from any thread."""
        return [call if isinstance(call, Call) else call.record() for call in self._calls.copy()]


class ConfigurationRefuser:
    """Keeps some providers from being configured. `refusals` maps the address of each to the error to answer with."""

    def __init__(self, refusals: Mapping[str, str]) -> None:
        self._refusals = refusals

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.method == methods.CONFIGURE and (refusal := self._refusals.get(call.link.provider)):
            summary, _, detail = refusal.partition("\n  ")
            return messages.failure(call.method, summary, detail.replace("\n  ", "\n"))
        return await proceed(call)


class FaultInjector:
    """Springs the faults that a test has armed: holds a call, fails it, or crashes its provider."""

    def __init__(self, faults: ArmedFaults) -> None:
        self._faults = faults

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        labels = {f"provider:{call.link.provider}", f"call:{call.method}"}
        if call.action:
            labels.add(f"call:{call.action}")
        if call.resource_type:
            labels.add(f"type:{call.resource_type}")
        if fault := self._faults.spring(labels):
            if fault.effect == "fail":
                return messages.failure(call.method, fault.message)
            if fault.effect == "crash":
                await call.link.route.instance_for(call).crash(call)
                raise StreamBroken
            await self._hold(fault, call.link.stopped)
        return await proceed(call)

    async def _hold(self, fault: ArmedFault, stopped: asyncio.Event) -> None:
        stopping = asyncio.create_task(stopped.wait())
        stopping.add_done_callback(lambda _: self._faults.release(fault))
        try:
            await asyncio.wrap_future(fault.released)
        finally:
            stopping.cancel()


class StopRepeater:
    """Makes sure that an interrupt reaches every call: a Stop can overtake one that is held, or on its way."""

    def __init__(self, links: Collection[EngineLink], tasks: TaskSet) -> None:
        self._links = links
        self._tasks = tasks

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        link = call.link
        if call.method != methods.STOP:
            if link.stopped.is_set():
                self._tasks.spawn(self._stop_again(link, call))
            return await proceed(call)
        asyncio.get_running_loop().call_later(_STOPPING_SECONDS, self._mark_all_stopped)
        try:
            return await proceed(call)
        finally:
            # Only after the provider has had its Stop, which would cancel a call released before it.
            link.stopped.set()
            for other in link.instance.in_flight if link.instance else ():
                if other.method and other.started > call.started - _STOPPING_SECONDS:
                    self._tasks.spawn(self._stop_again(link, other))

    def _mark_all_stopped(self) -> None:
        for link in self._links:
            link.stopped.set()

    async def _stop_again(self, link: EngineLink, call: PendingCall) -> None:
        await asyncio.sleep(_MISSED_SECONDS)
        if (instance := link.instance) and call in instance.in_flight:
            await instance.stop()


class ChangeDrainer:
    """Lets a change outlive its engine. Cancelling the call would not undo it, and would lose the reply.

    `draining` has a task for each change that has lost its engine and is not over.
    """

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


class ConfigurationKeeper:
    """Remembers how each provider was configured, so that what it made can be deleted without the engine."""

    def __init__(self, configurations: Configurations) -> None:
        self._configurations = configurations

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.method == methods.CONFIGURE:
            digest = configuration_digest(self._configurations.salt, call.request)
            self._configurations.keep(call.link.provider, digest, call.request)
        return await proceed(call)


def configuration_digest(salt: str, request: bytes) -> str:
    """What is stored in place of the provider block in a ConfigureProvider request, which can hold secrets."""
    return hmac.new(salt.encode(), messages.configuration(request), "sha256").hexdigest()[:32]
