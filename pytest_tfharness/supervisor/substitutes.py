"""Puts substitutes in the copy before a command: for remote states, and for provisioners that are to be skipped."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config import remote_states
from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.overrides import set_substitutes
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.offline.decision import Decision
from pytest_tfharness.offline.provisioners import skipped_provisioners
from pytest_tfharness.protocol.messages import Context


@dataclass
class Substitutes:
    entry: Entry
    folder: Path
    # For the workspace's teardown to report.
    notes: list[str]
    _checked: bool = False

    def write(self, configuration: Configuration, decision: Decision, context: Context, *, teardown: bool) -> None:
        """Raises UsageError."""
        if self.entry.borrowed:
            return
        # A later edit may drop a block, and that does not make its name a mistake.
        if not self._checked and not teardown:
            remote_states.require_known(configuration, context.remote_states, self.entry.name)
            self._checked = True
        files = {key: self.folder / name for key, name in context.remote_states.items()}
        blocks = remote_states.redirections(configuration, files) if files else {}
        for skipped in skipped_provisioners(configuration, decision):
            blocks.setdefault(skipped.folder, []).append(skipped.override)
            note = (
                f'stack "{self.entry.name}": the {" and ".join(skipped.kinds)} provisioner of {skipped.resource} is'
                " skipped, since an offline workspace has no machine for it to connect to"
            )
            if note not in self.notes:
                self.notes.append(note)
        for folder in configuration.folders:
            set_substitutes(folder, blocks.get(folder, []), self.folder)
