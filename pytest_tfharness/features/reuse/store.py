"""Where a project's workspaces wait between runs. `journal/runs.py` says how runs hold them in turn.

runs/reuse-PROJECT/shelf.json   the seed of the names that `tf.unique` gives
"""

from __future__ import annotations

import os
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from pytest_tfharness.engine.home import Home, private_folder
from pytest_tfharness.engine.stored import Format
from pytest_tfharness.features.reuse.record import obstacle_to_reuse
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.leftovers import may_exist, sweep_command, unaccounted, variables_needed
from pytest_tfharness.journal.runs import LASTING_PREFIX, RunFolder, exclusively
from pytest_tfharness.model.durations import format_duration
from pytest_tfharness.model.state import count
from pytest_tfharness.model.values import digest


class _Seed(TypedDict):
    seed: str


SEED = Format(1, _Seed)


@dataclass
class ReuseStore:
    journal: RunFolder

    @classmethod
    def of(cls, project: Path, home: Home) -> ReuseStore:
        return cls(RunFolder(home.runs / f"{LASTING_PREFIX}{digest(os.path.realpath(project))[:12]}"))

    @cached_property
    def seed(self) -> str:
        """A sweep removes an empty store, so the names of what it destroyed are not used again."""
        with exclusively(private_folder(self.journal.folder.parent, durable=True)):
            return self._keep_seed(os.urandom(16).hex())

    def claim(self, workspace: str, taker: RunFolder) -> RunFolder | None:
        """Returns the live run that is in the way, if there is one."""
        self.journal.require_known_formats(workspace)
        seed = self.seed
        holder = self.journal.take(workspace, taker)
        # A sweep may have removed the store since the seed was read.
        with exclusively(self.journal.folder.parent):
            self._keep_seed(seed)
        return holder

    def _keep_seed(self, proposed: str) -> str:
        file = private_folder(self.journal.folder, durable=True) / "shelf.json"
        if record := SEED.read_if_whole(file):
            return record["seed"]
        SEED.write(file, {"seed": proposed}, durable=True)
        return proposed


def still_up(project: Path) -> list[str]:
    """What the end of a run says of all that is in the project's store, whether or not this run used it."""
    home = Home.locate()
    store = ReuseStore.of(project, home).journal
    entries = sorted((entry for _, entry in store.entries() if isinstance(entry, Entry)), key=lambda e: e.created)
    lines, several_engines = [], len({entry.engine["name"] for entry in entries}) > 1
    for entry in entries:
        engine = f" on {entry.engine['name']}" if several_engines else ""
        held = count(len(may_exist(store, entry)), "resource")
        age = format_duration(max(round(time.time() - entry.created), 0))
        lines.append(f'{entry.id}  stack "{entry.name}"{engine}, {held}, up for {age}  ({entry.test})')
        lines += [f"    perhaps also {address}: {why}" for address, why in unaccounted(entry).items()]
        if why := obstacle_to_reuse(entry):
            lines.append(f"    the next run will refuse it, since {why}")
    if entries:
        lines.append("They stay up until you destroy them:")
        lines.append(f"  {sweep_command(home, 'sweep', '--yes', *(entry.id for entry in entries))}")
        lines += [f"  {line}" for line in variables_needed(*entries)]
    return lines
