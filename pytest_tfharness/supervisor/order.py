"""The order in which workspaces are torn down."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Iterator

from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.runs import RunFolder


def batches(entries: Collection[Entry]) -> list[list[Entry]]:
    """Last applied first. A test may pass values between stacks by hand, so only stacks that were applied
    together, as a graph, are known to be safe to destroy together."""
    when = {entry.id: entry.batch or entry.created for entry in entries}
    for _ in entries:
        late = {e.id: when[need] for e in entries for need in e.needs if when.get(need, 0) > when[e.id]}
        if not late:
            break
        when.update(late)
    found: dict[float, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: (when[entry.id], entry.created), reverse=True):
        found.setdefault(when[entry.id], []).append(entry)
    return list(found.values())


def dependents_in(batch: Collection[Entry]) -> dict[str, list[str]]:
    """Maps each id to those that must go before it. Of stacks that have fed each other, the last applied goes first."""
    dependents = {entry.id: [other.id for other in batch if entry.id in other.needs] for entry in batch}
    applied = {entry.id: (entry.batch or 0, entry.created) for entry in batch}
    while True:
        try:
            graphlib.TopologicalSorter(dependents).prepare()
            return dependents
        except graphlib.CycleError as error:
            cycle = error.args[1]
            last = max(range(1, len(cycle)), key=lambda index: applied[cycle[index]])
            dependents[cycle[last]].remove(cycle[last - 1])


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
