"""Reading a large state through `ws.state`."""

import json
import sys
from pathlib import Path

from benchmarks.lab import Lab
from benchmarks.report import Report, ratios, spread

SIZES = (1_000, 10_000, 20_000)

_STACK = """
resource "terraform_data" "item" {
  input = {
    name = "item-NUMBER"
    arn  = "arn:aws:service:us-east-1:123456789012:item/NUMBER"
    tags = { team = "platform", stage = "test", number = "NUMBER" }
    ports = [80, 443, 8080]
  }
}
"""

_MAKE = """
import shutil
from pytest_tfharness import Harness

with Harness() as tf:
    ws = tf.workspace("stack")
    ws.apply()
    shutil.copy(ws.path / "terraform.tfstate", "one.tfstate")
"""

_READ = """
import json, resource, shutil, sys, time
from pytest_tfharness import Harness

with Harness() as tf:
    ws = tf.workspace("stack")
    ws.validate()
    empty = (file := ws.path / "terraform.tfstate").read_bytes()
    shutil.copy(sys.argv[1], file)
    started = time.perf_counter()
    names = {found["input"]["name"] for found in ws.state.values()}
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    file.write_bytes(empty)
print("read", len(names), "in", json.dumps([seconds, peak / 1e6]))
"""


def _multiplied(state: Path, size: int) -> Path:
    """One resource that the engine wrote, repeated under other names."""
    raw = json.loads(state.read_bytes())
    [block] = raw.pop("resources")
    head, text = json.dumps(raw, indent=2).removesuffix("}"), json.dumps({**block, "name": "item_NUMBER"}, indent=2)
    path = state.with_name(f"{size}.tfstate")
    # Piece by piece: on Linux a child's peak memory starts from its parent's.
    with path.open("w") as file:
        file.write(f'{head},"resources": [')
        file.writelines("," * bool(number) + text.replace("NUMBER", str(number)) for number in range(size))
        file.write("]}")
    return path


def run(lab: Lab, report: Report) -> None:
    project = lab.project({"stack/main.tf": _STACK})
    lab.time(project, [sys.executable, "-c", _MAKE])
    files = {size: _multiplied(project / "one.tfstate", size) for size in SIZES}
    seconds: dict[int, list[float]] = {size: [] for size in SIZES}
    peaks: dict[int, list[float]] = {size: [] for size in SIZES}
    for _ in lab.rounds(5):
        for size, file in files.items():
            output = lab.time(project, [sys.executable, "-c", _READ, str(file)], expect=f"read {size} in").output
            took, peak = json.loads(output.partition(" in ")[2].splitlines()[0])
            seconds[size].append(took)
            peaks[size].append(peak)
    report.table(
        "Reading a large state",
        f"`ws.state`, and an attribute of every resource, in a new process. Rounds: {len(seconds[SIZES[0]])}.",
        ["Resources", "File MB", "Seconds", "Peak MB of the process"],
        [
            [f"{size:,}", f"{file.stat().st_size / 1e6:.1f}", spread(seconds[size], 3), spread(peaks[size], 0)]
            for size, file in files.items()
        ],
    )
    report.at_most("State: seconds for 10,000 resources", seconds[10_000], 1)
    report.at_most("State: peak MB for 10,000 resources", peaks[10_000], 300, 0)
    report.at_most("State: time for 20,000 over 10,000 (linear is 2)", ratios(seconds[20_000], seconds[10_000]), 2.5)
