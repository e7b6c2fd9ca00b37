"""The files that a command writes its output to, and the relay its receipts."""

from __future__ import annotations

from pathlib import Path

from pytest_tfharness.model.events import Event, parse_events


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
        return self.read(stream).decode("utf-8", "replace")

    def events(self) -> list[Event]:
        return parse_events(self.read(self.stdout))
