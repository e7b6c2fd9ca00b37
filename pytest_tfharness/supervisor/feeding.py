"""Notices that a test has passed one stack's output to another by hand, with no reference to say so."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable

from pytest_tfharness.model.redaction import DISTINCTIVE
from pytest_tfharness.model.state import output_values
from pytest_tfharness.model.values import texts_in
from pytest_tfharness.protocol.messages import RunCommand
from pytest_tfharness.supervisor.workspace import SupervisedWorkspace


def note_feeders(workspace: SupervisedWorkspace, command: RunCommand, upstream: Iterable[SupervisedWorkspace]) -> None:
    """The match can be chance, so it matters only once this stack has been kept, or its teardown has failed."""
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
