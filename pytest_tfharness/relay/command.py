"""The relay's side of one engine command. Everything here runs on the relay's event loop."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import subprocess
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.relay import methods
from pytest_tfharness.relay.peers import EnginePids, surroundings
from pytest_tfharness.relay.processes.instances import AttachedInstance, Instance, LaunchedInstance, ProviderCall
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.records import Death, Target
from pytest_tfharness.relay.routing import EngineLink, LaunchingRoute, Route, Shared
from pytest_tfharness.relay.traps import Trap, Traps
from pytest_tfharness.relay.wire import rpc
from pytest_tfharness.relay.wire.headers import Headers
from pytest_tfharness.relay.wire.http2 import Http2Connection, Http2Stream, StreamBroken
from pytest_tfharness.relay.wire.sockets import peer_pid

# How long a call that may have missed an interrupt runs before its provider is asked again to stop.
_MISSED_SECONDS = 2.0
# The engine stops its providers one after another, all within this time.
_STOPPING_SECONDS = 0.5


@dataclass(frozen=True)
class ServiceOptions:
    targets: Sequence[Target]
    cwd: Path
    env: Mapping[str, str]
    words: frozenset[str]
    traps: Traps
    schema_only: bool
    prepare_next: bool


class ServedCommand:
    def __init__(self, shared: Shared, order: ServiceOptions) -> None:
        self.reattach: dict[str, dict[str, Any]] = {}
        self.declined: dict[str, str] = {}
        self.calls: list[ProviderCall] = []
        self.peers = EnginePids()
        self._shared = shared
        self._order = order
        self._loop = asyncio.get_running_loop()
        self._routes: dict[str, Route] = {}
        self._nested: dict[tuple[str, int], tuple[Route, list[Http2Connection]]] = {}
        self._borrowed: set[str] = set()
        self._listeners: dict[socket.socket, Path] = {}
        self._connections: list[Http2Connection] = []
        self._clients: list[EngineLink] = []
        self._tasks: set[asyncio.Task[Any]] = set()
        self._decoy: subprocess.Popen[bytes] | None = None

    async def open(self) -> None:
        await asyncio.gather(*map(self._open, self._order.targets))

    async def close(self, prepare_next: bool) -> list[Death]:
        for listener, path in self._listeners.items():
            self._loop.remove_reader(listener)
            listener.close()
            path.unlink(missing_ok=True)
        for connection in self._connections:
            connection.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._decoy:
            with self._decoy:
                self._decoy.kill()
        deaths = []
        for route in self._routes.values():
            deaths += [await each.death() for each in route.instances if each.used and each.dead]
        for route, _ in self._nested.values():
            await self._end(route, keep=False)
        for address, route in self._routes.items():
            await self._end(route, keep=prepare_next or address in self._borrowed)
            if prepare_next and isinstance(route, LaunchingRoute):
                self._shared.pool.prepare(route.launch)
        self._routes, self._nested, self._connections, self._clients = {}, {}, [], []
        return deaths

    async def _end(self, route: Route, *, keep: bool) -> None:
        for instance in list(route.instances):
            if keep and isinstance(instance, LaunchedInstance) and not instance.used and not instance.dead:
                self._shared.pool.keep(instance)
            elif instance.abandoned:
                # It may still be creating something that no engine will record.
                await instance.kill()
            else:
                self._shared.pool.retire(instance)
            route.instances.remove(instance)

    async def _open(self, target: Target) -> None:
        try:
            protocol = await self._make_route(target)
            self.reattach[target.address] = {
                "Protocol": "grpc",
                "ProtocolVersion": protocol,
                "Pid": self._decoy_pid(),
                "Test": True,
                "Addr": {"Network": "unix", "String": str(self._listen(target))},
            }
        except OSError as error:
            self.declined[target.address] = str(error)
            if route := self._routes.pop(target.address, None):
                await self._end(route, keep=False)

    async def _make_route(self, target: Target) -> int:
        """Returns the provider's protocol version."""
        order = self._order
        instance: Instance
        if target.attach is not None:
            instance = AttachedInstance(target.address)
            self._routes[target.address] = Route([instance])
            await instance.attach(target.attach)
        elif target.binary is not None:
            launch = Launch.of(target.address, target.binary, order.cwd, order.env)
            route = LaunchingRoute(
                self._shared,
                launch,
                words=order.words,
                once=target.configured_once,
                prepare_next=order.prepare_next,
            )
            self._routes[target.address] = route
            traits = self._shared.schemas.traits(launch)
            if traits and order.schema_only:
                return traits.protocol
            if self._shared.pool.has_spare(launch):
                self._borrowed.add(target.address)
            instance = route.unconfigured()
            if traits:
                return traits.protocol
            await instance.wait_until_up()
        else:
            raise OSError("there is neither a binary to launch nor a process to attach to")
        if instance.problem:
            raise OSError(instance.problem)
        return instance.protocol

    def _decoy_pid(self) -> int:
        """The engine cancels its calls when the entry's process ends, and kills it if a connection fails.

        So it is given one that does nothing, and that ends when we do.
        """
        if self._decoy is None:
            self._decoy = subprocess.Popen(
                ["/bin/sh", "-c", "read _"],
                cwd="/",
                env={},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
        return self._decoy.pid

    def _listen(self, target: Target) -> Path:
        path = self._shared.pool.sockets.new_path()
        listener = socket.socket(socket.AF_UNIX)
        self._listeners[listener] = path
        listener.setblocking(False)
        listener.bind(str(path))
        listener.listen(socket.SOMAXCONN)
        self._loop.add_reader(listener, self._accept, listener, target)
        return path

    def _accept(self, listener: socket.socket, target: Target) -> None:
        try:
            accepted, _ = listener.accept()
        except OSError:
            return
        pid, client = peer_pid(accepted), EngineLink()
        ours = self.peers.is_engine(pid)
        try:
            route, siblings = (self._routes[target.address], []) if ours else self._nested_route(target, pid)
        except OSError:
            accepted.close()
            return
        connection = Http2Connection(partial(self._receive, target.address if ours else None, route, client))
        self._connections.append(connection)
        self._clients.append(client)
        siblings.append(connection)
        self._spawn(self._loop.connect_accepted_socket(lambda: connection, accepted))

    def _nested_route(self, target: Target, pid: int) -> tuple[Route, list[Http2Connection]]:
        if target.attach is not None or target.binary is None:
            return self._routes[target.address], []
        if (target.address, pid) not in self._nested:
            for key, (route, connections) in list(self._nested.items()):
                if all(connection.lost for connection in connections):
                    del self._nested[key]
                    for instance in route.instances:
                        self._shared.pool.retire(instance)
            cwd, env = surroundings(pid, self._shared.pool.sockets.path)
            launch = Launch.of(target.address, str(self._order.cwd / target.binary), cwd, env)
            self._nested[target.address, pid] = LaunchingRoute(self._shared, launch), []
        return self._nested[target.address, pid]

    def _spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _receive(
        self, address: str | None, route: Route, client: EngineLink, stream: Http2Stream, headers: Headers
    ) -> None:
        task = self._spawn(self._answer(address, route, client, rpc.IncomingRpc(stream, headers)))
        stream.on_broken = task.cancel
        task.add_done_callback(lambda _: stream.close())

    async def _answer(self, address: str | None, route: Route, client: EngineLink, request: rpc.IncomingRpc) -> None:
        """`address` is None for a nested engine, whose calls are neither recorded nor trapped."""
        method = methods.method_at(request.path)
        call = None
        try:
            if method in methods.KNOWN:
                await request.read()
            if method:
                call = ProviderCall(address or "", method, *methods.subject(method, request.message))
            if request.path == methods.SHUTDOWN_PATH:
                # The process may be serving other connections, or be the user's.
                request.answer(rpc.RpcReply())
            elif call and address:
                self.calls.append(call)
                await self._answer_with_traps(route, client, request, call)
            else:
                await route.answer(client, request, call)
        except StreamBroken:
            request.answer(rpc.RpcReply(status=rpc.UNAVAILABLE, detail="error reading from server: EOF"))
        except Exception as error:
            request.answer(rpc.RpcReply(status=rpc.INTERNAL, detail=f"the provider relay failed: {error!r}"))
        finally:
            if call:
                call.finish()

    async def _answer_with_traps(
        self, route: Route, client: EngineLink, request: rpc.IncomingRpc, call: ProviderCall
    ) -> None:
        labels = {f"provider:{call.provider}", f"call:{call.method}"}
        labels |= {f"call:{call.action}"} if call.action else set()
        labels |= {f"type:{call.resource_type}"} if call.resource_type else set()
        trap = self._order.traps.spring(labels)
        with contextlib.ExitStack() as afterwards:
            if call.method == methods.STOP:
                # Only after the provider has had its Stop, which would cancel a call released before it.
                afterwards.callback(self._after_stop, client, call)
                self._loop.call_later(_STOPPING_SECONDS, self._stop_holding)
            if trap and trap.effect == "fail":
                reply = methods.failure(call.method, trap.message)
                request.answer(rpc.RpcReply(reply) if reply else rpc.RpcReply(b"", rpc.UNKNOWN, trap.message))
                return
            if trap and trap.effect == "crash":
                await route.instance_for(client, call.method, request.message).crash(call)
                raise StreamBroken
            if trap:
                await self._hold(trap, client)
            if client.stopped.is_set():
                self._spawn(self._stop_again(client, call))
            await route.answer(client, request, call)

    async def _hold(self, trap: Trap, client: EngineLink) -> None:
        waits: list[asyncio.Future[Any]] = [
            asyncio.wrap_future(trap.released),
            asyncio.create_task(client.stopped.wait()),
        ]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
            self._order.traps.release(trap)

    def _after_stop(self, client: EngineLink, stop: ProviderCall) -> None:
        client.stopped.set()
        for call in client.instance.in_flight if client.instance else ():
            if call.started > stop.started - _STOPPING_SECONDS:
                self._spawn(self._stop_again(client, call))

    def _stop_holding(self) -> None:
        for client in self._clients:
            client.stopped.set()

    async def _stop_again(self, client: EngineLink, call: ProviderCall) -> None:
        """A provider cancels only the calls that it has begun, and a Stop can overtake one that is on its way."""
        await asyncio.sleep(_MISSED_SECONDS)
        if (instance := client.instance) and call in instance.in_flight:
            with swallowed(StreamBroken):
                async with instance.serving(None) as provider:
                    await rpc.drain(provider, methods.path_of(methods.STOP, instance.protocol))
