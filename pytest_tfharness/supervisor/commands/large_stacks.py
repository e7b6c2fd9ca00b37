"""Keeps the cost of a large inert stack in step with its size.

Terraform rewrites a local state after each resource, and a remote one every 20 seconds. So for one command at a time,
such a stack's state file is put behind the `http` backend. Only a plan shows a stack's size, so a command starts as any
other, and starts again if its plan turns out to be large. Nothing has been changed by then.
"""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tfharness.config.overrides import set_backend
from pytest_tfharness.config.programs import programs_in
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.confinement import why_impossible
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.engine.home import private_folder, remove_tree
from pytest_tfharness.engine.statefile import local_state_path, lock_note
from pytest_tfharness.model.engine import is_tofu
from pytest_tfharness.model.state import State
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Context, RunCommand
from pytest_tfharness.relay import methods
from pytest_tfharness.relay.armed_faults import ArmedFaults
from pytest_tfharness.supervisor.commands.launcher import Launcher, ReadyCommand
from pytest_tfharness.supervisor.commands.relaying import Providers
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.state.stores import StateStore

if TYPE_CHECKING:
    from pytest_tfharness.relay.exchange import EngineLink, ProviderCall
    from pytest_tfharness.relay.interceptors import Interceptor, Proceed
    from pytest_tfharness.relay.wire.rpc import RpcReply
    from pytest_tfharness.supervisor.state.http_backend import HttpBackend

# The number of resources from which each command gains more than a second start costs. A plan writes no state, but the
# apply of a saved plan uses the backend that the plan had.
LARGE = {"apply": 120, "destroy": 120, "plan": 400}

Prepare = Callable[[Context, Sequence["Interceptor"]], ReadyCommand]


class LargeStack:
    """One workspace's part in this. For a small stack it only counts."""

    def __init__(self, launcher: Launcher, store: StateStore) -> None:
        self._launcher = launcher
        self._store = store
        # True for a shared stack. Once it is applied, other processes run their engines in its copy.
        self.is_lent = False
        self._server: HttpBackend | None = None
        self._commands: list[Job] = []
        # Held while the copy names the server as its backend. An `init` would then move the state, and empty the file.
        self._exclusive = threading.Lock()

    @contextlib.contextmanager
    def admitting(self, job: Job) -> Iterator[None]:
        """Surrounds every command of the workspace."""
        with job.holding(self._exclusive):
            self._commands.append(job)
        try:
            yield
        finally:
            self._commands.remove(job)
            if self._server and self._exclusive.acquire(blocking=False):
                try:
                    # The lock of a local state ends with the engine that took it, even a killed one.
                    if not self._commands and self._server.lock():
                        self._server.unlock()
                finally:
                    self._exclusive.release()

    def suits(self, command: RunCommand, providers: Providers) -> bool:
        """Whether a command of an inert stack works the same on either backend, and nobody follows its progress."""
        spec, context, launcher = command.spec, command.context, self._launcher
        if spec.name not in LARGE or spec.saved_plan or command.background or is_tofu(launcher.engine):
            return False
        return (
            context.root == launcher.folder / launcher.entry.root
            and not (self.is_lent and spec.name == "plan")
            and context.named_workspace == "default"
            and all(spec.value(flag) is None for flag in ("state", "state-out", "backup", "generate-config-out"))
            and not any(programs_in(providers.configuration))
            and not (launcher.relaying.isolation.confines_engine and why_impossible(with_ports=True))
        )

    def run(
        self,
        job: Job,
        command: RunCommand,
        providers: Providers,
        state: State,
        prepare: Prepare,
        finish: Callable[[ReadyCommand], Outcome],
    ) -> Outcome:
        """For a command that it `suits`."""
        context, large = command.context, LARGE[command.spec.name]
        counter = _PlanCounter(large, self._claim, job.discard_process)
        try:
            if len(state) >= large and self._claim():
                counter.claimed = True
            else:
                outcome = finish(ready := prepare(context, [counter]))
                if not counter.claimed or job.interrupted or job.killed:
                    return outcome
                self._forget(job, ready)
            with self._behind_server(job, context, providers) as served:
                return finish(prepare(served, []))
        finally:
            if counter.claimed:
                self._exclusive.release()

    def close(self) -> None:
        """Until now, the apply of a saved plan could need the server."""
        if server := self._server:
            self._server = None
            server.close()
            remove_tree(self._server_folder)

    @property
    def _server_folder(self) -> Path:
        return self._launcher.run.journal.server_folder(self._launcher.entry.id)

    def _claim(self) -> bool:
        """Keep other commands from starting, unless one already has."""
        if not self._exclusive.acquire(blocking=False):
            return False
        if len(self._commands) > 1:
            self._exclusive.release()
            return False
        return True

    def _forget(self, job: Job, first: ReadyCommand) -> None:
        job.outcomes.pop()
        self._launcher.relaying.forget(first.links)
        output = first.output
        for file in (output.stdout, output.stderr, output.receipts, lock_note(local_state_path(first.root, "default"))):
            file.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _behind_server(self, job: Job, context: Context, providers: Providers) -> Iterator[Context]:
        """The copy's own data folder stays as it is, so the next `aim` undoes all this even after a kill."""
        configuration, data = providers.configuration, self._launcher.folder / "served/.terraform"
        if not (server := self._server or self._start_server(job, context, data)):
            yield context
            return
        for name in ("modules", "providers"):
            (data / name).unlink(missing_ok=True)
            (data / name).symlink_to(configuration.data / name)
        try:
            set_backend(context.root, "http", server.settings)
            yield replace(context, env={**context.env, "TF_DATA_DIR": str(data)})
        finally:
            self._store.aim(configuration, "")

    def _start_server(self, job: Job, context: Context, data: Path) -> HttpBackend | None:
        """`init` runs in an empty folder, where there is no local state for it to move. None if it fails."""
        from pytest_tfharness.supervisor.state.http_backend import HttpBackend
        from pytest_tfharness.supervisor.state.served_file import ServedFile

        remove_tree(data.parent)
        snapshots = ServedFile(self._server_folder, local_state_path(context.root, "default"))
        # `init` would install the providers that a state names, from the registry and into the user's plugin cache.
        snapshots.hidden = True
        self._server, initialised = HttpBackend(snapshots, ArmedFaults()), False
        try:
            set_backend(private_folder(data.parent), "http", self._server.settings)
            empty = Context(data.parent, {**without_cli_args(context.env), "TF_DATA_DIR": str(data)})
            initialised = self._launcher.launch(job, CommandSpec.parse(["init", "-input=false"]), empty).ok
            job.outcomes.pop()
        finally:
            snapshots.hidden = False
            if not initialised:
                self.close()
        return self._server


class _PlanCounter:
    """Ends an engine whose plan has reached `large` resources, if `claim` agrees.

    Each walk of the engine has its own connections, and none plans more than the first. So the plan cannot have ended.
    """

    def __init__(self, large: int, claim: Callable[[], bool], end_engine: Callable[[], None]) -> None:
        self.claimed = False
        self._large = large
        self._claim = claim
        self._end_engine = end_engine
        self._plans: Counter[EngineLink] = Counter()
        self._too_late = False

    async def intercept(self, call: ProviderCall, proceed: Proceed) -> RpcReply:
        if call.method == methods.PLAN and not self._too_late:
            self._plans[call.link] += 1
            if self._plans[call.link] == self._large:
                self._too_late, self.claimed = True, self._claim()
                if self.claimed:
                    import asyncio

                    await asyncio.to_thread(self._end_engine)
        return await proceed(call)
