"""The relay as the supervisor's threads see it. The work happens on an event loop in a thread of its own."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pytest_tfharness.journal.receipts import Receipt
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.relay.deletion import Deletion
from pytest_tfharness.relay.interceptors import Interceptors
from pytest_tfharness.relay.processes.child import Observers
from pytest_tfharness.relay.processes.pool import ProcessPool
from pytest_tfharness.relay.processes.schema_cache import SchemaCache
from pytest_tfharness.relay.records import Call, Configurations, Death, ServiceOptions, Target
from pytest_tfharness.relay.routing import RouteMaker
from pytest_tfharness.relay.served_command import ServedCommand
from pytest_tfharness.relay.tasks import TaskSet

T = TypeVar("T")


class Relay:
    """Stands between engines and real providers. Safe from any thread.

    `launched` and `ended` get each provider's pid, on a thread that does nothing but watch that process.
    """

    def __init__(self, schemas: Path, launched: Callable[[int], None], ended: Callable[[int], None]) -> None:
        self._pool = ProcessPool(SchemaCache(schemas), Observers(launched, ended))
        self._commands: set[ServedCommand] = set()
        self._work = TaskSet()
        self._closed = False
        self._closing = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="relay", daemon=True)
        self._thread.start()

    def serve(
        self,
        targets: Sequence[Target],
        options: ServiceOptions,
        interceptors: Interceptors,
        routes: Mapping[str, RouteMaker] = {},
    ) -> Service:
        """Serve one command. `routes` answer for the targets at those addresses, in place of their own processes."""
        command = self._run(self._open(list(targets), options, interceptors, routes))
        if command is None:
            raise HarnessError("the provider relay is closed")
        return Service(command, lambda prepare_next: self._run(self._end(command, prepare_next)) or [])

    def delete(
        self,
        receipts: Sequence[Receipt],
        target: Target,
        configurations: Configurations,
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        stop: threading.Event,
        later: Sequence[Receipt] = (),
    ) -> dict[int, str | None]:
        """Delete these objects, in no order, each through the provider configuration that made it.

        Maps each receipt's number to None if its object is gone, and otherwise to why it is not.
        `later` are to be deleted after these. What the provider finds of them can show that it now points elsewhere.
        """
        deletion = Deletion(self._pool, target, configurations, cwd, dict(env))
        outcomes = self._run(deletion.run(receipts, later, timeout, lambda: stop.is_set() or self._closed))
        if outcomes is None:
            raise HarnessError("the provider relay is closed")
        return outcomes

    def discard(self, cwd: Path) -> None:
        """End the idle processes of a workspace that is gone."""
        self._run(self._pool.discard(cwd), wait=False)

    def with_pool(self, work: Callable[[ProcessPool], Coroutine[Any, Any, None]]) -> None:
        """Do something with the provider processes outside any command, and wait for it."""
        self._run(work(self._pool))

    def close(self) -> None:
        """End every process, and wait until they are gone."""
        with self._closing:
            if self._closed:
                return
            self._closed = True
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work: Coroutine[Any, Any, T], *, wait: bool = True) -> T | None:
        with self._closing:
            if self._closed:
                work.close()
                return None
            future = asyncio.run_coroutine_threadsafe(self._tracked(work, wait), self._loop)
        return future.result() if wait else None

    async def _tracked(self, work: Coroutine[Any, Any, T], awaited: bool) -> T:
        return await self._work.spawn(work, awaited=awaited)

    async def _open(
        self,
        targets: Sequence[Target],
        options: ServiceOptions,
        interceptors: Interceptors,
        routes: Mapping[str, RouteMaker],
    ) -> ServedCommand:
        command = ServedCommand(self._pool, options, interceptors)
        self._commands.add(command)
        await command.open(targets, routes)
        return command

    async def _end(self, command: ServedCommand, prepare_next: bool) -> list[Death]:
        if command not in self._commands:
            return []
        self._commands.remove(command)
        return await command.close(prepare_next, self._work)

    async def _close(self) -> None:
        await self._work.finish()
        for command in list(self._commands):
            await self._end(command, prepare_next=False)
        # Closing a command leaves work if it had changes in flight.
        await self._work.finish()
        await self._pool.close()


class Service:
    """The providers of one command.

    `reattach` holds entries for TF_REATTACH_PROVIDERS; `declined`, why the other targets must run natively.
    `drained` completes after `close`, once each change that was in flight has its receipt or has run out of time.
    """

    def __init__(self, command: ServedCommand, end: Callable[[bool], list[Death]]) -> None:
        self.reattach = command.reattach
        self.declined = command.declined
        self.drained = command.drained
        self._command = command
        self._end = end

    def engine_started(self, pid: int) -> None:
        self._command.engines.started = pid

    def calls(self) -> list[Call]:
        """In the order they began. One that is still running shows its duration so far."""
        return self._command.recorder.calls()

    def close(self, *, prepare_next: bool) -> list[Death]:
        """Call this once the engine has exited. Idle processes, and changes in flight, end in the background."""
        return self._end(prepare_next)
