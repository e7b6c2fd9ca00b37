"""Looks for each object that a plan would create, for an apply whose provider will then run natively."""

from __future__ import annotations

from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.interceptors.overwrite_guard import OverwriteGuard
from pytest_tfharness.relay.wire.rpc import RpcReply
from pytest_tfharness.resource_types import facts_of
from pytest_tfharness.resource_types.attributes import Attributes, fields_of, text_at
from pytest_tfharness.resource_types.refusals import Refusal


class PlanLooks:
    """It fails no call, since only the whole plan shows whether an object's parent is to be created too."""

    def __init__(self, guard: OverwriteGuard) -> None:
        self._guard = guard
        self._refusals: dict[tuple[str, ...], list[Refusal]] = {}

    def refusals(self, provider: str, kind: str, planned: Attributes) -> list[Refusal] | None:
        """None if no such object was looked for. A call has no address, so this has those of each alias."""
        return self._refusals.get(_key(provider, kind, planned))

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        reply = await proceed(call)
        row = self._guard.row_of(call) if call.method == methods.PLAN else None
        if not row or row.file or messages.error_in(call.method, reply):
            return reply
        request = messages.read_request(call.method, call.request)
        if not messages.unwrap(request.state) and messages.unwrap(request.config):
            planned = self._guard.planned(call, row, messages.read_reply(call.method, reply).planned, request.config)
            checked = await self._guard.check(planned)
            found = self._refusals.setdefault(_key(call.link.provider, planned.kind, planned.attributes), [])
            found += [checked] if isinstance(checked, Refusal) else []
        return reply


def _key(provider: str, kind: str, planned: Attributes) -> tuple[str, ...]:
    facts = facts_of(provider)
    row = facts.overwrites[kind]
    paths = (*(path for form in row.ids for path in fields_of(form)), *row.parents, *facts.id_suffixes)
    return (provider, kind, *(text_at(planned, path) for path in paths))
