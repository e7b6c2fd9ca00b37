"""Remembers how each provider was configured, so that what it made can be deleted without the engine."""

from pytest_tfharness.relay import methods
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.records import Configurations
from pytest_tfharness.relay.wire.replies import RpcReply


class ConfigurationKeeper:
    def __init__(self, configurations: Configurations) -> None:
        self._configurations = configurations

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.method == methods.CONFIGURE:
            self._configurations.keep(call.link.provider, call.request)
        return await proceed(call)
