"""What receipts add to a large apply."""

import os
import sys

from benchmarks.lab import PACKAGE_PARENT, Lab
from benchmarks.report import Report, ratios, spread

RESOURCES = 500

_STACK = f'resource "random_pet" "item" {{ count = {RESOURCES} }}'

_APPLY = """
from pytest_tfharness import Harness

with Harness() as tf:
    ws = tf.workspace("stack")
    ws.validate()
    print("applied in", ws.apply().duration)
"""

# Nothing turns receipts off, so the supervisor is patched as it starts.
_WITHOUT = """
from pytest_tfharness.supervisor.commands import relaying

assert relaying.ReceiptWriter
relaying.ReceiptWriter = lambda *arguments: open("{mark}", "w").close()
"""


def run(lab: Lab, report: Report) -> None:
    project = lab.project({"stack/main.tf": _STACK})
    mark, patches = project / "patched", project.parent / "patches"
    patches.mkdir()
    (patches / "sitecustomize.py").write_text(_WITHOUT.format(mark=mark))
    seconds: dict[str, list[float]] = {"with": [], "without": []}
    for number in lab.rounds(7):
        for mode in sorted(seconds, reverse=number % 2 == 1):
            mark.unlink(missing_ok=True)
            env = {"PYTHONPATH": f"{patches}{os.pathsep}{PACKAGE_PARENT}"} if mode == "without" else {}
            output = lab.time(project, [sys.executable, "-c", _APPLY], expect="applied in", env=env).output
            assert mark.exists() == (mode == "without")
            seconds[mode].append(float(output.partition("applied in")[2].split()[0]))
    report.table(
        "Receipts",
        f"An apply that creates {RESOURCES} `random_pet`s through the relay. Rounds: {len(seconds['with'])}.",
        ["Receipts", "Seconds"],
        [[mode, spread(values)] for mode, values in seconds.items()],
    )
    report.at_most("Receipts: an apply with them over one without", ratios(seconds["with"], seconds["without"]), 1.05)
