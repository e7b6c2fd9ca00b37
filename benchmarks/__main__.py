"""Run benchmarks, and print Markdown. Exits with 1 if a target is missed."""

import argparse
import os
import platform
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks import (
    aliases,
    changed,
    comparison,
    coverage,
    graph,
    masking,
    memory,
    mocks,
    output,
    receipts,
    reuse,
    scale,
    staging,
    state,
    testfiles,
    units,
    unused,
)
from benchmarks.lab import BenchmarkFailed, Lab
from benchmarks.report import Report
from pytest_tfharness import HarnessError
from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.home import Home

BENCHMARKS = {
    "unused": unused.run,
    "staging": staging.run,
    "state": state.run,
    "graph": graph.run,
    "units": units.run,
    "memory": memory.run,
    "output": output.run,
    "masking": masking.run,
    "aliases": aliases.run,
    "receipts": receipts.run,
    "reuse": reuse.run,
    "changed": changed.run,
    "pet": comparison.run_pet,
    "aws": comparison.run_aws,
    "mocks": mocks.run_plans,
    "mocked-applies": mocks.run_applies,
    "scale": scale.run,
    "testfiles": testfiles.run,
    "coverage": coverage.run,
}


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--rounds", type=positive, help="how often to measure each thing; each has its own default")
    parser.add_argument("--tests", type=positive, help="tests in a run; default: 10 for pet and aws, 200 for memory")
    parser.add_argument("--units", type=positive, help="Terragrunt units in the long chain; default: 30")
    parser.add_argument(
        "--without", action="append", default=[], choices=comparison.OTHERS, help="leave a contender out; repeatable"
    )
    parser.add_argument("--engine", default="terraform@1.15.5", help="as for --tfh-engine; default: %(default)s")
    parser.add_argument("--cpu", action="store_true", help="compare tools by CPU time: for a busy machine")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(BENCHMARKS)}")
    return options


def main() -> int:
    options, home, report = parse(), Home.locate(), Report()
    try:
        engine = find_engine(options.engine, home)[0]
        mirror = Path(os.environ.get("TFH_MIRROR") or home.installed_providers).resolve()
        report.say(
            f"{engine.name} {engine.version}, Python {platform.python_version()}, {platform.system()} on"
            f" {os.cpu_count()} {platform.machine()} cores with {psutil.virtual_memory().total / 1e9:.0f} GB,"
            f" load {os.getloadavg()[0]:.1f}. Figures are medians, with the range in brackets."
        )
        for name in options.names or BENCHMARKS:
            started = time.monotonic()
            with tempfile.TemporaryDirectory(prefix="tfharness-bench-") as folder:
                BENCHMARKS[name](Lab(Path(folder).resolve(), engine, mirror, options), report)
            print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    except (BenchmarkFailed, HarnessError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return int(not report.conclude())


if __name__ == "__main__":
    sys.exit(main())
