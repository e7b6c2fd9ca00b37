"""The list of calls that a test can look at."""

from pytest_tfharness.relay.exchange import ProviderCall
from pytest_tfharness.relay.interceptors import Proceed
from pytest_tfharness.relay.records import Call
from pytest_tfharness.relay.wire.replies import RpcReply


class CallRecorder:
    def __init__(self) -> None:
        self._calls: list[ProviderCall | Call] = []

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        position = len(self._calls)
        self._calls.append(call)
        try:
            return await proceed(call)
        finally:
            call.finish()
            # The request can be large, and can hold secrets.
            self._calls[position] = call.record()

    def calls(self) -> list[Call]:
        """Safe from any thread."""
        return [call if isinstance(call, Call) else call.record() for call in self._calls.copy()]
