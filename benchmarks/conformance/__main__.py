"""Compare the mocks with the real providers, and print Markdown. Exits with 1 if a target is missed."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.conformance import arns, importers
from benchmarks.conformance.aws import suite as aws
from benchmarks.conformance.kubernetes import suite as kubernetes
from benchmarks.lab import BenchmarkFailed
from pytest_tfharness import HarnessError
from pytest_tfharness.engine.home import Home

# Each takes the options and a scratch folder, prints its findings, and gives whether its targets are met.
PARTS = {
    "aws": aws.run,
    "arns": arns.run,
    "kubernetes": kubernetes.run,
    "importers": lambda options, folder: importers.report(list(importers.PROVIDERS)),
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.conformance", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; default: all")
    parser.add_argument(
        "--stack", dest="stacks", action="append", default=[], help="only this stack of one part; repeatable"
    )
    parser.add_argument("--recordings", type=Path, metavar="DIR", help="keep the real runs here, and reuse them")
    parser.add_argument("--engine", default="terraform@1.15.5", help="as for --tfh-engine; default: %(default)s")
    parser.add_argument("--timeout", type=float, default=900, help="seconds for each command; default: %(default)s")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")
    return options


def main() -> int:
    options, cache = parse(), Home.locate().cache
    with tempfile.TemporaryDirectory(prefix="tfharness-conformance-") as folder:
        # Workspaces that are kept go with this home. It shares only the caches.
        (home := Path(folder, "home")).mkdir()
        (home / "cache").symlink_to(cache)
        os.environ["TFH_HOME"] = str(home)
        try:
            met = [PARTS[name](options, Path(folder)) for name in options.parts or PARTS]
        except (BenchmarkFailed, HarnessError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
