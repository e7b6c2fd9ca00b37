"""Play seeded random mixes of `--tfh-reuse` runs, edits and kills, and then sweep. Fails on a silent leak."""

import argparse
import contextlib
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil

from tests import tools
from tests.project import Project, until

ENGINES = {"Terraform": tools.TERRAFORM, "OpenTofu": tools.TOFU}
ENDINGS = ["none", "Ctrl-C", "pytest", "engine", "supervisor", "pytest and supervisor", "sweep"]
COLUMNS = ["Mixes", "Runs", "Cut short", "Second sweeps", "Files without a receipt", "Other files left", "Failed runs"]
UNREPORTED = ": its creation started, and the provider died before it reported on it"
STACK = """
variable "cloud" {{}}
variable "name" {{}}
variable "upstream" {{ default = "" }}
resource "local_file" "first" {{
  count    = {count}
  filename = "${{var.cloud}}/${{var.name}}-{edit}-${{count.index}}"
  content  = var.upstream
}}
resource "time_sleep" "settle" {{
  create_duration = "100ms"
  triggers        = {{ files = join(",", local_file.first[*].filename) }}
}}
resource "local_file" "last" {{
  filename = "${{var.cloud}}/${{var.name}}-last"
  content  = time_sleep.settle.id
}}
output "name" {{ value = local_file.last.filename }}
"""
TESTS = """
import pathlib
import pytest

CLOUD = str(pathlib.Path(__file__).parent / "cloud")

@pytest.mark.parametrize("side", "ab")
def test_it(tf, side):
    base = tf.shared("base", "stack", vars={"cloud": CLOUD, "name": "base"})
    app = tf.workspace("stack", vars={"cloud": CLOUD, "name": tf.unique(side), "upstream": base.ref("name")})
    app.apply()
    assert pathlib.Path(app.outputs["name"]).exists()
"""


def kill(project: Project, run: subprocess.Popen[bytes], ending: str) -> None:
    if ending == "Ctrl-C":
        run.send_signal(signal.SIGINT)
    if "pytest" in ending or ending == "sweep":
        run.kill()
    for process in project.processes():
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()
            is_supervisor = any("run_supervisor" in word for word in words)
            if (ending == "engine" and words[1:2] == ["apply"]) or ("supervisor" in ending and is_supervisor):
                process.kill()


def at_rest(project: Project) -> bool:
    return all(row["status"] != "running" for row in json.loads(project.tfharness("list", "--json").stdout))


def address_of(file: Path) -> str:
    ending = file.name.rpartition("-")[2]
    return "local_file.last" if ending == "last" else f"local_file.first[{ending}]"


def sweep(project: Project, relay_died: bool) -> Counter[str]:
    """Only a create that the relay's death cut short may stop the first sweep, or leave its own file."""
    figures = Counter[str]()
    first = last = project.tfharness("sweep", "--yes")
    if relay_died and UNREPORTED in first.stdout:
        figures["Second sweeps"] += 1
        last = project.tfharness("sweep", "--yes", "--forget-unrecorded")
    figures["Failed runs"] += bool(last.returncode)
    left = list((project.folder / "cloud").iterdir())
    for file in left:
        named = relay_died and address_of(file) + UNREPORTED in first.stdout
        figures["Files without a receipt" if named else "Other files left"] += 1
    if figures["Failed runs"] or figures["Other files left"]:
        print(left, first.stdout, last.stdout, file=sys.stderr)
    return figures


def play(project: Project, chance: random.Random, usual: float) -> Counter[str]:
    """`usual` is how many seconds an undisturbed run takes."""
    figures, relay_died = Counter({"Mixes": 1}), False
    for step in range(chance.randint(2, 5)):
        if chance.random() < 0.7:
            project.write({"stack/main.tf": STACK.format(count=chance.randint(1, 4), edit=step)})
        ending, flags = chance.choice(ENDINGS), chance.choice([[], [], ["-k", "b]"], ["-n2"]])
        if ending == "sweep":
            run = project.start("pytest_tfharness", "sweep", "--yes")
        else:
            run = project.start("pytest", "--tfh-reuse", *flags)
        with contextlib.suppress(subprocess.TimeoutExpired):
            run.wait(None if ending == "none" else usual * chance.uniform(0.15, 1))
        figures.update({"Runs": 1, "Cut short": run.poll() is None})
        kill(project, run, ending)
        relay_died |= "supervisor" in ending
        project.finish(run)
        until(lambda: at_rest(project), "the run's last process to give its workspaces back")
    if chance.random() < 0.5 and (last := project.pytest("--tfh-reuse")).returncode:
        figures["Failed runs"] += 1
        print(last.stdout, file=sys.stderr)
    return figures + sweep(project, relay_died)


@contextlib.contextmanager
def new_project(engine: Path) -> Iterator[Project]:
    with tempfile.TemporaryDirectory(prefix="reuse-") as top, contextlib.closing(Project(Path(top), engine)) as project:
        project.write({"test_it.py": TESTS, "stack/main.tf": STACK.format(count=2, edit=0)})
        (project.folder / "cloud").mkdir()
        yield project


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=60, help="how many mixes to play")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    total = Counter[str]()
    print(f"| Engine | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}")
    for name, engine in ENGINES.items():
        with new_project(engine) as project:
            started = time.monotonic()
            project.pytest("--tfh-reuse")
            row, usual = Counter[str](), time.monotonic() - started
        for number in range(arguments.runs // 2):
            with new_project(engine) as project:
                row += play(project, random.Random(f"{arguments.seed} {name} {number}"), usual)
        print(f"| {name} | {' | '.join(str(row[column]) for column in COLUMNS)} |", flush=True)
        total += row
    return int(bool(total["Other files left"] or total["Failed runs"]))


if __name__ == "__main__":
    sys.exit(main())
