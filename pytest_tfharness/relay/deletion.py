"""Deletes objects from their receipts, with no engine: what a provider made and no state holds."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pytest_tfharness.journal.findings import Described
from pytest_tfharness.journal.receipts import Receipt
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.interceptors.protection_lifter import unprotected_if_created
from pytest_tfharness.relay.interceptors.settings_guard import settings_of
from pytest_tfharness.relay.objects import WireObject
from pytest_tfharness.relay.processes.instances import AttachedInstance, ProviderInstance
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.processes.pool import ProcessPool
from pytest_tfharness.relay.records import Configurations, Target
from pytest_tfharness.relay.tasks import TaskSet
from pytest_tfharness.relay.wire.http2 import StreamBroken

# The engines' default parallelism.
_AT_ONCE = 10
# Another thread says when to give up, and cannot wake the event loop.
_POLL_SECONDS = 0.05
_STOP_SECONDS = 1.0


class Deletion:
    """The work of one call to `Relay.delete`, which describes the arguments and the result."""

    def __init__(
        self, pool: ProcessPool, target: Target, configurations: Configurations, cwd: Path, env: Mapping[str, str]
    ) -> None:
        self._configurations = configurations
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
        self, receipts: Sequence[Receipt], later: Sequence[Receipt], timeout: float, stopped: Callable[[], bool]
    ) -> dict[int, str | None]:
        by_request: defaultdict[bytes, list[Receipt]] = defaultdict(list)
        for receipt in receipts:
            if receipt.provider != self._target.address:
                self._outcomes[receipt.number] = f"it was made by {receipt.provider}, not {self._target.address}"
            elif (request := self._configurations.request_for(receipt)) is None:
                self._outcomes[receipt.number] = "the provider configuration that made it is not known"
            else:
                by_request[request].append(receipt)
        work = TaskSet()
        for request, alike in by_request.items():
            beside = [receipt for receipt in later if self._configurations.request_for(receipt) == request]
            work.spawn(self._delete_all(request, alike, beside))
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

    async def _delete_all(self, configure: bytes, receipts: list[Receipt], beside: list[Receipt]) -> None:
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
                unreached = await self._unreached(instance, configure, receipts, beside)
                self._outcomes.update(unreached)
                await asyncio.gather(*(self._delete(instance, r) for r in receipts if r.number not in unreached))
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

    async def _unreached(
        self, instance: ProviderInstance, configure: bytes, receipts: list[Receipt], beside: list[Receipt]
    ) -> dict[int, str]:
        """Why each object must stay, if the provider's settings are not shown to be those that made it."""
        history = self._configurations.history
        if not history or not (settings := settings_of(history, self._target.address, configure, self._env)):
            return {}
        doubted: dict[int, Described] = {}

        async def look_for(receipt: Receipt) -> None:
            known = Described.from_wire(receipt.provider, receipt.type, receipt.value)
            if not history.is_remote(receipt.provider, receipt.type) or not history.doubts(known, settings):
                return
            doubted[receipt.number] = known
            if not history.findings.has(settings.key, known) or history.findings.obstacle(settings.key, known):
                async with self._calls:
                    found = await instance.read_again(receipt.type, _as_reported(receipt))
                described = Described.from_wire(receipt.provider, receipt.type, found.value) if found else None
                history.take_in(known, described, settings)

        await asyncio.gather(*map(look_for, receipts))
        own = dict(doubted)
        if own:
            await asyncio.gather(*(look_for(receipt) for receipt in beside if receipt.number not in own))
        obstacles = {number: history.findings.obstacle(settings.key, known) for number, known in own.items()}
        return {number: str(obstacle) for number, obstacle in obstacles.items() if obstacle}

    async def _delete(self, instance: ProviderInstance, receipt: Receipt) -> None:
        async with self._calls:
            if self._why_given_up:
                return
            # A half-made object may be beyond reading and still be deletable, so a failed read changes nothing.
            known = _as_reported(receipt)
            found = await instance.read_again(receipt.type, known) or known
            if not found.value:
                self._outcomes[receipt.number] = None
            elif not self._why_given_up:
                found, problem = await unprotected_if_created(instance, receipt, found)
                error = await self._attempt(instance, methods.APPLY, found.delete_request(receipt.type))
                self._outcomes[receipt.number] = f"{error}\n{problem}" if error and problem else error

    async def _attempt(self, instance: ProviderInstance, method: str, request: bytes) -> str | None:
        """Make a call, and return what went wrong, if anything."""
        try:
            error = messages.error_in(method, await instance.ask(method, request))
        except StreamBroken:
            error = f"the provider ended: {(await instance.death()).stderr}"
        except ValueError as malformed:
            error = f"the provider's reply is malformed: {malformed}"
        return f"{self._why_given_up}: {error}" if error and self._why_given_up else error


def _as_reported(receipt: Receipt) -> WireObject:
    return WireObject(receipt.value, receipt.private, receipt.identity)
