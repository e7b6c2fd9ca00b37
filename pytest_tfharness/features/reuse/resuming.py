"""Has the supervisor settle what an earlier run left unfinished in a workspace, before it gets a new copy."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.model.notes import Note
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.supervisor.feature_requests import FeatureRequest

if TYPE_CHECKING:
    from pytest_tfharness.supervisor.registry import Registry

_DISPOSABLE = re.compile(r"(?:tree|kept-files|twin|incoming|checkout|wider)-.*|checkout|plans|configuration-.*\.json")


class Resume(FeatureRequest[tuple[Entry, list[Note]]], frozen=True):
    """Answered with the entry as it then is, and notes for the user."""

    entry: Entry
    env: Mapping[str, str]

    def serve(self, registry: Registry) -> tuple[Entry, list[Note]]:
        from pytest_tfharness.supervisor.reopening import restore
        from pytest_tfharness.supervisor.supervised_workspace import Reopening
        from pytest_tfharness.supervisor.teardown.teardown import Teardown

        entry, report = self.entry, TeardownReport(self.entry.id, self.entry.name)
        with registry.tearing_down:
            restore(registry.run, entry)
            workspace = registry.supervise(entry, self.env, Reopening())
            Teardown(workspace, report).tidy()
            registry.run.discard_spares(workspace.folder / entry.root)
            workspace.command_journal.save()
            _prune(workspace.folder, entry)
        return entry, report.notes


def _prune(folder: Path, entry: Entry) -> None:
    """Delete what earlier runs left in the folder, and no teardown will need."""
    needed = {f"kept-files-{entry.generation}"}
    for inputs in entry.all_inputs():
        needed |= {f"tree-{inputs.generation}", f"kept-files-{inputs.generation}", *inputs.var_files}
        needed |= {
            name for name in (inputs.snapshot, *inputs.attachments.values(), *inputs.remote_states.values()) if name
        }
    intents = [(number, intent) for ledger in entry.ledgers for number, intent in ledger.intents.items()]
    commands = {loss.command for loss in entry.losses} | {n for number, i in intents for n in (number, i.plan)}
    unwanted = [path for path in folder.iterdir() if _DISPOSABLE.fullmatch(path.name)]
    unwanted += folder.glob("variables/*")
    unwanted += [path for path in folder.glob("commands/*") if path.name.partition(".")[0] not in commands]
    for path in unwanted:
        if str(path.relative_to(folder)) not in needed:
            remove_tree(path) if path.is_dir() else path.unlink()
