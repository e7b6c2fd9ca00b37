"""The verdict on each part under the measured folders, and the report for the terminal."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config.outline import RULES, Part
from pytest_tfharness.features.coverage.inventory import Inventory
from pytest_tfharness.features.coverage.tally import part_key
from pytest_tfharness.features.coverage.verdicts import Verdict

_WHY_UNSHOWN = {
    "dynamic": "the engine did not show whether it made a block",
    "output": "the engine did not show whether it was evaluated",
    **dict.fromkeys(RULES, "the engine did not show whether this rule was what failed"),
}


@dataclass(frozen=True)
class Row:
    file: Path
    part: Part
    verdict: Verdict

    @property
    def remark(self) -> str:
        """Why it is a gap, or why it is left out."""
        part = self.part
        if self.verdict == Verdict.MISSED:
            return "never failed" if part.kind in RULES else "no block" if part.kind == "dynamic" else "no instance"
        return part.never_shown or _WHY_UNSHOWN.get(part.kind, "the engine did not show whether it had an instance")


@dataclass(frozen=True)
class Score:
    covered: int
    missed: int
    left_out: int

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Score:
        verdicts = [row.verdict for row in rows]
        return cls(*map(verdicts.count, (Verdict.COVERED, Verdict.MISSED, Verdict.UNSHOWN)))

    @property
    def counted(self) -> int:
        return self.covered + self.missed

    def reaches(self, percent: float) -> bool:
        """Having nothing to count is more likely a wrong folder than a success."""
        return 100 * self.covered >= round(percent * self.counted, 6) if self.counted else percent == 0

    def __str__(self) -> str:
        """Rounded down, so that only the whole is 100%."""
        return f"{1000 * self.covered // self.counted / 10:.1f}%" if self.counted else "-"


def rows_of(inventory: Inventory, verdicts: Mapping[str, int], base: Path) -> list[Row]:
    rows = []
    for file, parts in sorted(inventory.parts.items()):
        for key, part in sorted(parts.items(), key=lambda pair: pair[1].line):
            verdict = Verdict.UNSHOWN if part.never_shown else Verdict(verdicts.get(part_key(base, file, key), 0))
            rows.append(Row(file, part, verdict))
    return rows


def by_file(rows: Iterable[Row]) -> dict[Path, list[Row]]:
    files: dict[Path, list[Row]] = {}
    for row in rows:
        files.setdefault(row.file, []).append(row)
    return files


def for_terminal(rows: Sequence[Row], start: Path) -> Iterator[str]:
    """Files are named from `start`."""
    scores = [(_name(file, start), Score.of(own)) for file, own in by_file(rows).items()]
    scores.append(("Total", Score.of(rows)))
    width = max(len(name) for name, _ in scores)
    yield f"{'File':<{width}}  Blocks  Missed  Left out   Cover"
    for name, score in scores:
        yield f"{name:<{width}}  {score.counted:>6}  {score.missed:>6}  {score.left_out:>8}  {score!s:>6}"
    for verdict, heading in ((Verdict.MISSED, "Not covered:"), (Verdict.UNSHOWN, "Left out of the count:")):
        listed = [(f"{_name(row.file, start)}:{row.part.line}", row) for row in rows if row.verdict == verdict]
        if listed:
            yield from ("", heading)
            width = max(len(place) for place, _ in listed)
            yield from (f"  {place:<{width}}  {printable(row.part.name)}: {row.remark}" for place, row in listed)


def printable(text: str) -> str:
    """Without control characters, and without bytes that are not UTF-8."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def _name(file: Path, start: Path) -> str:
    return printable(os.path.relpath(file, start) if file.is_relative_to(start) else str(file))
