"""Making a workspace that is only on disk usable again, for a sweep or for the run that reuses it."""

from __future__ import annotations

import json
import os
from pathlib import Path

from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.generations import undo_swap
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.engine import command_name, dump_engine, load_engine
from pytest_tfharness.supervisor.orphans import stop_orphans
from pytest_tfharness.supervisor.run import RunContext


def restore(run: RunContext, entry: Entry, engine_spec: str | None = None) -> None:
    """It may be on another machine or at another path by now. `engine_spec` takes the place of its engine."""
    folder, mirror = run.journal.folder_of(entry), run.settings.mirror
    for holder in RunFolder(folder.parent).holders(entry.id):
        if holder != run.journal:
            stop_orphans(holder, run.settings.grace)
    engine = load_engine(entry.engine)
    if engine_spec or not (engine.image or engine.path.exists()):
        spec = engine_spec or f"{command_name(engine)}@{engine.version}"
        entry.engine = dump_engine(find_engine(spec, run.home)[0])
    if mirror or (entry.mirror and not os.path.isdir(entry.mirror)):
        entry.mirror = str(mirror) if mirror else None
    undo_swap(folder, entry)
    if str(folder) != entry.folder:
        _follow_move(entry, folder)
        run.journal.save(entry)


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
