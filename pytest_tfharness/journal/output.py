"""The files that a command writes its output to, and the relay its receipts."""

from __future__ import annotations

import functools
from pathlib import Path

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.journal.provisioner_output import Excerpt, ProvisionerOutput
from pytest_tfharness.model.events import Event, parse_events

# The bytes of provisioners' output that a `Result` holds: half from the start, and half from the end.
HELD = 8_000_000
_REPORTED = 500_000
_WORTH_REMEMBERING = 1_000_000


class CommandOutput:
    def __init__(self, workspace: Path, number: str) -> None:
        self.number = number
        self.stdout = workspace / "commands" / f"{number}.out"
        self.stderr = self.stdout.with_suffix(".err")
        self.receipts = self.stdout.with_suffix(".receipts")
        self.log = self.stdout.with_suffix(".log")

    @staticmethod
    def read(stream: Path) -> bytes:
        """Nothing, for a command that never started."""
        try:
            return stream.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return b""

    def text(self, stream: Path) -> str:
        """Without what provisioners printed."""
        return self._filtered(stream, tail=0).content.decode("utf-8", "replace")

    def events(self) -> list[Event]:
        """Without what provisioners printed."""
        return parse_events(self._filtered(self.stdout, tail=0).content)

    def for_result(self, spec: CommandSpec) -> tuple[Excerpt, bytes]:
        """Stdout and stderr, for the test. What runs no provisioner prints data, which is never cut."""
        if (spec.provisions or spec.has_own_state) and _size(self.stdout) > HELD:
            return self.follow().excerpt(tail=HELD // 2), self.read(self.stderr)
        return Excerpt(self.read(self.stdout)), self.read(self.stderr)

    def for_report(self) -> tuple[Excerpt, bytes]:
        """Stdout and stderr of a teardown's command, which no test reads: only the log of `--tfh-report` does."""
        return self._filtered(self.stdout, tail=_REPORTED), self.read(self.stderr)

    def follow(self) -> ProvisionerOutput:
        return ProvisionerOutput(self.stdout, allowance=HELD // 2)

    def _filtered(self, stream: Path, tail: int) -> Excerpt:
        if not (size := _size(stream)):
            return Excerpt(b"")
        try:
            return (_shared_filter(stream) if size > _WORTH_REMEMBERING else ProvisionerOutput(stream)).excerpt(tail)
        except FileNotFoundError:
            return Excerpt(b"")


@functools.lru_cache(maxsize=64)
def _shared_filter(stream: Path) -> ProvisionerOutput:
    """Progress, the journal and teardown each ask for the same output. A command's file only ever grows."""
    return ProvisionerOutput(stream)


def _size(stream: Path) -> int:
    try:
        return stream.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return 0
