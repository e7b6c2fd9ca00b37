"""Which process, or which cache, answers each call that one engine makes to one provider.

An engine never closes a connection to a provider that it did not launch, so nothing says when it is done with a
process. A route guesses. If it was wrong, the connection's next call gets a new process, configured as the old one was.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall, Route
from pytest_tfharness.relay.processes.instances import AttachedInstance, LaunchedInstance, ProviderInstance
from pytest_tfharness.relay.processes.launch import Launch
from pytest_tfharness.relay.processes.pool import ProcessPool
from pytest_tfharness.relay.records import ServiceOptions, Target
from pytest_tfharness.relay.wire.rpc import UNIMPLEMENTED, RpcReply

_VALIDATIONS_KEPT = 256
_LARGEST_VALIDATION = 64 * 1024

# A feature gives one of these for each provider that it answers for.
RouteMaker = Callable[[Target, ProcessPool, ServiceOptions], Route]


class AttachedRoute(Route):
    """Sends every call to a provider that the user started."""

    def __init__(self, address: str, entry: Mapping[str, Any]) -> None:
        super().__init__()
        self._entry = entry
        self._instance = AttachedInstance(address)
        self.instances.append(self._instance)

    async def open(self) -> int:
        await self._instance.attach(self._entry)
        return await self._instance.wait_for_protocol()


class LaunchingRoute(Route):
    """Launches a process for each configuration of the provider, and caches its schemas and validations."""

    def __init__(self, target: Target, pool: ProcessPool, options: ServiceOptions) -> None:
        super().__init__()
        self.launch = Launch.for_target(target, options.cwd, options.env)
        self._configured_once = target.configured_once
        # Beside a process for each of several configurations, a spare would only raise the peak of memory.
        self._spare_due = options.prepare_next and target.configured_once
        self._pool = pool
        self._validations = pool.validations
        self._words = options.words
        self._schema_only = options.schema_only
        self._unconfigured: LaunchedInstance | None = None
        self._owners: dict[ProviderInstance, EngineLink] = {}
        self._inherited: set[ProviderInstance] = set()
        self._schema_replies: dict[str, RpcReply] = {}

    async def open(self) -> int:
        traits = self._pool.schemas.traits(self.launch)
        if traits and self._schema_only:
            return traits.protocol
        self.borrows = self._pool.has_spare(self.launch)
        instance = self.unconfigured()
        return traits.protocol if traits else await instance.wait_for_protocol()

    def unconfigured(self) -> LaunchedInstance:
        if self._unconfigured is None or (self._unconfigured.dead and self._unconfigured.used):
            self._unconfigured = self._add_instance()
        return self._unconfigured

    def instance_for(self, call: ProviderCall) -> ProviderInstance:
        link = call.link
        if link.instance in self.instances and (link.configure or link.instance.dead or call.method == methods.STOP):
            return link.instance
        if call.method == methods.CONFIGURE:
            link.configure = call
            link.instance = self._inherit(call) or self._claim()
            self._owners[link.instance] = link
        elif link.configure:
            link.instance = self._claim()
            link.instance.configure_again(link.configure.request)
            self._owners[link.instance] = link
        elif call.method == methods.VALIDATE and self._configured_once:
            link.instance = next((each for each in self._owners if not each.dead), None) or self.unconfigured()
        else:
            link.instance = self.unconfigured()
            # Only the first walk of an operation, such as a run of `test`, validates without configuring.
            if call.action == "validate" and call.resource_type:
                self._begin_operation(call)
        return link.instance

    async def answer(self, call: ProviderCall) -> RpcReply:
        if call.incoming.path in (methods.STDIO_PATH, methods.BROKER_PATH):
            # The engine does without both, and each process's stdio stream is drained already.
            return RpcReply(status=UNIMPLEMENTED)
        if call.method == methods.STOP and call.link.instance not in self.instances:
            return RpcReply()
        if call.method == methods.VALIDATE:
            return await self._validation(call)
        if call.method == methods.CONFIGURE:
            return await self._configure(call)
        # A request with arguments comes from a newer protocol, in which they may change the reply.
        if call.method in (methods.SCHEMA, methods.IDENTITIES) and not call.request:
            return await self._schema(call)
        if call.method == methods.APPLY and not call.link.applying:
            call.link.applying = True
            self._retire_planners(call.link)
        if call.action in ("open", "close"):
            call.link.open_ephemerals += 1 if call.action == "open" else -1
        reply = await super().answer(call)
        # Any sooner, and the spare would compete for the CPU with the process that the engine waits for.
        if self._spare_due and call.action == "validate":
            self._spare_due = False
            self._pool.prepare(self.launch, (call.incoming.path, call.request))
        return reply

    async def describe(self, instance: ProviderInstance, name: str) -> RpcReply:
        return self._pool.schemas.cut(self.launch, methods.SCHEMA, [name]) or await super().describe(instance, name)

    def _add_instance(self) -> LaunchedInstance:
        instance = self._pool.take(self.launch)
        self.instances.append(instance)
        return instance

    def _claim(self) -> LaunchedInstance:
        instance = self.unconfigured()
        if instance.in_flight:
            return self._add_instance()
        self._unconfigured = None
        return instance

    def _begin_operation(self, validation: ProviderCall) -> None:
        """An engine that has left one operation's processes for new ones will do so again, so a spare is launched."""
        if finished := self._idle_since_before(validation.link):
            for instance in finished:
                self._retire(instance)
            self._pool.prepare(self.launch, (validation.incoming.path, validation.request))

    def _idle_since_before(self, newer: EngineLink) -> list[ProviderInstance]:
        """The configured processes that an earlier walk may have left. One with an ephemeral resource is in use."""
        quiet = [each for each, owner in self._owners.items() if not (each.in_flight or owner.open_ephemerals)]
        return [each for each in quiet if not each.dead and each.last_active < newer.opened]

    def _inherit(self, call: ProviderCall) -> ProviderInstance | None:
        """The process that had the same provider block in the walk before, as an apply follows its plan."""
        wanted = messages.configuration(call.request)
        # One that has applied is either still at work, or has caches that could hide drift from the next plan.
        planners = [each for each in self._idle_since_before(call.link) if not self._owners[each].applying]
        alike = [each for each in planners if self._owners[each].provider_block == wanted]
        if not alike:
            return None
        instance = min(alike, key=lambda each: each.last_active)
        self._owners.pop(instance).instance = None
        self._inherited.add(instance)
        return instance

    def _retire_planners(self, applying: EngineLink) -> None:
        """Only a plan configures a provider with unknown values, and no apply can inherit such a process."""
        for instance in self._idle_since_before(applying):
            if self._owners[instance].has_unknown_settings:
                self._retire(instance)

    def _retire(self, instance: ProviderInstance) -> None:
        self._owners.pop(instance).instance = None
        self.instances.remove(instance)
        self._pool.retire(instance)

    async def _configure(self, call: ProviderCall) -> RpcReply:
        """Not every provider can be configured twice. Only the error of a process that is new is the user's."""
        while True:
            reply = await super().answer(call)
            instance = call.link.instance
            if instance not in self._inherited or not messages.error_in(call.method, reply):
                return reply
            self._retire(instance)

    async def _validation(self, call: ProviderCall) -> RpcReply:
        key = hashlib.sha256(self.launch.validation_key.encode() + call.request).digest()
        call.cached = key in self._validations
        reply = self._validations.pop(key, None) or await super().answer(call)
        if len(reply.message) <= _LARGEST_VALIDATION and messages.is_clean(call.method, reply):
            self._validations[key] = reply
            if len(self._validations) > _VALIDATIONS_KEPT:
                del self._validations[next(iter(self._validations))]
        return reply

    async def _schema(self, call: ProviderCall) -> RpcReply:
        schemas, method = self._pool.schemas, call.method
        if reply := self._schema_replies.get(method) or schemas.cut(self.launch, method, self._words):
            call.cached = True
            self._schema_replies[method] = reply
        else:
            reply = await super().answer(call)
            schemas.save(self.launch, method, reply)
            reply = schemas.cut(self.launch, method, self._words) or reply
        return reply
