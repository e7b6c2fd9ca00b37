"""Time the staging of a small stack in a repository of 50,000 unrelated files. Fails over 100 ms."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from pytest_tfharness.config.staging import stage

FILES = 50_000
RUNS = 15
LIMIT_MS = 100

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


def measure(root: Path, scratch: Path) -> list[float]:
    times = []
    for run in range(RUNS):
        start = time.perf_counter()
        staged = stage(root, scratch / f"tree-{run}", tofu=False)
        times.append((time.perf_counter() - start) * 1000)
        assert (staged.root / "../banner.txt").read_text() == "hello\n"
    return times


def main() -> int:
    slowest = 0.0
    for layout in (alone, nested, flat_in_an_ancestor, in_a_module_at_the_root):
        with tempfile.TemporaryDirectory() as folder:
            times = measure(layout(Path(folder, "repository")), Path(folder, "scratch"))
        median = statistics.median(times)
        slowest = max(slowest, median)
        label = layout.__name__.replace("_", " ")
        print(f"{label:<24} median {median:6.1f} ms   range {min(times):.1f} to {max(times):.1f}, {RUNS} runs")
    if slowest > LIMIT_MS:
        print(f"over the limit of {LIMIT_MS} ms", file=sys.stderr)
    return int(slowest > LIMIT_MS)


if __name__ == "__main__":
    sys.exit(main())
