"""The relay's side of one engine command. Everything here runs on the relay's event loop."""

from __future__ import annotations

import asyncio
import socket
import subprocess
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pytest_tfharness.engine.process import start_placeholder
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.descriptors import OutOfDescriptors, is_shortage
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall, Route
from pytest_tfharness.relay.interceptors import Interceptor, Interceptors, Proceed, chain
from pytest_tfharness.relay.interceptors.receipt_taker import ReceiptTaker
from pytest_tfharness.relay.interceptors.standard import (
    CallRecorder,
    ChangeDrainer,
    ConfigurationRefuser,
    StopRepeater,
)
from pytest_tfharness.relay.listener import EnginePids, ProviderSocket, surroundings
from pytest_tfharness.relay.processes.instances import LaunchedInstance
from pytest_tfharness.relay.processes.pool import ProcessPool
from pytest_tfharness.relay.records import Death, ServiceOptions, Target
from pytest_tfharness.relay.routing import AttachedRoute, LaunchingRoute, RouteMaker
from pytest_tfharness.relay.tasks import TaskSet
from pytest_tfharness.relay.wire import rpc
from pytest_tfharness.relay.wire.headers import Headers
from pytest_tfharness.relay.wire.http2 import Http2Connection, Http2Stream, StreamBroken
from pytest_tfharness.relay.wire.rpc import FORWARDED, INTERNAL, UNAVAILABLE, RpcReply
from pytest_tfharness.relay.wire.sockets import peer_pid


class ServedCommand:
    def __init__(self, pool: ProcessPool, options: ServiceOptions, interceptors: Interceptors) -> None:
        self.reattach: dict[str, dict[str, Any]] = {}
        self.declined: dict[str, str] = {}
        self.recorder = CallRecorder()
        self.engines = EnginePids()
        self.drained: Future[None] = Future()
        # A running future cannot be cancelled by a waiter that gives up.
        self.drained.set_running_or_notify_cancel()
        self._pool = pool
        self._options = options
        self._routes: dict[str, Route] = {}
        # For engines that the command's own has started, by provider and pid.
        self._nested: dict[tuple[str, int], Route] = {}
        self._refusals: dict[str, str] = {}
        self._sockets: list[ProviderSocket] = []
        self._out_of_descriptors = False
        self._links: dict[EngineLink, Http2Connection] = {}
        self._tasks = TaskSet()
        self._placeholder: subprocess.Popen[bytes] | None = None
        self._drainer = ChangeDrainer(options.grace)
        self._receipts = ReceiptTaker(interceptors.receipts) if interceptors.receipts else None
        outer: list[Interceptor] = [ConfigurationRefuser(self._refusals), self.recorder, *interceptors.outer]
        inner = [*interceptors.inner, self._receipts] if self._receipts else interceptors.inner
        self._chain = chain([*outer, StopRepeater(self._links, self._tasks), self._drainer, *inner], _send)

    async def open(self, targets: Sequence[Target], routes: Mapping[str, RouteMaker]) -> None:
        await asyncio.gather(*(self._open(target, routes.get(target.address, LaunchingRoute)) for target in targets))

    async def close(self, prepare_next: bool, background: TaskSet) -> list[Death]:
        """Changes that are in flight get their grace period in `background`."""
        while self._sockets:
            self._sockets.pop().close()
        while self._links:
            self._links.popitem()[1].close()
        await self._tasks.cancel()
        if self._placeholder:
            with self._placeholder:
                self._placeholder.kill()
        deaths = []
        for route in self._routes.values():
            deaths += [
                await each.death()
                for each in route.instances
                if each.used and each.dead and not each.out_of_descriptors
            ]
        if self._drainer.draining and self._options.grace > 0:
            background.spawn(self._finish(prepare_next))
        else:
            await self._finish(prepare_next)
        return deaths

    async def _finish(self, prepare_next: bool) -> None:
        try:
            await self._drainer.draining.finish()
            if self._receipts:
                await self._receipts.close()
            for route in self._nested.values():
                await self._end(route, keep=False)
            for route in self._routes.values():
                await self._end(route, keep=prepare_next or route.borrows)
                if prepare_next and isinstance(route, LaunchingRoute):
                    self._pool.prepare(route.launch)
            self._routes, self._nested = {}, {}
        finally:
            self.drained.set_result(None)

    async def _end(self, route: Route, *, keep: bool) -> None:
        while route.instances:
            instance = route.instances.pop()
            if keep and isinstance(instance, LaunchedInstance) and not instance.used and not instance.dead:
                self._pool.keep(instance)
            elif instance.abandoned:
                # It may still be creating something that no engine will record.
                await instance.kill()
            else:
                self._pool.retire(instance)

    async def _open(self, target: Target, make_route: RouteMaker) -> None:
        self._refusals[target.address] = target.refusal
        try:
            if target.attach is None:
                self._routes[target.address] = make_route(target, self._pool, self._options)
            else:
                self._routes[target.address] = AttachedRoute(target.address, target.attach)
            protocol = await self._routes[target.address].open()
            self.reattach[target.address] = {
                "Protocol": "grpc",
                "ProtocolVersion": protocol,
                "Pid": self._placeholder_pid(),
                "Test": True,
                "Addr": {"Network": "unix", "String": str(self._listen(target))},
            }
        except OSError as error:
            self.declined[target.address] = str(OutOfDescriptors() if is_shortage(error) else error)
            if route := self._routes.pop(target.address, None):
                await self._end(route, keep=False)

    def _placeholder_pid(self) -> int:
        self._placeholder = self._placeholder or start_placeholder()
        return self._placeholder.pid

    def _listen(self, target: Target) -> Path:
        listener = ProviderSocket(self._pool.sockets.new_path(), partial(self._accept, target), self._make_room)
        self._sockets.append(listener)
        return listener.path

    def _make_room(self) -> None:
        """Close an idle connection, so that new ones can be accepted and told that descriptors have run out."""
        self._out_of_descriptors = True
        if idle := [link for link, connection in self._links.items() if connection.idle and not connection.lost]:
            self._links.pop(min(idle, key=lambda link: link.configure is not None)).close()

    def _accept(self, target: Target, accepted: socket.socket) -> None:
        route = self._routes[target.address]
        if self._out_of_descriptors:
            self._connect(accepted, EngineLink(target.address, route), _report_shortage)
            return
        pid = peer_pid(accepted)
        ours = self.engines.is_engine(pid)
        if target.exclusive and not ours:
            # A mock would leave made-up objects in that engine's own state, and a real provider has the network.
            self._connect(accepted, EngineLink(target.address, route), _refuse_nested)
            return
        if not ours and not target.attach:
            try:
                route = self._nested_route(target, pid)
            except OSError:
                accepted.close()
                return
        # A nested engine's calls are not the command's, so they meet no interceptor.
        self._connect(accepted, EngineLink(target.address, route), self._intercepted if ours else _send)

    def _connect(self, accepted: socket.socket, link: EngineLink, proceed: Proceed) -> None:
        connection = self._links[link] = Http2Connection(partial(self._receive, link, proceed))
        self._tasks.spawn(asyncio.get_running_loop().connect_accepted_socket(lambda: connection, accepted))

    def _nested_route(self, target: Target, pid: int) -> Route:
        if (target.address, pid) not in self._nested:
            in_use = {link.route for link, connection in self._links.items() if not connection.lost}
            for key in [key for key, route in self._nested.items() if route not in in_use]:
                for instance in self._nested.pop(key).instances:
                    self._pool.retire(instance)
            cwd, env = surroundings(pid, self._pool.sockets.path)
            binary = str(self._options.cwd / (target.binary or ""))
            theirs = replace(target, binary=binary, env=env, configured_once=False)
            self._nested[target.address, pid] = LaunchingRoute(theirs, self._pool, ServiceOptions(cwd, env))
        return self._nested[target.address, pid]

    async def _intercepted(self, call: ProviderCall) -> RpcReply:
        return await (self._chain(call) if call.method else _send(call))

    def _receive(self, link: EngineLink, proceed: Proceed, stream: Http2Stream, headers: Headers) -> None:
        task = self._tasks.spawn(_answer(link, proceed, rpc.IncomingRpc(stream, headers)))
        stream.on_broken = task.cancel
        task.add_done_callback(lambda _: stream.close())


async def _answer(link: EngineLink, proceed: Proceed, incoming: rpc.IncomingRpc) -> None:
    method = methods.method_at(incoming.path)
    try:
        if method in methods.KNOWN:
            await incoming.read()
        call = ProviderCall(link, method, incoming)
        if incoming.path == methods.SHUTDOWN_PATH:
            # The process may be serving other connections, or be the user's.
            reply = RpcReply()
        else:
            reply = await proceed(call)
    except OutOfDescriptors as shortage:
        reply = messages.failure(method, str(shortage))
    except StreamBroken:
        reply = RpcReply(status=UNAVAILABLE, detail="error reading from server: EOF")
    except Exception as error:
        reply = RpcReply(status=INTERNAL, detail=f"the provider relay failed: {error!r}")
    if reply is not FORWARDED:
        incoming.answer(reply)


async def _report_shortage(call: ProviderCall) -> RpcReply:
    if call.method == methods.STOP:
        return RpcReply()
    raise OutOfDescriptors


async def _refuse_nested(call: ProviderCall) -> RpcReply:
    why = "it is mocked, or the workspace's programs are cut off from it"
    return messages.failure(call.method, f"An engine that the stack runs cannot use {call.link.provider}: {why}.")


async def _send(call: ProviderCall) -> RpcReply:
    return await call.link.route.answer(call)
