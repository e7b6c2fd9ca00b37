"""Where a project's workspaces wait between `--tfh-reuse` runs.

A shelf is laid out as a run's folder is, so `list`, `sweep` and `exec` treat it as one. A workspace never leaves it,
because a stack can store its own path. Instead, each names the run that is using it.

runs/reuse-PROJECT/shelf.json        the seed of the names that `tf.unique` gives
runs/reuse-PROJECT/ID/holders.json   the runs that took the workspace and have not given it back. All but the last died
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import Home, private_folder, write_atomically
from pytest_tfharness.journal.runs import SHELF_PREFIX, RunFolder, exclusively
from pytest_tfharness.model.values import digest

_FORMAT = 1


@dataclass
class Shelf:
    journal: RunFolder

    @classmethod
    def of(cls, project: Path, home: Home) -> Shelf:
        return cls(RunFolder(home.runs / f"{SHELF_PREFIX}{digest(os.path.realpath(project))[:12]}"))

    @cached_property
    def seed(self) -> str:
        """A sweep removes an empty shelf, so the names of what it destroyed are not used again."""
        with exclusively(private_folder(self.journal.folder.parent)):
            return self._keep_seed(os.urandom(16).hex())

    def claim(self, workspace: str, taker: RunFolder) -> RunFolder | None:
        """Returns the live run that is in the way, if there is one."""
        seed = self.seed
        with exclusively(self.journal.folder.parent):
            self._keep_seed(seed)
            earlier = [run for run in self.journal.holders(workspace) if run != taker and run.folder.exists()]
            if earlier and earlier[-1].live:
                return earlier[-1]
            private_folder(self.journal.folder / workspace)
            self.journal.set_holders(workspace, [*earlier, taker])
        return None

    def release(self, workspace: str, taker: RunFolder) -> None:
        with swallowed(OSError), exclusively(self.journal.folder.parent):
            self.journal.set_holders(workspace, [run for run in self.journal.holders(workspace) if run != taker])

    def _keep_seed(self, proposed: str) -> str:
        file = private_folder(self.journal.folder) / "shelf.json"
        with swallowed(OSError, ValueError, LookupError, TypeError):
            return str(json.loads(file.read_bytes())["seed"])
        write_atomically(file, json.dumps({"version": _FORMAT, "seed": proposed}).encode(), durable=True)
        return proposed
