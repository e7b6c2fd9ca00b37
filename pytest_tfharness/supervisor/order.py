"""The order in which workspaces are torn down."""

from __future__ import annotations

import graphlib
import itertools
from collections.abc import Collection, Iterator, Mapping

from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.runs import RunFolder


def batches(entries: Collection[Entry]) -> list[dict[str, list[str]]]:
    """A stack goes before those that it depends on, and otherwise the last applied goes first.

    A test may pass values between stacks by hand, so only stacks that were applied together, as a graph, are known to
    be safe to destroy together. Each batch maps such stacks' ids to those among them that must go earlier.
    """
    applied = {entry.id: (entry.batch or entry.created, entry.created) for entry in entries}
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
    # A run that borrowed a stack, or stayed off the shelf, may have passed values on by hand.
    pending = sorted(left, key=lambda it: (not it[0].is_shelf, it[1].borrowed, it[1].created), reverse=True)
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
