"""Many stacks: a graph against its critical path, and 100 stacks against 10."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.lab import Lab
from benchmarks.report import Report, ratios, spread

# Each stack's seconds of sleep, and the stacks that it needs.
Graph = Mapping[str, tuple[float, Sequence[str]]]

# The long sleeps lie on different levels, so waiting for a whole level would take 28 s where 16 s is enough.
SLEEPERS: Graph = {
    "e1": (2, []),
    "d1": (2, ["e1"]),
    "c1": (8, []),
    "c2": (4, ["d1"]),
    "c3": (2, []),
    "b1": (2, ["c1"]),
    "b2": (4, ["c1", "c2"]),
    "b3": (8, ["c3"]),
    "a1": (4, ["b1", "b2"]),
    "a2": (4, ["c1", "b3"]),
}

_STACK = """
variable "seconds" {}
variable "upstream" {}

resource "time_sleep" "work" {
  create_duration = "${var.seconds}s"
  triggers        = var.upstream
}

output "id" {
  value = time_sleep.work.id
}
"""

_APPLY = """
import json, sys, time
from pytest_tfharness import Harness

with Harness() as tf:
    stacks = {}
    for name, (seconds, needs) in json.loads(sys.argv[1]).items():
        upstream = {need: stacks[need].ref("id") for need in needs}
        stacks[name] = tf.workspace("stack", name=name, vars={"seconds": seconds, "upstream": upstream})
    started = time.perf_counter()
    results = tf.apply_all(*stacks.values())
    print("applied", len(results), "in", time.perf_counter() - started)
"""


def critical_path(graph: Graph) -> float:
    ends: dict[str, float] = {}
    for name, (seconds, needs) in graph.items():
        ends[name] = seconds + max((ends[need] for need in needs), default=0)
    return max(ends.values())


def tree(size: int) -> Graph:
    return {f"s{number}": (0, [f"s{(number - 1) // 3}"] if number else []) for number in range(size)}


def _apply(lab: Lab, project: Path, graph: Graph) -> tuple[float, float]:
    """Seconds for `apply_all`, and for the whole process."""
    timing = lab.time(project, [sys.executable, "-c", _APPLY, json.dumps(graph)], expect=f"applied {len(graph)} in")
    return float(timing.output.partition(" in ")[2].split()[0]), timing.wall


def run(lab: Lab, report: Report) -> None:
    project = lab.project({"stack/main.tf": _STACK})
    _apply(lab, project, tree(1))
    sleeping, ten, hundred = [], [], []
    for _ in lab.rounds(3):
        sleeping.append(_apply(lab, project, SLEEPERS)[0])
        ten.append(_apply(lab, project, tree(10))[1])
        hundred.append(_apply(lab, project, tree(100))[1])
    path = critical_path(SLEEPERS)
    report.table(
        "Many stacks",
        f"Each stack is one `time_sleep` that takes outputs from those before it. Rounds: {len(ten)}.",
        ["What", "Seconds"],
        [
            [f"`apply_all` of ten sleeping stacks, whose longest chain sleeps {path:g} s", spread(sleeping)],
            ["Whole process that applies and tears down a tree of 10 stacks, with no sleep", spread(ten)],
            ["The same for 100 stacks", spread(hundred)],
        ],
    )
    report.at_most("Graph: time over the critical path", [seconds / path for seconds in sleeping], 1.2)
    report.at_most("Graph: time for 100 stacks over 10", ratios(hundred, ten), 12)
