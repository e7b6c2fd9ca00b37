"""Why the real provider behind a mock gave no answer."""

from __future__ import annotations

from pytest_tfharness.relay.wire.rpc import RpcReply


class CannotAnswer(Exception):
    """The provider needs the cloud for that call. The text says how that showed."""


class CallsOut(CannotAnswer):
    """It tried to open a connection. `said` has all of its errors."""

    def __init__(self, said: str) -> None:
        super().__init__("the provider calls the cloud for it")
        self.said = said


class WantsSettings(CannotAnswer):
    """A provider that was never configured gave that `reply`, with an error that names no attribute."""

    def __init__(self, summary: str, reply: RpcReply) -> None:
        super().__init__(f"the provider fails without its settings ({summary})")
        self.reply = reply
