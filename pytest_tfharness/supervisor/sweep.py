"""What dead runs left in the journal, and destroying it."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.stored import NewerFormat
from pytest_tfharness.journal import passed_on, path_record
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.fingerprint import differences, is_from_0_1, is_of_cloud
from pytest_tfharness.journal.group import Group
from pytest_tfharness.journal.ledger import DestroyInputs
from pytest_tfharness.journal.leftovers import explain_failure
from pytest_tfharness.journal.runs import RunFolder, hold
from pytest_tfharness.model import secrets
from pytest_tfharness.model.choices import Choice
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.offline.readers import readers_in
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.supervisor.background import explain
from pytest_tfharness.supervisor.registry import Registry
from pytest_tfharness.supervisor.reopening import restore, stop_orphans
from pytest_tfharness.supervisor.run_context import RunContext
from pytest_tfharness.supervisor.supervised_workspace import HookMaker, Reopening, SupervisedWorkspace

_MAY_RUN_PROGRAMS = re.compile(r"provisioner|external|local_command|module")


@dataclass(frozen=True)
class Sweep:
    home: Home
    settings: Settings
    make_hooks: HookMaker
    # In place of the engine that each workspace used.
    engine: str | None = None
    ignore_environment: bool = False
    forget_unrecorded: bool = False
    # More to have real than the workspace itself had. What was mocked stays so.
    real: Choice | None = None

    def objection(self, entry: Entry) -> str | None:
        """Why nothing of this workspace can be destroyed from the current environment.

        Named workspaces can have been applied in different environments. Each is then destroyed by a sweep in its own.
        """
        objections = [self._objection_to(entry, inputs) for inputs in entry.all_inputs()]
        return objections[-1] if objections and all(objections) else None

    def _objection_to(self, entry: Entry, inputs: DestroyInputs) -> str | None:
        env = path_record.as_commands_had_it(Path(entry.folder), self._env)
        found = [change for change in differences(inputs.fingerprint, env, entry.id) if change.redirects]
        if is_from_0_1(inputs.fingerprint) and self._reaches_no_cloud(entry, inputs):
            found = [change for change in found if not is_of_cloud(change.name)]
        if not found or self.ignore_environment:
            return None
        return (
            f'stack "{entry.name}" was made in another environment: {", ".join(map(str, found))}.'
            "\n  Its providers might now point somewhere real. Set those variables as the test had them,"
            " or pass --ignore-environment."
        )

    def _reaches_no_cloud(self, entry: Entry, inputs: DestroyInputs) -> bool:
        """Release 0.1 recorded the variables of every cloud, and did not record whether a stack runs programs."""
        text = "module"
        for snapshot in (
            found for runs in self.home.all_runs for found in runs.glob(f"*/{entry.id}/{inputs.snapshot}")
        ):
            text = snapshot.read_text("utf-8", "replace")
        runs_programs = bool(_MAY_RUN_PROGRAMS.search(text))
        return bool(entry.providers) and not readers_in(replace(entry, runs_programs=runs_programs))

    @property
    def _env(self) -> Mapping[str, str]:
        env = engine_environment(os.environ, {})
        # With those that the policy drops: the test may have given them in `env=`.
        return {**{name: os.environ[name] for name in os.environ.keys() - env.keys()}, **env}

    @contextlib.contextmanager
    def take_over(self, run: RunFolder) -> Iterator[Registry | None]:
        """Take over a dead run, and stop what it left running. Gives None if the run is live."""
        try:
            lock = hold(run.lock)
        except FileNotFoundError:
            lock = None
        if lock is None:
            yield None
            return
        registry = Registry(RunContext(self.home.around(run.folder), run, self.settings), self.make_hooks)
        try:
            stop_orphans(run, self.settings.grace)
            registry.left = [entry for _, entry in run.entries() if isinstance(entry, Entry)]
            yield registry
        finally:
            registry.close()
            for folder in run.held_elsewhere() if run.outlives_runs else ():
                run.give_back(folder.name, run)
            run.remove_if_empty()
            os.close(lock)

    def reopen(self, registry: Registry, entry: Entry) -> SupervisedWorkspace:
        """`entry` must be one that `claim` has given."""
        if objection := self.objection(entry):
            raise UsageError(objection)
        restore(registry.run, entry, self.engine)
        secrets.ALL.learn(passed_on.recorded(registry.run.journal.folder_of(entry)))
        # It may read their states, although they are not being swept themselves.
        for need in registry.left:
            if need.id in entry.needs and need.server:
                registry.serve(need.server)
        chosen = {name for inputs in entry.all_inputs() for name in inputs.fingerprint if name in os.environ}
        env = engine_environment(os.environ, {name: os.environ[name] for name in chosen})
        if self.real and self.real not in entry.choices:
            entry.choices.append(self.real)
        env = path_record.as_commands_had_it(Path(entry.folder), env)
        workspace = registry.add(entry, env, Reopening(partial(self._objection_to, entry)))
        registry.left = [other for other in registry.left if other is not entry]
        return workspace

    def claim(self, registry: Registry, workspace: str) -> Entry | None:
        """None if a live run holds it, or it has gone."""
        run = registry.run.journal
        run.require_known_formats(workspace)
        if run.outlives_runs:
            if run.take(workspace, run):
                return None
            # A run may have used it since the entries were read.
            registry.left = [entry for entry in registry.left if entry.id != workspace]
            if isinstance(current := run.entry(workspace), Entry):
                registry.left.append(current)
        return next((entry for entry in registry.left if entry.id == workspace), None)

    def run(self, run: RunFolder, ids: Collection[str], started: Callable[[Registry], None]) -> list[TeardownReport]:
        reports = []
        with self.take_over(run) as registry:
            if not registry:
                return []
            for workspace in [entry.id for entry in registry.left if entry.id in ids]:
                try:
                    if not (entry := self.claim(registry, workspace)):
                        continue
                except NewerFormat as refusal:
                    name = next(entry.name for entry in registry.left if entry.id == workspace)
                    reports.append(TeardownReport(workspace, name, "refused", str(refusal)))
                    continue
                try:
                    self.reopen(registry, entry)
                except HarnessError as error:
                    reports.append(TeardownReport(entry.id, entry.name, "refused", str(error)))
                    continue
                except Exception as error:
                    entry.problem = explain_failure(self.home, entry, explain(error))
                    failed = TeardownReport(entry.id, entry.name, "failed", entry.problem)
                    reports += registry.give_up([entry.id], error) if registry.with_dependents([entry.id]) else [failed]
                    continue
                entry.keep = False
                if self.forget_unrecorded:
                    entry.forget_unrecorded()
            started(registry)
            return reports + registry.tear_down(ids, peers=RunFolder.all(self.home))

    def tidy(self) -> None:
        """Remove the folders of runs that died with no workspace in the journal."""
        for run in RunFolder.all(self.home):
            # A folder only a moment old may belong to a run that is about to lock it.
            with swallowed(FileNotFoundError, NewerFormat):
                settled = run.lock.exists() or time.time() - run.folder.stat().st_mtime > 60
                if settled and not any(run.entries()):
                    self.run(run, (), lambda _: None)
        for folder in (found for runs in self.home.all_runs for found in runs.glob("groups/*/")):
            Group(folder.name, self.home.around(folder.parent)).remove_if_idle()
