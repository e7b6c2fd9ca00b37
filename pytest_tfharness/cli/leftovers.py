"""`tfharness list`, `sweep` and `exec`: the workspaces that are on disk."""

from __future__ import annotations

import argparse
import contextlib
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine import arguments as engine_arguments
from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.statefile import selected_workspace
from pytest_tfharness.model.errors import HarnessError, UsageError, suggest
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.model.state import count
from pytest_tfharness.supervisor.advice import holdings, unaccounted
from pytest_tfharness.supervisor.cleanup import Cleanup
from pytest_tfharness.supervisor.custody import Custody
from pytest_tfharness.supervisor.journal import Entry, Intent, Run
from pytest_tfharness.supervisor.ledger import Ledger
from pytest_tfharness.supervisor.site import Site
from pytest_tfharness.supervisor.sweep import Sweep


@dataclass(frozen=True)
class _Found:
    run: Run
    entry: Entry
    live: bool

    def describe(self) -> dict[str, Any]:
        entry = self.entry
        status = "running" if self.live else "kept" if entry.keep else "failed" if entry.problem else "abandoned"
        return {
            "id": entry.id,
            "name": entry.name,
            "status": status,
            "test": entry.test,
            "created": time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(entry.created)),
            "engine": f"{entry.engine['name']} {entry.engine['version']}",
            "path": str(self.run.folder / entry.id / entry.root),
            "resources": holdings(self.run, entry),
            "unrecorded": sorted(unaccounted(entry)),
        }


def _read(home: Home) -> tuple[list[_Found], list[dict[str, Any]]]:
    """The workspaces, and a description of each damaged entry."""
    found, damaged = [], []
    for run in Run.all(home):
        live = run.live
        for path, entry in run.entries():
            if isinstance(entry, Entry):
                found.append(_Found(run, entry, live))
            else:
                message = f"skipped the damaged journal entry {path}: {entry}. It is left as it is."
                damaged.append({"id": path.parent.name, "status": "damaged", "path": str(path), "message": message})
    return found, damaged


def _print(rows: Sequence[dict[str, Any]]) -> None:
    for row in rows:
        if "name" in row:
            print(f"{row['id']}  {row['status']}  {row['name']}  ({row['test']}, {row['created']})")
            lines = [*row["resources"], *(f"{address} (not in the state)" for address in row["unrecorded"])]
            for line in [row["path"], *lines[:20], *[f"and {len(lines) - 20} more"] * (len(lines) > 20)]:
                print(f"    {line}")
        if row.get("message"):
            print(row["message"])


def show(home: Home, *, as_json: bool) -> int:
    found, damaged = _read(home)
    rows = [workspace.describe() for workspace in found] + damaged
    if as_json:
        print(json.dumps(rows, indent=2))
    elif rows:
        _print(rows)
    else:
        print("Nothing is left.")
    return 0


def _select(found: Sequence[_Found], damaged: Sequence[dict[str, Any]], ids: Sequence[str]) -> list[_Found]:
    for row in (row for row in damaged if row["id"] in ids):
        raise HarnessError(row["message"])
    known = {workspace.entry.id for workspace in found}
    for unknown in (name for name in ids if name not in known):
        raise UsageError(f'there is no workspace "{unknown}".{suggest(unknown, known)}')
    chosen = set(ids or known)
    while more := {w.entry.id for w in found if chosen & set(w.entry.needs)} - chosen:
        chosen |= more
    return [workspace for workspace in found if workspace.entry.id in chosen]


def sweep(home: Home, settings: Settings, arguments: argparse.Namespace) -> int:
    sweeper = Sweep(home, settings, arguments.engine, arguments.ignore_environment, arguments.forget_unrecorded)
    found, damaged = _read(home)
    selected = _select(found, damaged, arguments.ids)
    dead = [workspace for workspace in selected if not workspace.live]
    rows = {workspace.entry.id: workspace.describe() for workspace in selected}
    if arguments.dry_run:
        for workspace in dead:
            objection = sweeper.objection(workspace.entry)
            rows[workspace.entry.id].update(status="refused" if objection else "would-destroy", message=objection)
    else:
        if dead and not arguments.yes and not _confirmed([rows[workspace.entry.id] for workspace in dead]):
            return 1
        _destroy(sweeper, dead, rows)
    everything = [*rows.values(), *([] if arguments.ids else damaged)]
    if arguments.json:
        print(json.dumps(everything, indent=2))
    else:
        _print(everything)
        print("" if dead else "Nothing to sweep.\n", end="")
    return int(any(row["status"] not in ("destroyed", "would-destroy", "running") for row in everything))


def _confirmed(rows: Sequence[dict[str, Any]]) -> bool:
    if not sys.stdin or not sys.stdin.isatty():
        raise UsageError(
            f"sweep would destroy {count(len(rows), 'workspace')}, and has no terminal to ask on. Pass --yes."
        )
    _print(rows)
    try:
        return input("Destroy these? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _destroy(sweeper: Sweep, dead: Sequence[_Found], rows: dict[str, dict[str, Any]]) -> None:
    started: list[Custody] = []
    stopped = False

    def stop(*_: object) -> None:
        nonlocal stopped
        stopped = True
        for custody in started:
            custody.abandon()

    def begin(custody: Custody) -> None:
        started.append(custody)
        if stopped:
            custody.abandon()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, stop)
    # Stacks that read another run's shared stack go before it.
    ordered = sorted(dead, key=lambda workspace: (workspace.entry.borrowed, workspace.entry.created), reverse=True)
    for run in dict.fromkeys(workspace.run for workspace in ordered):
        for report in [] if stopped else sweeper.run(run, rows.keys(), begin):
            rows[report.id].update(status=report.fate, message="\n".join(filter(None, [*report.notes, report.message])))
            if report.fate == "destroyed":
                rows[report.id].update(unrecorded=[])
    sweeper.tidy()


def execute(home: Home, settings: Settings, workspace: str, args: list[str], ignore_environment: bool) -> int:
    """With the variables that teardown would use, and its state server up. The engine has the terminal."""
    sweeper = Sweep(home, settings, ignore_environment=ignore_environment)
    run = next(w.run for w in _select(*_read(home), [workspace]) if w.entry.id == workspace)
    with sweeper.custody(run) as custody:
        if not custody:
            raise UsageError(f"workspace {workspace} belongs to a run that is still going.")
        site = sweeper.revive(custody, next(entry for entry in custody.left if entry.id == workspace))
        if site.engine.image:
            raise UsageError(
                f"workspace {workspace} ran in a container. Its folder is {site.folder / site.entry.root}."
            )
        Cleanup(site).initialise()
        site.save()
        takes_files = engine_arguments.subcommand(args) in engine_arguments.TAKE_VARIABLES
        files = site.entry.recipe.var_files if site.entry.recipe and takes_files else []
        args = engine_arguments.with_flags(args, site.preparation.variable_flags(args, files))
        unattended = site.preparation.with_overrides(site.env)
        env = {k: v for k, v in unattended.items() if k not in ("TF_INPUT", "TF_IN_AUTOMATION")}
        # The terminal gives the engine each Ctrl-C; we only wait for it.
        signal.signal(signal.SIGINT, lambda *_: None)
        with _accounted(site, args, env):
            code = subprocess.call([site.engine.path, *args], cwd=site.folder / site.entry.root, env=env)
        return code if code >= 0 else 128 - code


@contextlib.contextmanager
def _accounted(site: Site, args: Sequence[str], env: Mapping[str, str]) -> Iterator[None]:
    """Journal a command run by hand, so that a later sweep does not destroy what it imported."""
    if not engine_arguments.changes_state(args):
        yield
        return
    root, number = site.folder / site.entry.root, site.launcher.next_number()
    workspace = selected_workspace(root, env)
    site.entry.ledgers.setdefault(workspace, Ledger())
    site.entry.intents[number] = Intent(engine_arguments.subcommand(args), workspace, None, [], time.time())
    site.save(durable=True)
    yield
    # If the state cannot be read now, the sweep settles it.
    with swallowed(HarnessError):
        site.settle(number, [], site.read_state(workspace, root, env))
        if last_good := site.backend.last_good(workspace):
            last_good.capture()
        site.save()
