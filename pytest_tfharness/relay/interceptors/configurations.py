"""Remembers how each provider was configured, so that what it made can be deleted without the engine."""

import hmac

from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.records import Configurations
from pytest_tfharness.relay.wire.rpc_reply import RpcReply


class ConfigurationKeeper:
    def __init__(self, configurations: Configurations) -> None:
        self._configurations = configurations

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.method == methods.CONFIGURE:
            digest = configuration_digest(self._configurations.salt, call.request)
            self._configurations.keep(call.link.provider, digest, call.request)
        return await proceed(call)


def configuration_digest(salt: str, request: bytes) -> str:
    """Stands on disk for the provider block in a ConfigureProvider request."""
    return hmac.new(salt.encode(), messages.configuration(request), "sha256").hexdigest()[:32]
