"""Making a workspace that is only on disk usable again, and stopping the processes that its dead run left."""

from __future__ import annotations

import json
import os
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.engine.process import stop_orphan, unrecorded_processes
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.generations import undo_swap
from pytest_tfharness.journal.runs import RunFolder, exclusively
from pytest_tfharness.model.engine import command_name, dump_engine, load_engine
from pytest_tfharness.supervisor.run_context import RunContext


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


def stop_orphans(run: RunFolder, grace: float) -> None:
    # Several runs may take up its workspaces at once, and a second interrupt can truncate a state file.
    with swallowed(FileNotFoundError), exclusively(run.folder):
        records = run.processes()
        # The supervisor may have died between starting a process and recording it.
        with swallowed(OSError, ValueError):
            for identity, engine in unrecorded_processes(
                int(run.session.read_text()), [run.folder, *run.held_elsewhere()]
            ):
                records.setdefault(str(identity["pid"]), {"identity": identity, "engine": engine, "interrupted": False})
        # Engines first: they need their providers in order to stop gracefully.
        for key, record in sorted(records.items(), key=lambda item: not item[1]["engine"]):
            stop = stop_orphan
            if "container" in record["identity"]:
                from pytest_tfharness.engine.container import stop_orphan as stop
            engine = record["engine"]
            stop(record["identity"], grace if engine else 0, interrupt=engine and not record["interrupted"])
            run.forget_process(key)
