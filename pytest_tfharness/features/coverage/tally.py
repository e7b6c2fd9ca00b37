"""What one process's tests have covered, in terms of the user's own files."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypedDict

from pytest_tfharness.config.module import ModuleCall
from pytest_tfharness.config.outline import Item, Piece, read_pieces, text_of
from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.coverage.inventory import files_under
from pytest_tfharness.features.coverage.verdicts import Finding, Verdict
from pytest_tfharness.model.errors import UsageError


class Progress(TypedDict):
    """Plain data, so that an xdist worker can send it. The keys of `verdicts` come from `part_key`."""

    verdicts: dict[str, int]
    notes: list[str]


def part_key(base: Path, file: Path, key_in_file: str) -> str:
    """A worker on another host has the project in another place, so the file is named from `base`."""
    return f"{os.path.relpath(file, base)!a}:{key_in_file}"


class Tally:
    """Counts the files under `folders`. Any thread may add to it."""

    def __init__(self, folders: Sequence[Path], base: Path) -> None:
        self.files = {Path(os.path.realpath(file)) for file in files_under(folders)}
        self._base = base
        self._verdicts: dict[str, Verdict] = {}
        self._untaken = Progress(verdicts={}, notes=[])
        self._pieces: dict[Path, dict[str, Piece]] = {}
        self._lock = threading.Lock()

    def add(self, findings: Iterable[Finding], origin: Callable[[Path], Path]) -> None:
        """`origin` gives the user's own path for a file in the copy."""
        origins: dict[Path, Path] = {}
        originals: dict[Item, list[Piece]] = {}
        for item, part, verdict in findings:
            if verdict == Verdict.MISSED:
                continue
            if item not in originals:
                origins.update({f: Path(os.path.realpath(origin(f))) for f, _ in item.pieces if f not in origins})
                originals[item] = [own for file, piece in item.pieces if (own := self._original(origins[file], piece))]
            # An override that the test added, or any other change, makes it a different block from the user's.
            if len(originals[item]) == len(item.pieces):
                file, piece = item.holder(part)
                original = originals[item][item.pieces.index((file, piece))]
                key = original.key(original.parts[piece.parts.index(part)])
                self._record(part_key(self._base, origins[file], key), verdict)

    def note(self, text: str) -> None:
        with self._lock:
            self._untaken["notes"].append(text)

    def take(self) -> Progress:
        """What is new since the last call."""
        with self._lock:
            taken, self._untaken = self._untaken, Progress(verdicts={}, notes=[])
            return taken

    def _record(self, key: str, verdict: Verdict) -> None:
        with self._lock:
            if verdict > self._verdicts.get(key, Verdict.MISSED):
                self._verdicts[key] = verdict
                self._untaken["verdicts"][key] = int(verdict)

    def _original(self, file: Path, copied: Piece) -> Piece | None:
        """The block in the user's file that says the same as this one in the copy."""
        if file not in self.files:
            return None
        if file not in self._pieces:
            with swallowed(UsageError):
                self._pieces[file] = {piece.address: piece for piece in read_pieces(file)}
        own = self._pieces.get(file, {}).get(copied.address)
        return own if own and (own.digest == copied.digest or _is_redirected(own, copied)) else None


def _is_redirected(own: Piece, copied: Piece) -> bool:
    """Whether they differ only as `module_sources=` or `stubs=` makes them."""
    if own.block.type != "module":
        return False
    was, now = (ModuleCall.of("", piece.block).path for piece in (own, copied))
    is_ours = "/.tfharness-" in (now or "")
    where = ("source", "version", "providers") if is_ours else ("source", "version")
    return (is_ours or (was is None and now is not None)) and text_of(own.block, where) == text_of(copied.block, where)
