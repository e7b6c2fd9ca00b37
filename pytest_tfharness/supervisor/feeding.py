"""Notices that a test has passed one stack's output to another by hand, with no reference to say so."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence

from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.redaction import DISTINCTIVE
from pytest_tfharness.model.state import output_values
from pytest_tfharness.model.values import texts_in
from pytest_tfharness.protocol.messages import RunCommand
from pytest_tfharness.supervisor.workspace import SupervisedWorkspace


def note_order(workspace: SupervisedWorkspace, command: RunCommand, upstream: Sequence[SupervisedWorkspace]) -> None:
    """Record, before a command, which of `upstream` must outlast this workspace."""
    _take_turn(workspace, command, upstream)
    _note_feeders(workspace, command, upstream)


def _take_turn(workspace: SupervisedWorkspace, command: RunCommand, upstream: Sequence[SupervisedWorkspace]) -> None:
    """An apply moves a stack to the end of the order. `Accounts` gives it its first place.

    A reused stack moves only to get behind one of `upstream` that this run has applied, and that a sweep would destroy
    before it: a run may stop before it has reached the stacks that must move with it.
    """
    entry, shelf = workspace.entry, RunFolder(workspace.folder.parent)
    if not command.spec.creates:
        return
    workspace.turn = turn = command.batch or time.time()
    if entry.batch and not entry.reuse:
        entry.batch = turn
        return
    for other in upstream if entry.batch else ():
        if other.entry.lender or (other.turn and other.turn < turn):
            earlier = shelf.entry(other.entry.lender) if other.entry.lender else other.entry
            if isinstance(earlier, Entry) and earlier.batch and entry.batch and entry.batch <= earlier.batch:
                entry.batch = turn


def _note_feeders(workspace: SupervisedWorkspace, command: RunCommand, upstream: Sequence[SupervisedWorkspace]) -> None:
    """The match can be chance, so it only orders teardowns and holds one back. It never causes one."""
    entry, context = workspace.entry, command.context
    applied = entry.batch or command.batch or time.time()
    earlier = [other for other in upstream if other.entry.lender or (other.entry.batch or applied) < applied]
    if not earlier or not command.spec.creates:
        return
    given = json.dumps([context.env.get(name) for name in command.chosen])
    given += "".join((workspace.folder / name).read_text("utf-8", "replace") for name in context.var_files)
    for other in earlier:
        outputs = output_values(other.reader.as_last_read())
        if any(len(text) >= DISTINCTIVE and json.dumps(text)[1:-1] in given for text in texts_in(outputs)):
            entry.fed_by = sorted({*entry.fed_by, other.entry.lender or other.entry.id})
