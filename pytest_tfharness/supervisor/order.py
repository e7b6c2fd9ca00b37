"""Which workspaces must outlast which others, and so the order in which a teardown or a sweep destroys them."""

from __future__ import annotations

import graphlib
import itertools
import json
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.redaction import DISTINCTIVE
from pytest_tfharness.model.state import output_values
from pytest_tfharness.model.values import texts_in
from pytest_tfharness.protocol.requests import RunCommand
from pytest_tfharness.supervisor.supervised_workspace import SupervisedWorkspace


def with_dependents(ids: Iterable[str], upstream: Mapping[str, Iterable[str]]) -> set[str]:
    """These workspaces and all that depend on them, directly or not. `upstream` maps an id to those that it needs."""
    found = set(ids)
    while more := {key for key, needs in upstream.items() if not found.isdisjoint(needs)} - found:
        found |= more
    return found


def batches(entries: Collection[Entry]) -> list[dict[str, list[str]]]:
    """A stack goes before those that it depends on, and otherwise the last applied goes first.

    A test may pass values between stacks by hand, so only stacks that were applied together, as a graph, are known to
    be safe to destroy together. Each batch maps such stacks' ids to those among them that must go earlier.
    """
    applied = {entry.id: (entry.applied_at or entry.created, entry.created) for entry in entries}
    waiting, found = _dependents(entries, applied), []
    while waiting:
        when = max(applied[key][0] for key, dependents in waiting.items() if not dependents)
        batch: dict[str, list[str]] = {}
        together = sorted((key for key in waiting if applied[key][0] == when), key=applied.__getitem__, reverse=True)
        while more := [key for key in together if key not in batch and batch.keys() >= set(waiting[key])]:
            batch |= {key: waiting.pop(key) for key in more}
        found.append(batch)
        waiting = {key: [other for other in dependents if other not in batch] for key, dependents in waiting.items()}
    return found


def _dependents(entries: Collection[Entry], applied: Mapping[str, tuple[float, float]]) -> dict[str, list[str]]:
    """Maps each id to those that must go before it.

    Where stacks have fed each other, a declared dependency outranks one that was only noticed, and then the last
    applied goes first.
    """
    needs, upstream = {e.id: e.needs for e in entries}, {e.id: e.upstream() for e in entries}
    dependents = {key: [other for other in upstream if key in upstream[other]] for key in upstream}
    while True:
        try:
            graphlib.TopologicalSorter(dependents).prepare()
            return dependents
        except graphlib.CycleError as error:
            links = itertools.pairwise(error.args[1])
            dependent, key = max(links, key=lambda link: (link[1] not in needs[link[0]], applied[link[1]]))
            dependents[key].remove(dependent)


def visits(left: Collection[tuple[RunFolder, Entry]]) -> Iterator[tuple[RunFolder, list[str]]]:
    """The runs in the order to sweep them, each with the ids that can go then. Workers may need each other's stacks."""
    # A run that borrowed a stack, or made some that do not outlive it, may have passed values on by hand.
    pending = sorted(left, key=lambda it: (not it[0].outlives_runs, it[1].borrowed, it[1].created), reverse=True)
    while pending:
        run_of = {entry.id: run for run, entry in pending}
        upstream = {entry.id: entry.upstream() for _, entry in pending}
        held = {need for run, entry in pending for need in upstream[entry.id] if run_of.get(need, run) != run}
        while more := {need for key in held & upstream.keys() for need in upstream[key]} - held:
            held |= more
        free = [(run, entry) for run, entry in pending if entry.id not in held] or pending
        # One visit for a whole run keeps its own order best.
        waiting = {run for run, entry in pending if entry.id in held}
        first = min((run for run, _ in free), key=lambda run: run in waiting)
        yield first, (ids := [entry.id for run, entry in free if run == first])
        pending = [(run, entry) for run, entry in pending if entry.id not in ids]


def note_order(workspace: SupervisedWorkspace, command: RunCommand, upstream: Sequence[SupervisedWorkspace]) -> None:
    """Record, before a command, which of `upstream` must outlast this workspace."""
    _take_turn(workspace, command, upstream)
    _note_feeders(workspace, command, upstream)


def _take_turn(workspace: SupervisedWorkspace, command: RunCommand, upstream: Sequence[SupervisedWorkspace]) -> None:
    """An apply moves a stack to the end of the order. `CommandJournal` gives it its first place.

    One that outlives its run moves only to get behind one of `upstream` that this run has applied, and that a sweep
    would destroy before it. A run may stop before it has reached the stacks that must move with it.
    """
    entry, neighbours = workspace.entry, RunFolder(workspace.folder.parent)
    if not command.spec.creates:
        return
    workspace.applied_in_run = turn = command.batch or time.time()
    if entry.applied_at and not entry.kept_in:
        entry.applied_at = turn
        return
    for other in upstream if entry.applied_at else ():
        if other.entry.lender or (other.applied_in_run and other.applied_in_run < turn):
            earlier = neighbours.entry(other.entry.lender) if other.entry.lender else other.entry
            if (
                isinstance(earlier, Entry)
                and earlier.applied_at
                and entry.applied_at
                and entry.applied_at <= earlier.applied_at
            ):
                entry.applied_at = turn


def _note_feeders(workspace: SupervisedWorkspace, command: RunCommand, upstream: Sequence[SupervisedWorkspace]) -> None:
    """Notice that a test has passed one stack's output to another by hand, with no reference to say so.

    The match can be chance, so it only orders teardowns and holds one back. It never causes one.
    """
    entry, context = workspace.entry, command.context
    applied = entry.applied_at or command.batch or time.time()
    earlier = [other for other in upstream if other.entry.lender or (other.entry.applied_at or applied) < applied]
    if not earlier or not command.spec.creates:
        return
    given = json.dumps([context.env.get(name) for name in command.chosen])
    given += "".join((workspace.folder / name).read_text("utf-8", "replace") for name in context.var_files)
    for other in earlier:
        outputs = output_values(other.reader.as_last_read())
        if any(len(text) >= DISTINCTIVE and json.dumps(text)[1:-1] in given for text in texts_in(outputs)):
            entry.fed_by = sorted({*entry.fed_by, other.entry.lender or other.entry.id})
