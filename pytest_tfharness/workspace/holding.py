"""The test process's record of one state: its journal entry, its commands, and reading it."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import file_identity
from pytest_tfharness.engine.statefile import local_state_path, read_whole, selected_workspace
from pytest_tfharness.model.errors import StateUnreadable, UsageError
from pytest_tfharness.model.outputs import Applied
from pytest_tfharness.model.state import State, parse_state
from pytest_tfharness.operation import Operation
from pytest_tfharness.supervisor.backends import is_encrypted, last_good_copy
from pytest_tfharness.supervisor.client import Client
from pytest_tfharness.supervisor.journal import Entry
from pytest_tfharness.supervisor.session import Session


@dataclass(eq=False)
class Holding:
    """A workspace and its twins share one."""

    session: Session
    client: Client
    entry: Entry
    applied: Applied = field(default_factory=Applied)
    ever_applied: bool = False
    # The same for stacks that are applied together, as a graph.
    batch: float | None = None
    # How teardown went, once it has happened: "destroyed", "kept" or "failed".
    fate: str | None = None
    # Those whose end has not been taken in yet, and whether each can change the state.
    operations: dict[Operation, bool] = field(default_factory=dict)
    numbers: itertools.count[int] = field(default_factory=lambda: itertools.count(1))
    _cached: tuple[object, bytes, State] | None = None

    @property
    def folder(self) -> Path:
        return Path(self.entry.folder)

    def require_open(self) -> None:
        if self.fate:
            raise UsageError(
                f'stack "{self.entry.name}" has been torn down.'
                "\n  A workspace lives as long as the test, fixture or with block that made it."
            )

    def catch_up(self) -> None:
        """Take in the background commands that have ended, although the test has not waited for them."""
        for operation in list(self.operations):
            if not operation.running and operation in self.operations:
                with swallowed(Exception):
                    operation.wait()
                self.operations.pop(operation, None)

    @property
    def changing(self) -> bool:
        return any(changes and operation.running for operation, changes in list(self.operations.items()))

    def locks(self) -> list[Mapping[str, str]]:
        history = self.client.ask("server", server=self.entry.server)["history"] if self.entry.server else []
        return [request["lock"] for request in history if request["lock"]]

    def state(self, env: Mapping[str, str], pull: Callable[[], bytes]) -> State:
        if self.fate == "destroyed":
            return State({})
        if self.entry.backend == "remote":
            return self._pulled(pull())
        if self.entry.server:
            latest = self.client.ask("server", server=self.entry.server)["latest"]
            if not latest:
                return State({})
            return self._file(self.client.run.server_folder(self.entry.server) / latest, pull)
        root = self.folder / self.entry.root
        workspace = selected_workspace(root, env)
        path, was_changing = local_state_path(root, workspace), self.changing
        # Only the default workspace's state is seeded, and then only if it is not encrypted.
        seeded = workspace == "default" and self.entry.ledgers.get("default") and self.entry.ledgers["default"].lineage
        try:
            return self._file(path, pull)
        except StateUnreadable:
            if read_whole(path, patience=0.05):
                with swallowed(StateUnreadable):
                    return self._file(path, pull)
            if not (was_changing or self.changing):
                if seeded or (path.exists() and self.ever_applied):
                    raise
                return State({})
        # The engine is rewriting the file in place.
        copy, seen = last_good_copy(self.folder, workspace), self._cached
        state = self._file(copy, pull) if copy.exists() else State({})
        # The serial stays the same throughout one apply, and what we last read may be newer than the copy.
        if seen and seen[2].lineage == state.lineage and seen[2].serial >= state.serial:
            self._cached = seen
            return seen[2]
        return state

    def _pulled(self, content: bytes) -> State:
        # With no state at all, `state pull` succeeds and prints nothing.
        if not content.strip() and not self.ever_applied:
            return State({})
        return parse_state(content, f'the state of stack "{self.entry.name}"')

    def _file(self, path: Path, pull: Callable[[], bytes]) -> State:
        where = f'the state of stack "{self.entry.name}" ({path})'
        try:
            identity, cached = file_identity(path), self._cached
            if cached and cached[0] == identity:
                return cached[2]
            # File times are coarse, so a fresh file may change again under the same identity.
            settled = time.time() - path.stat().st_mtime > 0.05
            content = path.read_bytes()
        except OSError as error:
            raise StateUnreadable(f"{where} cannot be read: {error.strerror}.") from None
        if is_encrypted(content):
            return self._pulled(pull())
        state = cached[2] if cached and cached[1] == content else parse_state(content, where)
        self._cached = (identity if settled else None, content, state)
        return state
