"""Stopping the processes that a dead run left."""

from __future__ import annotations

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.process import stop_orphan, strays
from pytest_tfharness.journal.runs import RunFolder, exclusively


def stop_orphans(run: RunFolder, grace: float) -> None:
    # Several runs may take up its workspaces at once, and a second interrupt can truncate a state file.
    with swallowed(FileNotFoundError), exclusively(run.folder):
        records = run.processes()
        # The supervisor may have died between starting a process and recording it.
        with swallowed(OSError, ValueError):
            for identity, engine in strays(int(run.session.read_text()), [run.folder, *run.held_on_shelves()]):
                records.setdefault(str(identity["pid"]), {"identity": identity, "engine": engine, "interrupted": False})
        # Engines first: they need their providers in order to stop gracefully.
        for key, record in sorted(records.items(), key=lambda item: not item[1]["engine"]):
            stop = stop_orphan
            if "container" in record["identity"]:
                from pytest_tfharness.engine.container import stop_orphan as stop
            engine = record["engine"]
            stop(record["identity"], grace if engine else 0, interrupt=engine and not record["interrupted"])
            run.forget_process(key)
