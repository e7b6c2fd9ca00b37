"""Where a project's workspaces wait between `--tfh-reuse` runs.

A shelf is laid out as a run's folder is, so `list`, `sweep` and `exec` treat it as one. A workspace never leaves it,
because a stack can store its own path. Instead, each names the run that is using it.

runs/reuse-PROJECT/shelf.json        the seed of the names that `tf.unique` gives
runs/reuse-PROJECT/ID/holders.json   the runs that took the workspace and have not given it back. All but the last died
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import Home, private_folder
from pytest_tfharness.journal.formats import SHELF
from pytest_tfharness.journal.runs import SHELF_PREFIX, RunFolder, exclusively
from pytest_tfharness.model.values import digest


@dataclass
class Shelf:
    journal: RunFolder

    @classmethod
    def of(cls, project: Path, home: Home) -> Shelf:
        return cls(RunFolder(home.runs / f"{SHELF_PREFIX}{digest(os.path.realpath(project))[:12]}"))

    @cached_property
    def seed(self) -> str:
        """A sweep removes an empty shelf, so the names of what it destroyed are not used again."""
        with exclusively(private_folder(self.journal.folder.parent, durable=True)):
            return self._keep_seed(os.urandom(16).hex())

    def claim(self, workspace: str, taker: RunFolder) -> RunFolder | None:
        """Returns the live run that is in the way, if there is one."""
        self.journal.require_known_formats(workspace)
        seed = self.seed
        with exclusively(self.journal.folder.parent):
            self._keep_seed(seed)
            earlier = [run for run in self.journal.holders(workspace) if run != taker and run.folder.exists()]
            if earlier and earlier[-1].live:
                return earlier[-1]
            private_folder(self.journal.folder / workspace, durable=True)
            self.journal.set_holders(workspace, [*earlier, taker])
        return None

    def release(self, workspace: str, taker: RunFolder) -> None:
        with swallowed(OSError), exclusively(self.journal.folder.parent):
            self.journal.set_holders(workspace, [run for run in self.journal.holders(workspace) if run != taker])

    def _keep_seed(self, proposed: str) -> str:
        file = private_folder(self.journal.folder, durable=True) / "shelf.json"
        if record := SHELF.read_if_whole(file):
            return record["seed"]
        SHELF.write(file, {"seed": proposed}, durable=True)
        return proposed
