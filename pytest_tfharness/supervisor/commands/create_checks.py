"""One workspace's part in the look before a create: which workspaces count as ours, and the files that it claims."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.journal.claims import FileClaims
from pytest_tfharness.journal.created import Creator
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.ours import Ours
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.engine import load_engine
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.resource_types import facts_of
from pytest_tfharness.resource_types.facts import Overwrite
from pytest_tfharness.supervisor.run_context import RunContext

if TYPE_CHECKING:
    from pytest_tfharness.relay.interceptors import Interceptor
    from pytest_tfharness.relay.interceptors.overwrite_guard import Begun, OverwriteGuard


class Overwrites:
    def __init__(self, run: RunContext, entry: Entry) -> None:
        self._run = run
        self._entry = entry
        self._folder = run.journal.folder_of(entry)
        self._begun: set[Begun] = set()
        self.looks = not entry.destroy_imported
        # False under `tfharness exec`, where the user answers the engine's own plan.
        self.checks_plans = True

    def own_records(self) -> Creator:
        """For a command that is about to start, and that may then drop from the state what it holds now."""
        return self._creator(self._entry, self._folder)

    def ours(self) -> Ours:
        return Ours(self.own_records(), self._others)

    def guards(self, spec: CommandSpec, root: Path) -> list[Interceptor]:
        return [self.guard(root)] if self.looks and spec.configures else []

    def guard(self, root: Path) -> OverwriteGuard:
        from pytest_tfharness.relay.interceptors.overwrite_guard import OverwriteGuard

        return OverwriteGuard(self.ours(), root, self._entry.is_mocked, self._begun)

    def rows_in_use(self, provider: str, configuration: Configuration) -> dict[str, Overwrite]:
        table = facts_of(provider).overwrites if self.looks else {}
        return {kind: table[kind] for kind in configuration.types.get(provider, ()) if kind in table}

    def needing_relay(self, provider: str, configuration: Configuration, spec: CommandSpec) -> list[str]:
        """The types that this command could overwrite or abandon, with no plan or state in which we would see it."""
        rows = self.rows_in_use(provider, configuration)
        found = {kind for kind in rows if kind.startswith("data.") and spec.configures}
        if spec.has_own_state and configuration.test_files.may_apply_with(configuration.providers.get(provider, ())):
            protections = facts_of(provider).protections
            found |= rows.keys() | {
                kind
                for kind in configuration.types.get(provider, ())
                if any(each.abandons and each.attribute in configuration.words for each in protections.get(kind, ()))
            }
        elif not spec.has_own_state and spec.creates and not (spec.known and self.checks_plans):
            found |= rows.keys()
        return sorted(found)

    def allow_native(self, provider: str, configuration: Configuration, spec: CommandSpec, why: str) -> None:
        """Raises UsageError if the provider needs the relay. A container can write none of the user's files."""
        rows, contained = self.rows_in_use(provider, configuration), bool(load_engine(self._entry.engine).image)
        for kind in self.needing_relay(provider, configuration, spec):
            if not (contained and kind in rows and rows[kind].file):
                raise UsageError(
                    f'`{spec.name}` of stack "{self._entry.name}" was not started: nothing would show whether {kind}'
                    f" {'overwrites what exists' if kind in rows else 'is left behind'}, as its provider runs"
                    f" natively: {why}.\n  Let the provider use the relay"
                    + (", or pass destroy_imported=True to tf.workspace." if kind in rows else ", or use ws.apply().")
                )

    def drop_vanished_files(self) -> None:
        FileClaims(self._folder).drop_vanished()

    def remove_files_left(self) -> None:
        """The next run would take them for somebody else's. The last workspace that wrote one removes it."""
        for path in FileClaims(self._folder).left_by_providers():
            if not any(FileClaims(other.folder).has(path) for other in self._others()):
                path.unlink(missing_ok=True)

    def _others(self) -> Iterator[Creator]:
        for folder in self._other_folders():
            if isinstance(entry := RunFolder(folder.parent).entry(folder.name), Entry):
                yield self._creator(entry, folder)

    def _other_folders(self) -> list[Path]:
        run = self._run
        runs = dict.fromkeys([run.journal, RunFolder(self._folder.parent), *run.peers()])
        folders = [file.parent for each in runs for file in each.folder.glob("*/entry.json")]
        folders += [folder for each in runs for folder in each.held_elsewhere()]
        # A kept workspace outlives the record of which runs were one pytest's workers.
        folders += [folder for id in self._entry.upstream() for folder in run.home.runs.glob(f"*/{id}")]
        return [folder for folder in dict.fromkeys(folders) if folder != self._folder]

    def _creator(self, entry: Entry, folder: Path) -> Creator:
        reader = self._run.readers.get(entry.id)
        return Creator(entry, folder, reader.as_last_read() if reader else None)
