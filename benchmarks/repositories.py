"""Compare seeded random Terragrunt repositories with `terragrunt run --all`. Exits with 1 if any differs."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.home import Home, remove_tree
from tests import tools
from tests.features.terragrunt.random_repositories import compare, draw


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.repositories", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed; default: %(default)s")
    parser.add_argument("--rounds", type=int, default=20, help="how many seeds; default: %(default)s")
    parser.add_argument("--units", type=int, default=4, help="units in a repository; default: %(default)s")
    parser.add_argument("--engine", default="terraform@1.15.5", help="as for --tfh-engine; default: %(default)s")
    parser.add_argument("--terragrunt", type=Path, default=tools.TERRAGRUNT, help="default: %(default)s")
    options = parser.parse_args()
    engine, failed = find_engine(options.engine, Home.locate())[0].path, False
    os.environ["PATH"] = f"{options.terragrunt.absolute().parent}{os.pathsep}{os.environ['PATH']}"
    for seed in range(options.seed, options.seed + options.rounds):
        folder = Path(tempfile.mkdtemp(prefix=f"tfharness-repository-{seed}-")).resolve()
        expected, ours, said = compare(draw(seed, options.units), folder, engine)
        if ours == expected:
            print(f"seed {seed}: the same in {', '.join(sorted(ours))}", flush=True)
            remove_tree(folder)
            continue
        failed = True
        print(f"seed {seed} differs, in {folder}:")
        for name in sorted({name for name, _ in expected.items() ^ ours.items()}):
            print(f"  {name}: expected {expected.get(name)}, and got {ours.get(name)}")
        print(said, flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
