"""Keeps a provider that an offline workspace has not named from being configured."""

from collections.abc import Mapping

from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.wire.replies import RpcReply


class ConfigurationRefuser:
    """`refusals` has the error for each such provider, by its address."""

    def __init__(self, refusals: Mapping[str, str]) -> None:
        self._refusals = refusals

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.method == methods.CONFIGURE and (refusal := self._refusals.get(call.link.provider)):
            summary, _, detail = refusal.partition("\n  ")
            return messages.failure(call.method, summary, detail.replace("\n  ", "\n"))
        return await proceed(call)
