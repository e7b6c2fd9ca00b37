"""Time the staging of a small stack in a repository of 50,000 unrelated files."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from benchmarks.lab import Lab
from benchmarks.report import Report, ratios, spread
from pytest_tfharness.engine.home import Home, remove_tree
from pytest_tfharness.staging.making import stage
from pytest_tfharness.staging.spares import recycle
from pytest_tfharness.staging.staged import Staged
from pytest_tfharness.staging.widening import widen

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
PROVISIONER = """
resource "terraform_data" "build" {
  provisioner "local-exec" { command = "make" }
}
"""

T = TypeVar("T")


def make_stack(repository: Path, module: str) -> Path:
    root = repository / "examples/basic"
    (root / module).mkdir(parents=True, exist_ok=True)
    root.mkdir(exist_ok=True)
    (root / module / "main.tf").write_text(MODULE)
    (root / "main.tf").write_text(STACK % module)
    (root.parent / "banner.txt").write_text("hello\n")
    subprocess.run(["git", "init", "-q"], cwd=repository, check=True, capture_output=True)
    return root


def fill(folder: Path, count: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / f"file-{number}.txt").write_text("pass\n")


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


def timed(times: list[float], action: Callable[..., T], *args: object, **keywords: object) -> T:
    start = time.perf_counter()
    result = action(*args, **keywords)
    times.append((time.perf_counter() - start) * 1000)
    return result


def check(staged: Staged) -> None:
    assert (staged.root / "../banner.txt").read_text() == "hello\n"


def confined(roots: dict[str, Path], scratch: Path, rounds: range, report: Report) -> None:
    times: dict[str, list[float]] = {name: [] for name in roots}
    for name, root in roots.items():
        for number in rounds:
            check(timed(times[name], stage, root, scratch / f"{name}-{number}", tofu=False))
    report.table(
        "Staging",
        f"Copying a confined stack, alone and among {FILES:,} unrelated files. Rounds: {len(rounds)}.",
        ["The other files", "Milliseconds"],
        [["none" if name == "alone" else name.replace("_", " "), spread(found, 1)] for name, found in times.items()],
    )
    report.at_most("Staging: ms in the slowest layout", max(times.values(), key=statistics.median), 100, 1)


def reaching(root: Path, scratch: Path, rounds: range, report: Report) -> None:
    (root / "build.tf").write_text(PROVISIONER)
    repository, home = root.parents[1], Home(scratch / "runs", scratch / "cache")
    for args in (["add", "-A"], ["-c", "user.name=b", "-c", "user.email=b@example.test", "commit", "-qm", "all"]):
        subprocess.run(["git", "-c", "gc.auto=0", *args], cwd=repository, check=True, capture_output=True)
    plain, first, later, recycled, checked = ([] for _ in range(5))
    for number in rounds:
        # Each starts with nothing waiting to be written. Nothing is deleted meanwhile, which slows ext4's next creates.
        os.sync()
        timed(plain, subprocess.run, ["cp", "-a", repository, scratch / f"plain-{number}"], check=True)
        os.sync()
        staged = timed(first, stage, root, scratch / f"first-{number}", tofu=False, home=home)
    os.sync()
    for number in range(3 * len(rounds)):
        (staged.root / "../banner.txt").write_text("changed by a test\n")
        timed(recycled, recycle, staged.tree, home)
        staged = timed(later, stage, root, scratch / f"later-{number}", tofu=False, home=home)
        check(timed(checked, widen, staged))
    remove_tree(scratch)
    rows = {
        "`cp -a`": plain,
        "The first copy": first,
        "Each later copy": later,
        "Clearing a copy for reuse, at teardown": recycled,
        "Looking for new reach, before each command": checked,
    }
    report.table(
        "",
        f"The same stack with a provisioner, among the nested files, all committed. Rounds: {len(rounds)}.",
        ["Step", "Milliseconds"],
        [[name, spread(found, 1)] for name, found in rows.items()],
    )
    report.at_most("Staging: the first whole copy, against cp -a", ratios(first, plain), 1)
    report.at_most("Staging: ms for each later whole copy", later, 500, 0)


def run(lab: Lab, report: Report) -> None:
    layouts = (alone, nested, flat_in_an_ancestor, in_a_module_at_the_root)
    roots = {layout.__name__: layout(lab.folder / layout.__name__) for layout in layouts}
    confined(roots, lab.folder / "confined", lab.rounds(15), report)
    (lab.folder / "reaching").mkdir()
    reaching(roots["nested"], lab.folder / "reaching", lab.rounds(3), report)
