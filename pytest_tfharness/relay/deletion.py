"""Deletes objects from their receipts, with no engine: what a provider made and no state holds."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_tfharness.journal.receipts import Receipt
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.objects import WireObject
from pytest_tfharness.relay.processes.instances import AttachedInstance, ProviderInstance
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.processes.pool import ProcessPool
from pytest_tfharness.relay.protections import unprotected_if_created
from pytest_tfharness.relay.records import Configurations, Target
from pytest_tfharness.relay.tasks import TaskSet
from pytest_tfharness.relay.wire.http2 import StreamBroken

# The engines' default parallelism.
_AT_ONCE = 10
# Another thread says when to give up, and cannot wake the event loop.
_POLL_SECONDS = 0.05
_STOP_SECONDS = 1.0


class Deletion:
    def __init__(self, pool: ProcessPool, target: Target, cwd: Path, env: Mapping[str, str]) -> None:
        self._pool = pool
        self._target = target
        self._cwd = cwd
        self._env = env
        self._outcomes: dict[int, str | None] = {}
        self._instances: set[ProviderInstance] = set()
        self._calls = asyncio.Semaphore(_AT_ONCE)
        # An attached provider is one process, which holds one configuration at a time.
        self._processes = asyncio.Semaphore(_AT_ONCE if target.attach is None else 1)
        self._why_given_up: str | None = None

    async def run(
        self, receipts: Sequence[Receipt], configurations: Configurations, timeout: float, stopped: Callable[[], bool]
    ) -> dict[int, str | None]:
        by_request: defaultdict[bytes, list[Receipt]] = defaultdict(list)
        for receipt in receipts:
            if receipt.provider != self._target.address:
                self._outcomes[receipt.number] = f"it was made by {receipt.provider}, not {self._target.address}"
            elif (request := configurations.request_for(receipt)) is None:
                self._outcomes[receipt.number] = "the provider configuration that made it is not known"
            else:
                by_request[request].append(receipt)
        work = TaskSet()
        for request, alike in by_request.items():
            work.spawn(self._delete_all(request, alike))
        deadline = time.monotonic() + timeout
        while work and not self._why_given_up:
            if stopped():
                self._why_given_up = "the delete was interrupted"
            elif time.monotonic() >= deadline:
                self._why_given_up = f"the delete did not finish in {timeout:g} s"
            else:
                await asyncio.wait(work, timeout=_POLL_SECONDS)
        if work:
            await self._give_up(work)
        return {receipt.number: self._outcomes.get(receipt.number, self._unfinished) for receipt in receipts}

    @property
    def _unfinished(self) -> str:
        return self._why_given_up or "the provider relay failed"

    async def _give_up(self, work: TaskSet) -> None:
        stops = TaskSet()
        for instance in self._instances:
            stops.spawn(instance.stop())
        await asyncio.wait(work, timeout=_STOP_SECONDS)
        await stops.cancel()
        await work.cancel()
        for instance in self._instances:
            await instance.kill()

    async def _delete_all(self, configure: bytes, receipts: list[Receipt]) -> None:
        async with self._processes:
            if self._why_given_up:
                return
            try:
                instance = await self._start()
            except OSError as error:
                self._outcomes.update({receipt.number: f"cannot start the provider: {error}" for receipt in receipts})
                return
            if problem := await self._attempt(instance, methods.CONFIGURE, configure):
                self._outcomes.update({receipt.number: problem for receipt in receipts})
            else:
                await asyncio.gather(*(self._delete(instance, receipt) for receipt in receipts))
            await instance.shut_down()
            self._instances.remove(instance)

    async def _start(self) -> ProviderInstance:
        target = self._target
        if target.attach is None:
            launched = self._pool.take(Launch.for_target(target, self._cwd, self._env))
            self._instances.add(launched)
            return launched
        attached = AttachedInstance(target.address)
        self._instances.add(attached)
        await attached.attach(target.attach)
        return attached

    async def _delete(self, instance: ProviderInstance, receipt: Receipt) -> None:
        async with self._calls:
            if self._why_given_up:
                return
            found = await self._refresh(instance, receipt)
            if not found.value:
                self._outcomes[receipt.number] = None
            elif not self._why_given_up:
                found, problem = await unprotected_if_created(instance, receipt, found)
                error = await self._attempt(instance, methods.APPLY, found.delete_request(receipt.type))
                self._outcomes[receipt.number] = f"{error}\n{problem}" if error and problem else error

    async def _refresh(self, instance: ProviderInstance, receipt: Receipt) -> WireObject:
        """A half-made object may be beyond reading and still be deletable, so a failed read changes nothing."""
        known = WireObject(receipt.value, receipt.private, receipt.identity)
        try:
            reply = await instance.ask(methods.READ, known.read_request(receipt.type))
            if messages.error_in(methods.READ, reply):
                return known
            found = WireObject.in_reply(methods.READ, reply)
        except (StreamBroken, ValueError):
            return known
        return replace(found, identity=found.identity or known.identity)

    async def _attempt(self, instance: ProviderInstance, method: str, request: bytes) -> str | None:
        """What went wrong, if anything."""
        try:
            error = messages.error_in(method, await instance.ask(method, request))
        except StreamBroken:
            error = f"the provider ended: {(await instance.death()).stderr}"
        except ValueError as malformed:
            error = f"the provider's reply is malformed: {malformed}"
        return f"{self._why_given_up}: {error}" if error and self._why_given_up else error
