"""The order in which workspaces are torn down."""

from __future__ import annotations

import graphlib
from collections.abc import Collection

from pytest_tfharness.journal.entry import Entry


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
