"""Play many of the random sequences of tests/whole/sequences.py. Fails if any leaks or destroys what is not ours."""

import argparse
import contextlib
import json
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hypothesis

from pytest_tfharness.engine.home import remove_tree
from tests import tools
from tests.project import Project
from tests.whole.sequences import play, sequences


def draw(count: int, seed: int) -> list[dict]:
    """Hypothesis makes runs of examples that differ in one detail, so this keeps one in ten."""
    drawn = {}

    @hypothesis.seed(seed)
    @hypothesis.settings(max_examples=10 * count, database=None, deadline=None, phases=[hypothesis.Phase.generate])
    @hypothesis.given(sequences)
    def collect(sequence: dict) -> None:
        drawn[json.dumps(sequence)] = sequence

    collect()
    return random.Random(seed).sample(list(drawn.values()), count)


def run(folder: Path, sequence: dict) -> tuple[list[str], bool]:
    folder.mkdir()
    with contextlib.closing(Project(folder, tools.TERRAFORM)) as project:
        problems, reported = play(project, sequence)
    if problems:
        (folder / "problems.txt").write_text("\n\n".join(problems))
        print(f"{json.dumps(sequence)}: {problems[0].splitlines()[0]}. See {folder}", file=sys.stderr)
    else:
        remove_tree(folder)
    return problems, reported


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=3, help="how many runs go on at once")
    arguments = parser.parse_args()
    top, drawn, table = Path(tempfile.mkdtemp(prefix="sequences-")), draw(arguments.runs, arguments.seed), Counter()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        outcomes = pool.map(run, [top / str(number) for number in range(len(drawn))], drawn)
        for number, (sequence, (problems, reported)) in enumerate(zip(drawn, outcomes, strict=True), 1):
            mode = sequence["providers"]
            table.update({(mode, "runs"): 1, (mode, "reported"): reported, (mode, "faults"): bool(problems)})
            if number % 50 == 0:
                print(f"{number} of {len(drawn)}", file=sys.stderr)
    print("| Providers | Sequences | Ended in a failure that names what is left | Faults |\n|---|---:|---:|---:|")
    for mode in ("relay", "native"):
        print(f"| {mode} | {table[mode, 'runs']} | {table[mode, 'reported']} | {table[mode, 'faults']} |")
    if failed := table["relay", "faults"] + table["native", "faults"]:
        return int(bool(failed))
    remove_tree(top)
    return 0


if __name__ == "__main__":
    sys.exit(main())
