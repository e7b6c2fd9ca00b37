"""What pytest and the supervisor say to each other, one JSON object a line."""

from __future__ import annotations

import json
import socket
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Command:
    """Paths are from the workspace's folder. `number` names the files that take the output."""

    number: str
    args: list[str]
    root: str
    env: dict[str, str]
    # The names in `env` that the test set itself.
    chosen: list[str] = field(default_factory=list)
    var_files: list[str] = field(default_factory=list)
    timeout: float | None = None
    imports: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    batch: float | None = None
    # Run nothing but the real `init`.
    init_only: bool = False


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
    # Stdout and stderr, for a teardown, whose files are gone by the time this is read.
    output: list[str] | None = None

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.interrupted and not self.killed


@dataclass
class Teardown:
    """How one workspace's teardown went. `fate` is "destroyed", "kept" or "failed"."""

    id: str
    name: str
    fate: str = "destroyed"
    message: str = ""
    addresses: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)

    @classmethod
    def load(cls, fields: Mapping[str, Any]) -> Teardown:
        return cls(**{**fields, "outcomes": [Outcome(**outcome) for outcome in fields["outcomes"]]})


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._sending = threading.Lock()

    def send(self, message: Mapping[str, Any]) -> None:
        """Dataclasses go as their fields."""
        line = json.dumps(message, default=vars).encode() + b"\n"
        with self._sending:
            self.connection.sendall(line)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Ends when the other side has gone, even in the middle of a line."""
        pieces: list[bytes] = []
        try:
            while chunk := self.connection.recv(1 << 16):
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    yield json.loads(b"".join([*pieces, end]))
                    pieces = []
                pieces.append(rest)
        except (OSError, ValueError):
            return
