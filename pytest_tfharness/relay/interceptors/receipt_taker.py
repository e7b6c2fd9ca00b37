"""Writes down what providers report of their objects, before the engine hears it."""

from __future__ import annotations

import asyncio
import time
from dataclasses import replace

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.receipt_file import BeginRecord, ChangeRecord, ReceiptWriter, ReplanRecord, TypesRecord
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import EngineLink, ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.interceptors.standard import configuration_digest
from pytest_tfharness.relay.objects import WireObject, schema_versions
from pytest_tfharness.relay.wire.rpc import OK, RpcReply


class ReceiptTaker:
    """It must be the last interceptor, since it assumes that each call it sees reaches the provider."""

    def __init__(self, writer: ReceiptWriter) -> None:
        self._writer = writer
        self._versions: dict[str, dict[str, int]] = {}
        self._configurations: dict[EngineLink, str] = {}
        self._applied_since_read = False
        self._last_sync: asyncio.Task[None] | None = None
        self._next_sync: asyncio.Task[None] | None = None

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.action == "create":
            return await self._create(call, proceed)
        if call.method == methods.CONFIGURE:
            self._configurations[call.link] = configuration_digest(self._writer.salt, call.request)
        started = time.time()
        reply = await proceed(call)
        if reply.status != OK or call.foreign or call.abandons:
            return reply
        try:
            if call.method == methods.APPLY:
                await self._note_change(call, reply, started)
            elif call.method == methods.READ:
                self._note_read(call, reply, started)
            elif call.method == methods.UPGRADE:
                self._note_upgrade(call, reply, started)
            elif call.method == methods.SCHEMA:
                self._note_types(call.link.provider, reply)
        except OSError:
            return self._with_failure(call, reply)
        return reply

    async def close(self) -> None:
        if self._last_sync:
            await asyncio.gather(self._last_sync, return_exceptions=True)
        self._writer.close()

    async def _create(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.link.instance and call.link.instance.dead:
            # It will fail without reaching any provider.
            return await proceed(call)
        begin = None
        if not self._writer.failure:
            with swallowed(OSError):
                begin = self._writer.append(BeginRecord(call.resource_type or ""))
        if begin is None:
            return messages.failure(call.method, f"Not created, as it could not be recorded: {self._writer.failure}")
        started = time.time()
        reply = await proceed(call)
        # Any other status does not say whether there is an object, so the create stays unanswered.
        if reply.status == OK:
            record = self._record(call, "create", b"", WireObject.in_reply(call.method, reply), started)
            record.begin, record.tainted = begin, messages.error_in(call.method, reply) is not None
            try:
                await self._write_durably(record)
            except OSError:
                return self._with_failure(call, reply)
        return reply

    async def _note_change(self, call: ProviderCall, reply: RpcReply, started: float) -> None:
        after = WireObject.in_reply(call.method, reply)
        # Given an error and no object, the engine keeps the prior one.
        if after.value or (call.action == "delete" and not messages.error_in(call.method, reply)):
            prior = WireObject.in_request(call.method, call.request).value
            await self._write_durably(self._record(call, call.action or "", prior, after, started))

    def _note_read(self, call: ProviderCall, reply: RpcReply, started: float) -> None:
        self._note_planning()
        before = WireObject.in_request(call.method, call.request)
        after = WireObject.in_reply(call.method, reply)
        if after != before and not messages.error_in(call.method, reply):
            after = replace(after, identity=after.identity or before.identity)
            self._writer.append(self._record(call, "read", before.value, after, started))

    def _note_upgrade(self, call: ProviderCall, reply: RpcReply, started: float) -> None:
        """A newer schema can reshape an object, which then no longer looks like the one in the state."""
        request = messages.read_request(call.method, call.request)
        if request.version != self._version(call) and not messages.error_in(call.method, reply):
            stored = request.stored.json
            if stored and (value := messages.unwrap(messages.read_reply(call.method, reply).state)):
                self._writer.append(self._record(call, "read", stored, WireObject(value), started))

    def _note_planning(self) -> None:
        if self._applied_since_read:
            self._applied_since_read = False
            self._writer.append(ReplanRecord())

    def _note_types(self, provider: str, reply: RpcReply) -> None:
        if not self._versions.get(provider):
            self._versions[provider] = schema_versions(reply)
            # Failing this call would stop a destroy too. The writer keeps its failure for the first create.
            with swallowed(OSError):
                self._writer.append(TypesRecord(sorted(self._versions[provider])))

    def _version(self, call: ProviderCall) -> int:
        return self._versions.get(call.link.provider, {}).get(call.resource_type or "", 0)

    def _record(self, call: ProviderCall, action: str, prior: bytes, after: WireObject, started: float) -> ChangeRecord:
        return ChangeRecord(
            action=action,
            provider=call.link.provider,
            configuration=self._configurations.get(call.link, ""),
            type=call.resource_type or "",
            schema_version=self._version(call),
            started=started,
            ended=time.time(),
            prior=prior,
            value=after.value,
            private=after.private,
            identity=after.identity,
        )

    def _with_failure(self, call: ProviderCall, reply: RpcReply) -> RpcReply:
        """The object stays in the reply, so that the state has it even though no receipt does."""
        error = messages.failure(call.method, f"The provider's reply could not be recorded: {self._writer.failure}")
        # Joining two protobuf messages merges them.
        return RpcReply(reply.message + error.message)

    async def _write_durably(self, record: ChangeRecord) -> None:
        self._applied_since_read = True
        self._writer.append(record)
        # All the records that arrive during one fsync share the next.
        if self._next_sync is None:
            self._next_sync = self._last_sync = asyncio.create_task(self._sync_after(self._last_sync))
        await asyncio.shield(self._next_sync)

    async def _sync_after(self, running: asyncio.Task[None] | None) -> None:
        if running and not running.done():
            await asyncio.wait([running])
        self._next_sync = None
        await asyncio.to_thread(self._writer.sync)
