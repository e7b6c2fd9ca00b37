"""What the supervisor answers with."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pytest_tfharness.journal.output import Excerpt
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.doubts import Doubt
from pytest_tfharness.model.notes import Note

Fate = Literal["destroyed", "kept", "failed", "refused"]


@dataclass(frozen=True)
class Outcome:
    """One finished process. Its output is in `commands/NUMBER.out` and `.err`."""

    number: str
    args: list[str]
    exit_code: int
    started: float
    duration: float
    interrupted: bool = False
    killed: bool = False
    overdue: str | None = None
    unrecorded: list[str] = field(default_factory=list)
    crash: dict[str, Any] | None = None
    # Why each provider that bypassed the relay did.
    native: dict[str, str] = field(default_factory=dict)
    # For a plan that was to be read: the `show` that read it.
    shown: Outcome | None = None
    # For one that failed in an offline workspace: what it was denied, and the cure.
    cut_off: str = ""
    # For one that failed: what a feature knows of the cause.
    advice: list[str] = field(default_factory=list)
    # The actions in its plan that may not be the real ones.
    doubts: list[Doubt] = field(default_factory=list, repr=False)
    # Errors that the engine did not print: why we refused to start it, or what a program around it said.
    errors: list[Diagnostic] = field(default_factory=list)
    # Stdout and stderr, for a teardown, whose files are gone by the time this is read.
    output: tuple[Excerpt, bytes] | None = None
    # For the end of the run. Each is shown once.
    notes: list[Note] = field(default_factory=list)
    # For the last of a test's command: the secrets that only the supervisor has seen.
    secrets: list[str] = field(default_factory=list, repr=False)
    # For a detailed command, and never stored: the events that its output leaves out, and features' own records.
    withheld: list[dict[str, Any]] = field(default_factory=list, repr=False)
    details: list[object] = field(default_factory=list, repr=False)

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.interrupted and not self.killed

    @property
    def orderly(self) -> bool:
        """Whether the engine had the chance to save its state and release its lock. A panic exits with 2 or 11."""
        return not self.killed and (self.exit_code in (0, 1) or (self.exit_code == 2 and self.args[0] == "plan"))


@dataclass(frozen=True)
class StoredState:
    """A state in clear, or None where there is rightly none yet. `where` names it in an error."""

    version: int
    content: bytes | None
    where: str


@dataclass
class TeardownReport:
    """`id` and `name` are empty for a failure that is no one workspace's."""

    id: str
    name: str
    fate: Fate = "destroyed"
    # Why it was not destroyed. If it was, what went wrong all the same.
    message: str = ""
    addresses: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    # The state as it was left, unless it was destroyed.
    state: StoredState | None = None


@dataclass(frozen=True)
class Activity:
    """A running command, and the addresses that it is busy with."""

    stack: str
    command: str
    started: float
    busy: list[str]
    teardown: bool


@dataclass(frozen=True)
class Routing:
    """How the last plan or apply reached a provider. `attached` is None before one."""

    attached: bool | None
    why_native: str | None


@dataclass(frozen=True)
class ServerStatus:
    settings: Mapping[str, Any]
    requests: list[StateRequest]
    snapshots: list[Path]
    lock: dict[str, Any] | None


@dataclass(frozen=True)
class StateRequest:
    """One request to a state server. `status` and `ended` are None while it is held."""

    method: str
    status: int | None
    started: float
    ended: float | None
    lock: dict[str, Any] | None
