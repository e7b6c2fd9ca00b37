"""Run every test before and after seeded random edits. Exits with 1 if `--tfh-changed` leaves out one that changed."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.lab import OUR_PLUGINS, BenchmarkFailed, Lab, pytest_command
from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.home import Home
from tests import tools
from tests.features.changed.random_edits import draw, edit


def printed(lab: Lab, project: Path, *args: str) -> list[list[str]]:
    """The words of each line that names a test."""
    # An edit can keep a file's size and second, and Python would then use the old bytecode.
    env = {**lab.environment(project), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [*pytest_command(*OUR_PLUGINS), *args]
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, timeout=600)
    if done.returncode > 1:
        raise BenchmarkFailed(done.stdout + done.stderr)
    return [line.split() for line in done.stdout.splitlines() if "::" in line]


def results(lab: Lab, project: Path) -> dict[str, str]:
    lines = printed(lab, project, "-rA", "--tb=no", "--show-capture=no")
    return {words[1]: words[0] for words in lines if words[0] in ("PASSED", "FAILED", "ERROR")}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.edits", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first repository's seed; default: %(default)s")
    parser.add_argument("--repositories", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=8, help="sets of edits to each; default: %(default)s")
    parser.add_argument("--engine", default="terraform@1.15.5", help="as for --tfh-engine; default: %(default)s")
    options = parser.parse_args()
    engine = find_engine(options.engine, Home.locate())[0]
    os.environ["PATH"] = f"{tools.TERRAGRUNT.parent}{os.pathsep}{os.environ['PATH']}"
    totals = dict.fromkeys(("edited files", "results", "changed", "left out", "changed and left out"), 0)
    for seed in range(options.seed, options.seed + options.repositories):
        with tempfile.TemporaryDirectory(prefix="tfharness-edits-") as folder:
            lab, repository = Lab(Path(folder).resolve(), engine, tools.MIRROR, options), draw(seed)
            repository.write(project := lab.project({}))
            before = results(lab, project)
            if list(before.values()) != ["PASSED"] * len(repository.tests):
                raise BenchmarkFailed(f"before any edit, not every test of seed {seed} passes: {before}")
            for number in range(options.rounds):
                edited = edit(repository, project, f"{seed}-{number}")
                left_out = before.keys() - {words[0] for words in printed(lab, project, "--co", "--tfh-changed=base")}
                after = results(lab, project)
                changed = {test for test in before if after.get(test) != before[test]}
                for name, found in zip(totals, (edited, before, changed, left_out, changed & left_out), strict=True):
                    totals[name] += len(found)
                missed = "".join(f"; MISSED {test}" for test in sorted(changed & left_out))
                print(f"{seed}-{number}: {len(changed)} changed, {len(left_out)} left out{missed}", *edited, flush=True)
    print(", ".join(f"{name}: {count}" for name, count in totals.items()))
    return int(totals["changed and left out"] > 0)


if __name__ == "__main__":
    sys.exit(main())
