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
COLUMNS = ["Mixes", "Runs", "Kills", "Left, and named by the sweep", "Left in silence", "Failed last runs"]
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

CLOUD = pathlib.Path(__file__).parent / "cloud"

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
            is_supervisor = any("supervisor.main" in word for word in words)
            if (ending == "engine" and words[1:2] == ["apply"]) or ("supervisor" in ending and is_supervisor):
                process.kill()


def at_rest(project: Project) -> bool:
    return all(row["status"] != "running" for row in json.loads(project.tfharness("list", "--json").stdout))


def play(project: Project, chance: random.Random, usual: float) -> Counter[str]:
    """`usual` is how many seconds an undisturbed run takes."""
    figures = Counter({"Mixes": 1})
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
        figures.update({"Runs": 1, "Kills": run.poll() is None})
        kill(project, run, ending)
        project.finish(run)
        until(lambda: at_rest(project), "the run's last process to give its workspaces back")
    if chance.random() < 0.5 and (last := project.pytest("--tfh-reuse")).returncode:
        figures["Failed last runs"] += 1
        print(last.stdout, file=sys.stderr)
    swept = project.tfharness("sweep", "--yes")
    if left := list((project.folder / "cloud").iterdir()):
        figures["Left, and named by the sweep" if swept.returncode else "Left in silence"] += len(left)
        print(left, swept.stdout, file=sys.stderr)
    return figures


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
    return int(bool(total["Left in silence"] or total["Failed last runs"]))


if __name__ == "__main__":
    sys.exit(main())
