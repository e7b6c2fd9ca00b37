"""The files that a command writes its output to, and the relay its receipts.

What provisioners print has no bound, so it is told from the rest of the output without holding either in memory.
"""

from __future__ import annotations

import functools
import re
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.model.events import Event, parse_events

# The bytes of provisioners' output that a `Result` holds: half from the start, and half from the end.
HELD = 8_000_000
_REPORTED = 500_000
_WORTH_REMEMBERING = 1_000_000
_CHUNK = 1 << 16
_NAME = rb"[\w.\x80-\xff-]|\[\d+\]"
# How each line of a provisioner's output starts, up to its own words: with `-json`, and without.
_PREFIX = (
    rb'\{"@level":"info","@message":"(?:%b|\[\\"(?:[^"\\]|\\u|\\\\\\?.)*?\\"\])+: \([\w-]+\): '
    rb'|(?:\x1b\[\d+m)*(?:%b|\["(?:[^"\\]|\\.)*"\])+ \([\w-]+\):'
) % (_NAME, _NAME)


@dataclass(frozen=True)
class Excerpt:
    content: bytes
    omitted_lines: int = 0


class CommandOutput:
    """The files of the command with that number, in the folder of its workspace."""

    def __init__(self, workspace: Path, number: str) -> None:
        self.number = number
        self.stdout = workspace / "commands" / f"{number}.out"
        self.stderr = self.stdout.with_suffix(".err")
        self.receipts = self.stdout.with_suffix(".receipts")
        self.log = self.stdout.with_suffix(".log")

    @staticmethod
    def read(stream: Path) -> bytes:
        """The whole file, or nothing if the command never started."""
        try:
            return stream.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return b""

    def text(self, stream: Path) -> str:
        """The file as text, without what provisioners printed."""
        return self._filtered(stream, tail=0).content.decode("utf-8", "replace")

    def events(self) -> list[Event]:
        """The engine's events, without what provisioners printed."""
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


class ProvisionerOutput:
    """Follows a file as it grows, and reads each line of it once.

    The first `allowance` bytes that provisioners printed are kept. So is the first line from each resource, since a
    test may be waiting for one.
    """

    def __init__(self, path: Path, allowance: int = 0) -> None:
        self._path = path
        self._allowance = allowance
        self._scanned = 0
        self._prefixes: set[bytes] = set()
        # The start and the end of each stretch that is left out.
        self._gaps: list[list[int]] = []
        self._omitted_lines = 0
        self._lock = threading.Lock()

    def excerpt(self, tail: int = 0) -> Excerpt:
        """All that is kept, and the last `tail` bytes that provisioners printed too."""
        with self._lock, self._path.open("rb") as file:
            self._scan(file)
            gaps, restored = _without_tail(file, self._gaps, tail)
            return Excerpt(_read_around(file, gaps, 0, None), self._omitted_lines - restored)

    def lines_since(self, offset: int) -> tuple[bytes, int]:
        """The whole lines that are kept from there on, and the offset to ask for next."""
        with self._lock, self._path.open("rb") as file:
            self._scan(file)
            return _read_around(file, self._gaps, offset, self._scanned), self._scanned

    def _scan(self, file: BinaryIO) -> None:
        file.seek(self._scanned)
        pattern, prefix = re.compile(_PREFIX), None
        while line := file.readline(_CHUNK):
            start, length = self._scanned, len(line)
            if not line.endswith(b"\n"):
                if not _skip_line(file):
                    return
                length = file.tell() - start
            self._scanned = end = start + length
            if not (prefix and line.startswith(prefix)):
                if not (match := pattern.match(line)):
                    continue
                if (prefix := match[0]) not in self._prefixes:
                    self._prefixes.add(prefix)
                    continue
            self._allowance -= length
            if self._allowance < 0:
                self._omitted_lines += 1
                if self._gaps and self._gaps[-1][1] == start:
                    self._gaps[-1][1] = end
                else:
                    self._gaps.append([start, end])


def _skip_line(file: BinaryIO) -> bool:
    """Says whether the line has an end yet."""
    while part := file.readline(_CHUNK):
        if part.endswith(b"\n"):
            return True
    return False


def _without_tail(file: BinaryIO, gaps: list[list[int]], tail: int) -> tuple[list[list[int]], int]:
    """The gaps less their last whole lines, of `tail` bytes at most, and the number of those lines."""
    gaps, lines = list(gaps), 0
    while gaps and tail > 0:
        start, end = gaps.pop()
        file.seek(start)
        if end - start > tail:
            file.seek(end - tail - 1)
            _skip_line(file)
            gaps.append([start, file.tell()])
        lines += file.read(end - file.tell()).count(b"\n")
        tail -= end - start
    return gaps, lines


def _read_around(file: BinaryIO, gaps: list[list[int]], start: int, end: int | None) -> bytes:
    parts = []
    file.seek(start)
    for gap_start, gap_end in gaps:
        if gap_end > start:
            parts.append(file.read(max(gap_start - start, 0)))
            file.seek(gap_end)
            start = gap_end
    return b"".join([*parts, file.read(-1 if end is None else end - start)])
