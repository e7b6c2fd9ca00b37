"""What a process that ran tests knows besides its reports, and how an xdist worker sends that to the controller.

A secret that one worker has learnt can be in another's failure, or in a test's id, so the controller needs them all.
They never go with a report, since other plugins write reports to disk.
"""

from __future__ import annotations

import json
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import pytest

from pytest_tfharness.model import secrets
from pytest_tfharness.model.notes import Note
from pytest_tfharness.testrun.setup import setup_of

_KEY = "tfharness_summary"


@dataclass(frozen=True, repr=False)
class Knowledge:
    notes: list[Note]
    secrets: list[str]

    @classmethod
    def of_this_process(cls, session: pytest.Session) -> Knowledge:
        # A test can fail before it has given its parameters to a stack.
        parameters = secrets.Secrets()
        for item in session.items:
            parameters.learn_named(getattr(getattr(item, "callspec", None), "params", None))
        return cls(setup_of(session.config).summary, [*secrets.ALL.texts, *parameters.texts])

    @classmethod
    def of_worker(cls, node: Any) -> Knowledge | None:
        """None if the worker crashed."""
        if not (sent := getattr(node, "workeroutput", {}).pop(_KEY, None)):
            return None
        notes, texts = json.loads(sent)
        return cls([Note(*note) for note in notes], texts)


class Sender:
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        """After the last teardown, and before xdist sends the worker's output."""
        try:
            return (yield)
        finally:
            known = Knowledge.of_this_process(session)
            # As JSON, since xdist cannot send a text that is not valid Unicode.
            vars(session.config)["workeroutput"][_KEY] = json.dumps([known.notes, known.secrets])
