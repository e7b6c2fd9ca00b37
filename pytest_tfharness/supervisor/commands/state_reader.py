"""The one place where a workspace's state is read, for the supervisor and for the test."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.engine.initialiser import InitFailed
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model.engine import garbled
from pytest_tfharness.model.errors import StateUnreadable
from pytest_tfharness.model.state import State, parse_state, providers_in
from pytest_tfharness.model.values import json_document
from pytest_tfharness.protocol.replies import StoredState
from pytest_tfharness.protocol.requests import Context
from pytest_tfharness.supervisor.commands.init import Init
from pytest_tfharness.supervisor.commands.launcher import Launcher
from pytest_tfharness.supervisor.hooks import SupervisorHooks
from pytest_tfharness.supervisor.job import Job, Stopped
from pytest_tfharness.supervisor.state.stores import FileStore, StateStore

_versions = itertools.count(1)


@dataclass
class StateReader:
    entry: Entry
    store: StateStore
    init: Init
    launcher: Launcher
    hooks: Sequence[SupervisorHooks] = ()
    # The context of each running command that may be writing the state, by its number.
    writers: dict[str, Context] = field(default_factory=dict)
    latest: StoredState | None = None
    _parsed: tuple[int, State] = (0, State({}))

    def stored(self, job: Job, context: Context) -> StoredState:
        """Unparsed. Its version changes whenever its content does."""
        workspace = context.named_workspace
        content = self.store.read(workspace, lambda: self._pull(job, context), busy=bool(self.writers))
        ledger, file = self.entry.ledger_of(workspace), self.store.file(workspace)
        # An empty file is no error until there has been a state.
        found = (
            content
            if content.strip() or (ledger and ledger.lineage and self.store.private and not self.writers)
            else None
        )
        latest = self.latest
        if not latest or latest.content != found:
            where = f'the state of stack "{self.entry.name}"' + (f" ({file})" if file else "")
            self.latest = latest = StoredState(next(_versions), found, where)
        return latest

    def state(self, job: Job, context: Context) -> State:
        """Also tells `init` and the relay which providers and types the state needs."""
        stored, (version, state) = self.stored(job, context), self._parsed
        ledger = self.entry.ledger_of(context.named_workspace)
        if not (stored.content or b"").strip() and not (ledger and ledger.objects and self.store.private):
            state = State({})
        elif version != stored.version:
            state = parse_state(stored.content or b"", stored.where)
            self._parsed = (stored.version, state)
            self.init.in_state = providers_in(state)
            self.launcher.relaying.type_names |= {resource.type for resource in state.values()}
        for hook in self.hooks:
            hook.state_read(state)
        return state

    def as_last_read(self) -> State:
        """Empty if it has not been read, or cannot be parsed."""
        with swallowed(StateUnreadable):
            if (latest := self.latest) and latest.content:
                version, state = self._parsed
                return state if version == latest.version else parse_state(latest.content, latest.where)
        return State({})

    def in_clear(self, job: Job, context: Context, path: Path) -> bytes:
        """The content of another state file, which only the engine can read if it is encrypted."""
        store = FileStore(self.entry, self.launcher.folder, path)
        init = Init(self.entry, store, self.launcher, self.init.isolation, self.init.substitutes, self.init.notes)
        other = StateReader(self.entry, store, init, self.launcher)
        return other.stored(job, context.in_workspace("default")).content or b""

    def _pull(self, job: Job, context: Context) -> bytes:
        context = replace(context, env=without_cli_args(context.env))
        problem = f'the state of stack "{self.entry.name}" cannot be pulled'
        with job.aside() as side:
            try:
                self.init.ensure(side, context)
                self.launcher.launch(side, CommandSpec.parse(["state", "pull", "-no-color"]), context)
            except InitFailed:
                pass
            except Stopped:
                raise StateUnreadable(f"{problem}: the command was stopped.") from None
        output = CommandOutput(self.launcher.folder, side.outcomes[-1].number)
        if not side.outcomes[-1].ok:
            raise StateUnreadable(
                f"{problem}:\n{output.text(output.stderr).strip() or side.overdue or 'it was stopped.'}"
            )
        # With no state at all, `state pull` succeeds and prints nothing.
        text = output.read(output.stdout).decode("utf-8", "replace")
        output.stdout.unlink()
        if (document := json_document(text, "lineage")) is None and "lineage" in text:
            raise StateUnreadable(f"{problem}: {garbled(self.launcher.engine)}")
        return (document or "").encode()
