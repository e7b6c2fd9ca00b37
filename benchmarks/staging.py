"""Time the staging of a small stack in a repository of 50,000 unrelated files."""

import os
import statistics
import time
from pathlib import Path

from benchmarks.lab import Lab
from benchmarks.report import Report, spread
from pytest_tfharness.config.staging import stage

FILES = 50_000

STACK = """
module "subject" {
  source = "%s"
}

resource "terraform_data" "banner" {
  input = file("${path.module}/../banner.txt")
}
"""
MODULE = 'resource "random_pet" "name" {}\n'


def make_stack(repository: Path, module: str) -> Path:
    root = repository / "examples/basic"
    (repository / ".git").mkdir(parents=True)
    (root / module).mkdir(parents=True, exist_ok=True)
    (root / module / "main.tf").write_text(MODULE)
    (root / "main.tf").write_text(STACK % module)
    (root.parent / "banner.txt").write_text("hello\n")
    return root


def fill(folder: Path, count: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        os.close(os.open(f"{folder}/file-{number}.txt", os.O_CREAT | os.O_WRONLY, 0o644))


def alone(repository: Path) -> Path:
    return make_stack(repository, "../../modules/pet")


def nested(repository: Path) -> Path:
    for number in range(500):
        fill(repository / f"service-{number // 10}/package-{number}", FILES // 500)
    return alone(repository)


def flat_in_an_ancestor(repository: Path) -> Path:
    fill(repository / "examples", FILES)
    return alone(repository)


def in_a_module_at_the_root(repository: Path) -> Path:
    for number in range(250):
        fill(repository / f"package-{number}", FILES // 250)
    return make_stack(repository, "../..")


def measure(root: Path, scratch: Path, rounds: range) -> list[float]:
    times = []
    for number in rounds:
        start = time.perf_counter()
        staged = stage(root, scratch / f"tree-{number}", tofu=False)
        times.append((time.perf_counter() - start) * 1000)
        assert (staged.root / "../banner.txt").read_text() == "hello\n"
    return times


def run(lab: Lab, report: Report) -> None:
    times, rounds = {}, lab.rounds(15)
    for layout in (alone, nested, flat_in_an_ancestor, in_a_module_at_the_root):
        folder = lab.folder / layout.__name__
        times[layout.__name__.replace("_", " ")] = measure(layout(folder / "repository"), folder / "scratch", rounds)
    report.table(
        "Staging",
        f"Copying a small stack, alone and among {FILES:,} unrelated files. Rounds: {len(rounds)}.",
        ["The other files", "Milliseconds"],
        [["none" if name == "alone" else name, spread(found, 1)] for name, found in times.items()],
    )
    report.at_most("Staging: ms in the slowest layout", max(times.values(), key=statistics.median), 100, 1)
