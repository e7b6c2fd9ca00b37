"""Agreeing, between processes, on who applies a shared stack."""

from __future__ import annotations

import contextlib
import pickle
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_tfharness.journal.group import Group
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.values import digest


def defined_twice(name: str, record: Mapping[str, Any], differing: list[str]) -> UsageError:
    unique = "\n  tf.unique() gives each test and worker another name, so have the stack make its own with random_id."
    return UsageError(
        f'shared stack "{name}" was first defined by {record["test"]}, with different'
        f" {' and '.join(differing)}.\n  Give both the same arguments, or give this one another name."
        + (unique if any(part.startswith("vars") for part in differing) else "")
    )


@dataclass(frozen=True)
class Claim:
    """`definition` has a digest of each argument, by its name."""

    group: Group
    name: str
    engine: str
    definition: Mapping[str, str]

    @property
    def key(self) -> str:
        return digest([self.name, self.engine])

    @contextlib.contextmanager
    def turn(self) -> Iterator[dict[str, Any] | None]:
        """Gives the record of the stack once it is applied, or None if the caller is to apply it now."""
        from filelock import FileLock

        with FileLock(self.group.shared_file(self.key, "lock")).acquire(poll_interval=0.02):
            yield self._await_outcome()

    def announce(self, run: RunFolder, workspace: str, **details: object) -> None:
        record = {"run": run.folder.name, "workspace": workspace, "created": time.time(), **details}
        self.group.announce(self.key, {**record, "definition": self.definition})

    def _await_outcome(self) -> dict[str, Any] | None:
        outcome = self.group.shared_file(self.key, "outcome")
        while record := self.group.record(self.key):
            if differing := [name for name, mark in self.definition.items() if record["definition"][name] != mark]:
                raise defined_twice(self.name, record, differing)
            if outcome.exists():
                if error := pickle.loads(outcome.read_bytes()):
                    raise error
                return record
            # Its worker has died, and that worker's supervisor is finishing the apply.
            if not RunFolder(self.group.home.runs / record["run"]).live and self.group.record(self.key):
                raise HarnessError(f'the process that was applying shared stack "{self.name}" died.')
            time.sleep(0.02)
        return None
