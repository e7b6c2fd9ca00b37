"""`tfharness list`, `sweep` and `exec`: the workspaces that are on disk."""

from __future__ import annotations

import argparse
import json
import signal
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.stored import NewerFormat
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.leftovers import may_exist, sweep_command, unaccounted
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model import secrets
from pytest_tfharness.model.choices import run_choice
from pytest_tfharness.model.errors import HarnessError, UsageError, suggest
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.model.state import count
from pytest_tfharness.protocol.replies import TeardownReport
from pytest_tfharness.supervisor import background
from pytest_tfharness.supervisor.interactive import run_interactively
from pytest_tfharness.supervisor.order import visits, with_dependents
from pytest_tfharness.supervisor.registry import Registry
from pytest_tfharness.supervisor.sweep import Sweep
from pytest_tfharness.wiring import supervisor_hooks


@dataclass(frozen=True)
class _Found:
    run: RunFolder
    entry: Entry
    live: bool
    # If a newer release wrote one of its files, the message that refuses to read it.
    newer: str | None

    def describe(self) -> dict[str, Any]:
        entry = self.entry
        kept = "reusable" if entry.kept_in else "kept"
        status = "running" if self.live else kept if entry.keep else "failed" if entry.problem else "abandoned"
        return {
            "id": entry.id,
            "name": entry.name,
            "status": status,
            "test": entry.test,
            "created": time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(entry.created)),
            "engine": f"{entry.engine['name']} {entry.engine['version']}",
            "path": str(self.run.folder / entry.id / entry.root),
            "resources": may_exist(self.run, entry),
            "unrecorded": sorted(unaccounted(entry)),
            **({"message": self.newer} if self.newer else {}),
        }


def _read(home: Home) -> tuple[list[_Found], list[dict[str, Any]]]:
    """The workspaces, and a description of each that cannot be read, whether it is damaged or in a newer format."""
    found, damaged = [], []
    for run in RunFolder.all(home):
        entries = list(run.entries())
        for path, entry in entries:
            if isinstance(entry, Entry):
                newer = run.newer_file(entry.id)
                found.append(_Found(run, entry, run.is_using(entry.id), str(newer) if newer else None))
            else:
                message = f"skipped the damaged journal entry: {entry} It is left as it is."
                message = str(entry) if isinstance(entry, NewerFormat) else message
                damaged.append({"id": path.parent.name, "status": "damaged", "path": str(path), "message": message})
        if not entries and not run.live and (newer := run.newer_file()):
            damaged.append({"id": run.folder.name, "status": "damaged", "path": str(run.folder), "message": str(newer)})
    return found, damaged


def _print(rows: Sequence[dict[str, Any]]) -> None:
    for row in rows:
        if "name" in row:
            print(f"{row['id']}  {row['status']}  {row['name']}  ({row['test']}, {row['created']})")
            lines = [*row["resources"], *(f"{address} (unaccounted for)" for address in row["unrecorded"])]
            if len(lines) > 20:
                lines[20:] = [f"and {len(lines) - 20} more"]
            for line in lines if row["status"] == "destroyed" else [row["path"], *lines]:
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
    if unreadable := [row for row in damaged if row["id"] in ids]:
        raise HarnessError(unreadable[0]["message"])
    known = {workspace.entry.id for workspace in found}
    if unknown := [name for name in ids if name not in known]:
        raise UsageError(f'there is no workspace "{unknown[0]}".{suggest(unknown[0], known)}')
    # `fed_by` is only a guess, which is no reason to destroy a workspace that someone has kept.
    follows = {w.entry.id: set(w.entry.needs) if w.entry.keep else w.entry.upstream() for w in found}
    chosen = with_dependents(ids or known, follows)
    return [workspace for workspace in found if workspace.entry.id in chosen]


def _require_none_stranded(home: Home, found: Sequence[_Found], selected: Sequence[_Found]) -> None:
    chosen = {workspace.entry.id: workspace.entry for workspace in selected}
    if stranded := [w.entry for w in found if w.entry.id not in chosen and chosen.keys() & w.entry.upstream()]:
        needed = next(entry for key, entry in chosen.items() if key in stranded[0].upstream())
        raise UsageError(
            f'stack "{stranded[0].name}" is kept, and seems to have been given an output of "{needed.name}",'
            " so it may need that stack. To destroy them together, run:"
            f"\n  {sweep_command(home, 'sweep', '--yes', *chosen, *(entry.id for entry in stranded))}"
        )


def sweep(home: Home, settings: Settings, arguments: argparse.Namespace) -> int:
    real = run_choice((), arguments.real or ())
    sweeper = Sweep(
        home,
        settings,
        supervisor_hooks,
        arguments.engine,
        arguments.ignore_environment,
        arguments.forget_unrecorded,
        real,
    )
    found, damaged = _read(home)
    selected = _select(found, damaged, arguments.ids)
    _require_none_stranded(home, found, selected)
    dead = [workspace for workspace in selected if not workspace.live]
    rows = {workspace.entry.id: workspace.describe() for workspace in selected}
    if arguments.dry_run:
        for workspace in dead:
            objection = workspace.newer or sweeper.objection(workspace.entry)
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
        if not dead:
            print("Nothing to sweep.")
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
    started: list[Registry] = []
    stopped = False

    def stop(*_: object) -> None:
        nonlocal stopped
        stopped = True
        for registry in started:
            registry.abandon()

    def begin(registry: Registry) -> None:
        started.append(registry)
        if stopped:
            registry.abandon()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, stop)
    background.catch_all()
    for run, ids in visits([(workspace.run, workspace.entry) for workspace in dead]):
        try:
            reports = [] if stopped else sweeper.run(run, ids, begin)
        except NewerFormat as refusal:
            reports = [TeardownReport(key, rows[key]["name"], "refused", str(refusal)) for key in ids]
        except Exception as error:
            # The other runs are still swept, apart from what these stacks depend on.
            why = secrets.mask(background.explain(error))
            names = {key: rows[key]["name"] for key in ids}
            reports = [
                TeardownReport(k, n, "failed", f'the sweep of stack "{n}" failed. {why}') for k, n in names.items()
            ]
        for report in reports:
            row = rows.setdefault(report.id, {"id": report.id})
            row.update(
                status=report.fate,
                message="\n".join(filter(None, [*(note.text for note in report.notes), report.message])),
            )
            if report.fate == "destroyed":
                row.update(unrecorded=[])
    sweeper.tidy()


def execute(home: Home, settings: Settings, workspace: str, args: list[str], ignore_environment: bool) -> int:
    """Run the engine on the terminal, with the variables that teardown would use and the state server running."""
    sweeper = Sweep(home, settings, supervisor_hooks, ignore_environment=ignore_environment)
    run = next(w.run for w in _select(*_read(home), [workspace]) if w.entry.id == workspace)
    with sweeper.take_over(run) as registry:
        if not registry or not (entry := sweeper.claim(registry, workspace)):
            raise UsageError(f"workspace {workspace} belongs to a run that is still going.")
        return run_interactively(sweeper.reopen(registry, entry), args, ignore_environment=ignore_environment)
