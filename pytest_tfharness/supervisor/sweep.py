"""What dead runs left in the journal, and destroying it."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import Home, write_atomically
from pytest_tfharness.engine.process import stop_orphan, strays
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.fingerprint import mismatches
from pytest_tfharness.journal.group import Group
from pytest_tfharness.journal.ledger import Recipe
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.runs import RunFolder, hold
from pytest_tfharness.model.engine import command_name, dump_engine, load_engine
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.supervisor.registry import Registry
from pytest_tfharness.supervisor.run import RunContext
from pytest_tfharness.supervisor.workspace import SupervisedWorkspace


@dataclass(frozen=True)
class Sweep:
    home: Home
    settings: Settings
    # In place of the engine that each workspace used.
    engine: str | None = None
    ignore_environment: bool = False
    forget_unrecorded: bool = False

    def objection(self, entry: Entry) -> str | None:
        """Why nothing of this workspace can be destroyed from the current environment.

        Named workspaces can have been applied in different environments. Each is then destroyed by a sweep in its own.
        """
        objections = [self._objection_to(entry, recipe) for recipe in entry.recipes()]
        return objections[-1] if objections and all(objections) else None

    def _objection_to(self, entry: Entry, recipe: Recipe) -> str | None:
        found = mismatches(recipe.fingerprint, self._env, entry.id)
        if not found or self.ignore_environment:
            return None
        return (
            f'stack "{entry.name}" was made in another environment: {", ".join(found)}.'
            "\n  Its providers might now point somewhere real. Set those variables as the test had them,"
            " or pass --ignore-environment."
        )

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
        registry = Registry(RunContext(self.home, run, self.settings))
        try:
            _stop_orphans(run, self.settings.grace)
            registry.left = [entry for _, entry in run.entries() if isinstance(entry, Entry)]
            yield registry
        finally:
            registry.close()
            run.remove_if_empty()
            os.close(lock)

    def revive(self, registry: Registry, entry: Entry) -> SupervisedWorkspace:
        """Make a workspace usable again, perhaps on another machine or at another path."""
        if objection := self.objection(entry):
            raise UsageError(objection)
        engine = load_engine(entry.engine)
        if self.engine or not (engine.image or engine.path.exists()):
            spec = self.engine or f"{command_name(engine)}@{engine.version}"
            entry.engine = dump_engine(find_engine(spec, self.home)[0])
        if self.settings.mirror or (entry.mirror and not os.path.isdir(entry.mirror)):
            entry.mirror = str(self.settings.mirror) if self.settings.mirror else None
        folder = registry.run.journal.folder / entry.id
        if str(folder) != entry.folder:
            _follow_move(entry, folder)
            registry.run.journal.save(entry)
        # It may read their states, although they are not being swept themselves.
        for need in registry.left:
            if need.id in entry.needs and need.server:
                registry.serve(need.server)
        chosen = {name for recipe in entry.recipes() for name in recipe.fingerprint if name in os.environ}
        env = engine_environment(os.environ, {name: os.environ[name] for name in chosen})
        workspace = registry.add(entry, env)
        registry.left = [other for other in registry.left if other is not entry]
        workspace.accounts.revived = True
        workspace.accounts.objection = lambda recipe: self._objection_to(entry, recipe)
        # The commands that were running when the supervisor died.
        for ledger in entry.ledgers:
            for number, intent in ledger.intents.items():
                workspace.accounts.adopt_recipe(ledger, number)
                output = CommandOutput(folder, number).stdout
                entry.killed.append([intent.started, output.stat().st_mtime + 1 if output.exists() else intent.started])
        return workspace

    def run(self, run: RunFolder, ids: Collection[str], started: Callable[[Registry], None]) -> list[TeardownReport]:
        reports = []
        with self.take_over(run) as registry:
            if not registry:
                return []
            for entry in [entry for entry in registry.left if entry.id in ids]:
                try:
                    self.revive(registry, entry)
                except HarnessError as error:
                    reports.append(TeardownReport(entry.id, entry.name, "refused", str(error)))
                    continue
                entry.keep = False
                if self.forget_unrecorded:
                    entry.forget_unrecorded()
            started(registry)
            return reports + registry.tear_down(ids)

    def tidy(self) -> None:
        """Remove the folders of runs that died with no workspace in the journal."""
        for run in RunFolder.all(self.home):
            # A folder only a moment old may belong to a run that is about to lock it.
            with swallowed(FileNotFoundError):
                settled = run.lock.exists() or time.time() - run.folder.stat().st_mtime > 60
                if settled and not any(run.entries()):
                    self.run(run, (), lambda _: None)
        for folder in self.home.runs.glob("groups/*/"):
            Group(folder.name, self.home).remove_if_idle()


def _stop_orphans(run: RunFolder, grace: float) -> None:
    records = run.processes()
    # The supervisor may have died between starting a process and recording it.
    with swallowed(OSError, ValueError):
        for identity, engine in strays(int(run.session.read_text()), run.folder):
            records.setdefault(str(identity["pid"]), {"identity": identity, "engine": engine, "interrupted": False})
    # Engines first: they need their providers in order to stop gracefully.
    for key, record in sorted(records.items(), key=lambda item: not item[1]["engine"]):
        stop = stop_orphan
        if "container" in record["identity"]:
            from pytest_tfharness.engine.container import stop_orphan as stop
        engine = record["engine"]
        stop(record["identity"], grace if engine else 0, interrupt=engine and not record["interrupted"])
        run.forget_process(key)


def _follow_move(entry: Entry, folder: Path) -> None:
    """Variables and links can lead to another workspace's state, which has moved with this one."""
    old, new = (f"{path.parent.parent}/" for path in (Path(entry.folder), folder))
    quoted_old, quoted_new = (json.dumps(text)[1:-1].encode() for text in (old, new))
    for path in folder.glob("variables/*.json"):
        write_atomically(path, path.read_bytes().replace(quoted_old, quoted_new))
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            if path.is_symlink() and (target := os.readlink(path)).startswith(old):
                path.unlink()
                path.symlink_to(new + target.removeprefix(old))
    entry.folder = str(folder)
