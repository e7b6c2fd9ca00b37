"""One workspace's part in the look before a create: which workspaces count as ours, and the files that it claims."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.journal.claims import FileClaims
from pytest_tfharness.journal.created import Creator
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.ours import Ours
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.supervisor.run import RunContext

if TYPE_CHECKING:
    from pytest_tfharness.relay.interceptors import Interceptor
    from pytest_tfharness.relay.interceptors.overwrites import Begun


class Overwrites:
    def __init__(self, run: RunContext, entry: Entry) -> None:
        self._run = run
        self._entry = entry
        self._folder = run.journal.folder_of(entry)
        self._begun: set[Begun] = set()

    def own_records(self) -> Creator:
        """For a command that is about to start, and that may then drop from the state what it holds now."""
        return self._creator(self._entry, self._folder)

    def ours(self) -> Ours:
        return Ours(self.own_records(), self._others)

    def guards(self, spec: CommandSpec, root: Path) -> list[Interceptor]:
        if self._entry.destroy_imported or not spec.configures:
            return []
        from pytest_tfharness.relay.interceptors.overwrites import OverwriteGuard

        return [OverwriteGuard(self.ours(), root, self._entry.is_mocked, self._begun)]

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
        folders += [folder for each in runs for folder in each.held_on_shelves()]
        # A kept workspace outlives the record of which runs were one pytest's workers.
        folders += [folder for id in self._entry.upstream() for folder in run.home.runs.glob(f"*/{id}")]
        return [folder for folder in dict.fromkeys(folders) if folder != self._folder]

    def _creator(self, entry: Entry, folder: Path) -> Creator:
        reader = self._run.readers.get(entry.id)
        return Creator(entry, folder, reader.as_last_read() if reader else None)
