"""Every provider process of a relay. Each provider may have one spare: a process launched ahead of its command."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pytest_tfharness.debug import swallowed
from pytest_tfharness.relay.processes.child import Observers
from pytest_tfharness.relay.processes.instances import LaunchedInstance, ProviderInstance, WarmUpCall
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.processes.schema_cache import SchemaCache
from pytest_tfharness.relay.tasks import TaskSet
from pytest_tfharness.relay.wire.rpc import RpcReply
from pytest_tfharness.relay.wire.sockets import SocketFolder


class SharedProcesses:
    """The base for something that keeps processes from one command to the next. The pool says when to end them."""

    def __init__(self, pool: ProcessPool) -> None:
        self._pool = pool

    def close(self, cwd: Path | None = None) -> None:
        """End those that serve the workspace in that folder, or all."""


T = TypeVar("T", bound=SharedProcesses)


class ProcessPool:
    def __init__(self, schemas: SchemaCache, observers: Observers) -> None:
        self.schemas = schemas
        self._observers = observers
        self._spares: dict[str, LaunchedInstance] = {}
        self._endings = TaskSet()
        self._shared: list[SharedProcesses] = []
        # Replies to ValidateProviderConfig, least recently used first. They can hold secrets, so they stay in memory.
        self.validations: dict[bytes, RpcReply] = {}

    @cached_property
    def sockets(self) -> SocketFolder:
        return SocketFolder()

    def shared(self, kind: type[T]) -> T:
        """The pool's one instance of that class, which is made when it is first wanted."""
        if not (found := next((each for each in self._shared if isinstance(each, kind)), None)):
            self._shared.append(found := kind(self))
        return found

    def has_spare(self, launch: Launch) -> bool:
        spare = self._spares.get(launch.address)
        return spare is not None and spare.launch == launch and not spare.dead

    def take(self, launch: Launch) -> LaunchedInstance:
        """A process that has served no call yet: the spare, or else a new one."""
        if self.has_spare(launch):
            return self._spares.pop(launch.address)
        return LaunchedInstance(launch, self.sockets.new_path(), self.schemas, self._observers)

    def prepare(self, launch: Launch, warm_up_call: WarmUpCall | None = None) -> None:
        """Launch a spare. If that fails nothing happens, and the command that needs the process will say why."""
        with swallowed(OSError):
            self.keep(spare := self.take(launch))
            # Until its traits are known, we cannot tell whether warming up means the slow request for the whole schema.
            if self.schemas.traits(launch):
                spare.warm_up(warm_up_call)

    def keep(self, unused: LaunchedInstance) -> None:
        if previous := self._spares.get(unused.address):
            self.retire(previous)
        self._spares[unused.address] = unused

    def retire(self, instance: ProviderInstance) -> None:
        self._endings.spawn(instance.shut_down())

    async def discard(self, cwd: Path) -> None:
        for address, spare in list(self._spares.items()):
            if spare.launch.cwd == cwd:
                self.retire(self._spares.pop(address))
        for shared in self._shared:
            shared.close(cwd)

    async def close(self) -> None:
        for shared in self._shared:
            shared.close()
        while self._spares:
            self.retire(self._spares.popitem()[1])
        await self._endings.finish()
        if "sockets" in vars(self):
            self.sockets.close()
