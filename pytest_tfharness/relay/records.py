"""What the relay is asked to serve, and what it saw."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_tfharness.engine.confinement import Confinement
    from pytest_tfharness.journal.findings import Finding
    from pytest_tfharness.journal.receipts import Receipt
    from pytest_tfharness.journal.settings_history import SettingsHistory


@dataclass(frozen=True)
class Target:
    """A provider for one command: a `binary` to launch, or a TF_REATTACH_PROVIDERS entry to attach to."""

    address: str
    binary: str | None = None
    attach: Mapping[str, Any] | None = None
    configured_once: bool = False
    # True if only the command's own engine may use it, and not another engine that the stack runs.
    exclusive: bool = False
    # The error to answer its configuration with, if it may not be configured.
    refusal: str = ""
    # A provider that is cut off from the network has a confinement, and an environment in place of the command's.
    confinement: Confinement | None = None
    env: Mapping[str, str] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class ServiceOptions:
    """How one command's engine runs, as far as its providers are concerned."""

    cwd: Path
    env: Mapping[str, str] = field(repr=False)
    # Every type name in its configuration, state and plan. With None, the engine gets the whole schema.
    words: frozenset[str] | None = None
    # True for `show`: no process is launched unless a call turns out to need one.
    schema_only: bool = False
    # True if the next command's spare processes are to be launched while this one runs, and not when it ends.
    prepare_next: bool = False
    # If the engine dies, the changes in flight get the provider's Stop and this many seconds to reply.
    grace: float = 0.0


@dataclass(frozen=True)
class Call:
    """One request from the engine to a provider. `method` is spelt as in plugin protocol 6."""

    provider: str
    method: str
    action: str | None
    resource_type: str | None
    started: float
    duration: float
    cached: bool

    @property
    def ended(self) -> float:
        return self.started + self.duration


@dataclass(frozen=True)
class Death:
    """A provider process that ended unasked. If `injected`, the call that sprang the fault comes first."""

    provider: str
    stderr: str
    in_flight: tuple[Call, ...]
    injected: bool


@dataclass(frozen=True)
class Unreached:
    """An object that its provider is not shown to reach. `is_inherited` says that an earlier run made it."""

    what: str
    finding: Finding
    is_inherited: bool = False


class Configurations:
    """The ConfigureProvider requests that the relay has seen. They can hold secrets, so they stay in memory."""

    def __init__(self, salt: str, history: SettingsHistory | None = None) -> None:
        self.salt = salt
        # None if the user has said that changed settings lead to the same place.
        self.history = history
        self._requests: dict[tuple[str, str], bytes] = {}

    def keep(self, provider: str, digest: str, request: bytes) -> None:
        self._requests[provider, digest] = request

    def knows(self, receipt: Receipt) -> bool:
        return self.request_for(receipt) is not None

    def request_for(self, receipt: Receipt) -> bytes | None:
        return self._requests.get((receipt.provider, receipt.configuration))
