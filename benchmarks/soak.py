"""Kill pytest at seeded random moments, and look for leaks and stray processes. Fails on any.

Each run is a real pytest process with a TFH_HOME of its own. Its stack makes twelve files outside the workspace.
An undisturbed run on each engine times the phases. Each later run waits for its phase to begin, and for a random
part of that time, and is then signalled. It counts under the phase that it was really in.
"""

import argparse
import contextlib
import itertools
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.engine.home import remove_tree
from tests import tools
from tests.project import Project, until

PHASES = ["start-up", "init", "apply", "test", "destroy"]
ENGINES = {"Terraform": tools.TERRAFORM, "OpenTofu": tools.TOFU}
# How each is sent, and how many times.
FAULTS = {
    "Ctrl-C": (os.killpg, signal.SIGINT, 1),
    "two Ctrl-Cs": (os.killpg, signal.SIGINT, 2),
    "SIGTERM": (os.kill, signal.SIGTERM, 1),
    "SIGHUP": (os.killpg, signal.SIGHUP, 1),
    "SIGKILL": (os.kill, signal.SIGKILL, 1),
    "SIGKILL of the group": (os.killpg, signal.SIGKILL, 1),
}
CLEAN_AT_EXIT = {"Ctrl-C", "SIGTERM", "SIGHUP"}
COLUMNS = ["Runs", "Had created resources", "Leaks", "Stray processes", "Late cleanups"]
PATIENCE = 90

FILES = {
    "stack/main.tf": """
        variable "cloud" {}
        module "first" {
          source = "./layer"
          folder = "${var.cloud}/first"
        }
        module "second" {
          source     = "./layer"
          folder     = "${var.cloud}/second"
          depends_on = [module.first]
        }
    """,
    "stack/layer/main.tf": """
        variable "folder" {}
        resource "local_file" "this" {
          count    = 6
          filename = "${var.folder}/${count.index}"
          content  = "billed by the hour"
        }
        resource "time_sleep" "settle" {
          create_duration  = "150ms"
          destroy_duration = "150ms"
          depends_on       = [local_file.this]
        }
    """,
    "test_it.py": """
        import pathlib, time

        ROOT = pathlib.Path(__file__).parent

        def test_it(tf):
            (ROOT / "init").touch()
            ws = tf.workspace("stack", vars={"cloud": str(ROOT / "cloud")})
            ws.init()
            (ROOT / "apply").touch()
            ws.apply()
            (ROOT / "test").touch()
            ws.assert_idempotent()
            time.sleep(0.1)
            (ROOT / "destroy").touch()
    """,
}


@dataclass(frozen=True)
class Trial:
    engine: str
    fault: str
    phase: str
    # How far into the phase, from 0 to 1, and the seconds between two signals.
    part: float
    gap: float
    cold_cache: bool


def trials(count: int, seed: int) -> list[Trial]:
    chance = random.Random(seed)
    kinds = itertools.cycle(itertools.product(FAULTS, ENGINES, PHASES))
    return [
        Trial(engine, fault, phase, chance.random(), chance.uniform(0.001, 0.3), chance.random() < 0.2)
        for fault, engine, phase in itertools.islice(kinds, count)
    ]


def prepare(folder: Path, engine: str) -> Project:
    folder.mkdir()
    project = Project(folder, ENGINES[engine])
    project.write(FILES)
    return project


def phase_of(project: Project) -> str:
    return next((phase for phase in reversed(PHASES) if (project.folder / phase).exists()), PHASES[0])


def resources(project: Project) -> list[str]:
    return [name for _, _, names in os.walk(project.folder / "cloud") for name in names]


def time_phases(folder: Path, engine: str) -> dict[str, float]:
    project, started = prepare(folder, engine), time.time()
    if (result := project.pytest()).returncode:
        sys.exit(f"an undisturbed run failed:\n{result.stdout}")
    marks = [started, *((project.folder / phase).stat().st_mtime for phase in PHASES[1:]), time.time()]
    return {phase: end - start for phase, (start, end) in zip(PHASES, itertools.pairwise(marks), strict=True)}


def run(project: Project, trial: Trial, seconds: float) -> tuple[str, Counter[str]] | None:
    """The phase that was hit and the figure for each column, or None if pytest had already exited."""
    if trial.cold_cache:
        (project.home / "cache").unlink()
    process = project.start("pytest")
    begun = PHASES[PHASES.index(trial.phase) :]
    until(lambda: phase_of(project) in begun or process.poll() is not None, trial.phase)
    time.sleep(trial.part * seconds)
    if process.poll() is not None:
        return None
    phase = phase_of(project)
    send, number, times = FAULTS[trial.fault]
    for nth in range(times):
        time.sleep(trial.gap * nth)
        # Not yet reaped, so the id is still its own.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            send(process.pid, number)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(PATIENCE)
    late = trial.fault in CLEAN_AT_EXIT and bool(resources(project))
    limit = time.monotonic() + PATIENCE
    while project.processes() and time.monotonic() < limit:
        time.sleep(0.2)
    created, leaked = (project.folder / "cloud").exists(), bool(resources(project) or project.workspaces())
    return phase, Counter(dict(zip(COLUMNS, [1, created, leaked, len(project.processes()), late], strict=True)))


def run_until_hit(folder: Path, trial: Trial, seconds: float) -> tuple[str, Counter[str]]:
    """A run that was quicker than the timed one, and escaped, is repeated with the signal brought forward."""
    for halvings in range(8):
        remove_tree(folder)
        with contextlib.closing(prepare(folder, trial.engine)) as project:
            if outcome := run(project, trial, seconds / 2**halvings):
                return outcome
    sys.exit(f"pytest keeps ending before it can be signalled: see {folder}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2, help="how many runs go on at once")
    arguments = parser.parse_args()
    # Started in the background or under nohup, we would pass these on as ignored.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    top = Path(tempfile.mkdtemp(prefix="soak-"))
    durations = {}
    for engine in ENGINES:
        time_phases(top / f"{engine}-warm-up", engine)
        # As many at once as later, or the phases would seem shorter than they will be.
        with ThreadPoolExecutor(arguments.jobs) as pool:
            copies = [top / f"{engine}-{job}" for job in range(arguments.jobs)]
            *_, durations[engine] = pool.map(time_phases, copies, itertools.repeat(engine))
    table = {phase: Counter[str]() for phase in PHASES}
    failed = False
    planned = trials(arguments.runs, arguments.seed)
    folders = [top / str(number) for number in range(1, len(planned) + 1)]
    seconds = [durations[trial.engine][trial.phase] for trial in planned]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        outcomes = pool.map(run_until_hit, folders, planned, seconds)
        for folder, trial, (phase, figures) in zip(folders, planned, outcomes, strict=True):
            table[phase] += figures
            if problems := [column for column in COLUMNS[2:] if figures[column]]:
                failed = True
                print(f"{trial}: {', '.join(problems)}. See {folder}", file=sys.stderr)
            else:
                remove_tree(folder)
            if int(folder.name) % 20 == 0:
                print(f"{folder.name} of {arguments.runs}", file=sys.stderr)
    print(f"| Phase | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}")
    for phase, figures in [*table.items(), ("all", sum(table.values(), Counter[str]()))]:
        print(f"| {phase} | {' | '.join(str(figures[column]) for column in COLUMNS)} |")
    if not failed:
        remove_tree(top)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
