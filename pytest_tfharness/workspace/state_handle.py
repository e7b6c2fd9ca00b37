"""The test process's handle on one state. The supervisor has the state itself, and its journal entry."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_tfharness.client.connection import Client
from pytest_tfharness.client.operation import SentCommand
from pytest_tfharness.client.session import Session
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.choices import Choice
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.outputs import Applied
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.model.selection import Names
from pytest_tfharness.model.state import State, output_values, parse_state
from pytest_tfharness.protocol.replies import Fate, StoredState, TeardownReport
from pytest_tfharness.protocol.requests import Context, ReadState
from pytest_tfharness.workspace.probes import Probes
from pytest_tfharness.workspace.remote_states import RemoteStates
from pytest_tfharness.workspace.working_copy import WorkingCopy


@dataclass(eq=False)
class StateHandle:
    """A workspace and its twins share one."""

    session: Session
    client: Client
    name: str
    folder: Path
    secrets: Secrets
    probes: Probes
    remote_states: RemoteStates
    # The copy that holds the state file, if the state is local.
    home: WorkingCopy | None
    # The id of the state server that holds the state, if one does.
    server: str | None = None
    # A shared stack that another process applied.
    borrowed: bool = False
    # True if the state is a copy of another workspace's.
    scratch: bool = False
    # Whether it outlives the run, and so may hold what an earlier run made.
    lasting: bool = False
    # The program that runs around the engine, if one does.
    wrapper: str | None = None
    # What is to be mocked and what real.
    choices: Sequence[Choice] = ()
    # How far the last apply got in each named workspace, and those in which one has ever changed anything.
    applied: defaultdict[str, Applied] = field(default_factory=lambda: defaultdict(Applied))
    ever_applied: set[str] = field(default_factory=set)
    # The same for stacks that are applied together, as a graph.
    batch: float | None = None
    # How teardown went, once it has happened.
    fate: Fate | None = None
    # The commands whose end has not been taken in yet, and whether each can change the state.
    commands: dict[SentCommand, bool] = field(default_factory=dict)
    # Each address that a command has reported on, and what is known of the names that the stack could have.
    met: set[str] = field(default_factory=set)
    names: Names = field(default_factory=Names)
    # What a feature knows of this state, by the class that holds it.
    features: dict[type, Any] = field(default_factory=dict)
    numbers: itertools.count[int] = field(default_factory=lambda: itertools.count(1))
    _stored: StoredState = field(default=StoredState(0, None, ""), repr=False)
    _parsed: tuple[int, State] = (0, State({}))

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def changing(self) -> bool:
        return any(changes and command.running for command, changes in list(self.commands.items()))

    @property
    def last_outputs(self) -> list[object]:
        """Their values, in the state that was last read."""
        return output_values(self._parsed[1])

    def require_open(self) -> None:
        if self.fate:
            raise UsageError(
                f'stack "{self.name}" has been torn down.'
                "\n  A workspace lives as long as the test, fixture or with block that made it."
            )

    def catch_up(self) -> None:
        """Take in the background commands that have ended, although the test has not waited for them."""
        for command in list(self.commands):
            if not command.running and command in self.commands:
                with swallowed(HarnessError):
                    command.finish()
                self.commands.pop(command, None)

    def read(self, context: Context) -> State:
        """With no supervisor to ask, as after teardown or in a forked process, it is the last that was seen."""
        stored, (version, state) = self._stored, self._parsed
        if not self.fate and not self.client.gone:
            pending = self.client.send(ReadState(self.id, context, stored.version))
            self.session.wait(pending.answer, pending.stop)
            self._stored = stored = pending.result(self.secrets) or stored
        if stored.content is None:
            return State({}, names=self.names)
        if version != stored.version:
            state = parse_state(stored.content, stored.where, self.secrets, self.names)
            self._parsed = (stored.version, state)
        return state

    def close(self, report: TeardownReport) -> None:
        self.fate = report.fate
        if report.fate == "destroyed":
            self.applied.clear()
            self._stored, self._parsed = StoredState(0, None, ""), (0, State({}))
        elif report.state:
            self._stored = report.state
