"""Has coverage.py write the HTML, XML and LCOV reports, in a process of its own.

Its state is global, and it reads `COVERAGE_*` variables. In this process it would share both with pytest-cov.
"""

from __future__ import annotations

import functools
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_tfharness.config import files
from pytest_tfharness.config.syntax import Block
from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.coverage.report import Row, by_file, printable
from pytest_tfharness.features.coverage.verdicts import Verdict
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.redaction import MASK
from pytest_tfharness.model.secrets import Secrets

_MADE_SENSITIVE = re.compile(r'\bsensitive\(\s*"((?:[^"\\\n]|\\.)*)"\s*\)')


def source_lines(file: Path) -> list[str]:
    """The lines of a file, split as the engine numbers them."""
    text = files.read_bytes(file, file).decode("utf-8-sig", "replace")
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]


def masked_lines(file: Path, known: Secrets) -> dict[int, str]:
    """Maps the index of each line that has one of these secrets to that line with the secret masked."""
    with swallowed(UsageError):
        lines = source_lines(file)
        # A secret can go over several lines.
        intact = set(known.mask("\n".join(lines)).split("\n"))
        changed = {index: known.mask(line) for index, line in enumerate(lines) if line not in intact}
        return {index: MASK if text == lines[index] else text for index, text in changed.items()}
    return {}


def publish(
    rows: Sequence[Row],
    targets: Sequence[tuple[str, Path]],
    start: Path,
    masks: Mapping[Path, Sequence[Mapping[int, str]]],
) -> None:
    """Files are named from `start`. `masks` has the `masked_lines` of each process that ran tests."""
    pages = {printable(str(file)): _page(file, own, masks.get(file, ())) for file, own in by_file(rows).items()}
    order = {"pages": pages, "targets": [(kind, str(path)) for kind, path in targets]}
    env = {name: value for name, value in os.environ.items() if not name.startswith(("COVERAGE_", "COV_CORE_"))}
    done = subprocess.run(
        [sys.executable, "-P", str(Path(__file__).with_name("report_script.py"))],
        input=json.dumps(order).encode(),
        cwd=start,
        env=env,
        capture_output=True,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise HarnessError(f"cannot write the coverage report: {said}")


def _page(file: Path, rows: Sequence[Row], masks: Iterable[Mapping[int, str]]) -> dict[str, Any]:
    lines, hidden = source_lines(file), dict[int, str]()
    for mask in (*masks, masked_lines(file, _secrets_in(file.parent))):
        for index, text in mask.items():
            # Each process has hidden the secrets that it knew of.
            hidden[index] = text if hidden.get(index, text) == text else MASK
    verdicts: dict[int, list[Verdict]] = {}
    remarks: dict[int, list[str]] = {}
    for row in rows:
        verdicts.setdefault(row.part.line, []).append(row.verdict)
        if row.verdict != Verdict.COVERED:
            remark = f"left out: {row.remark}" if row.verdict == Verdict.UNSHOWN else row.remark
            remarks.setdefault(row.part.line, []).append(remark)
    counted = {line for line, found in verdicts.items() if set(found) != {Verdict.UNSHOWN}}
    return {
        "text": [
            (hidden.get(at, line), "; ".join(dict.fromkeys(remarks.get(at + 1, ())))) for at, line in enumerate(lines)
        ],
        "counted": sorted(counted),
        "covered": [line for line in counted if Verdict.MISSED not in verdicts[line]],
        "left_out": sorted(verdicts.keys() - counted),
    }


@functools.cache
def _secrets_in(folder: Path) -> Secrets:
    """The secrets that a module's own text gives away. They matter for a module that no test has reached."""
    known, blocks = Secrets(), list[Block]()
    for file in (folder / name for name in files.names_in(folder) if files.is_configuration(name)):
        with swallowed(UsageError):
            blocks += files.parse(data := files.read_bytes(file, file), file).body.walk()
            known.learn(_MADE_SENSITIVE.findall(data.decode(errors="replace")))
    # An override file can mark a block of another file.
    marked = {(b.type, b.labels) for b in blocks if b.value("sensitive") or b.value("ephemeral")}
    for block in blocks:
        if (block.type, block.labels) in marked:
            known.learn([block.value("default"), block.value("value")])
        if block.type == "variable" and block.labels:
            known.learn_named({block.labels[0]: block.value("default")})
        _learn_named(known, {name: found.value for name, found in block.attributes.items()})
    return known


def _learn_named(known: Secrets, value: object) -> None:
    if isinstance(value, dict):
        # In JSON, an expression is text too.
        known.learn_named({name: item for name, item in value.items() if "${" not in str(item)})
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _learn_named(known, item)
