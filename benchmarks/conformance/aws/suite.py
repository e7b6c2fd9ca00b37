"""Record the stacks on moto where there is no recording, run them under the mock, and compare."""

import argparse
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.conformance import recording
from benchmarks.conformance.aws import sides
from benchmarks.conformance.aws.moto_faults import CORRECTIONS, FIXED_WORDS, LEFT_OUT
from benchmarks.conformance.comparison import Comparison
from benchmarks.conformance.recording import Recording, Stack
from benchmarks.conformance.summary import summarise
from benchmarks.emulator import moto
from benchmarks.lab import BenchmarkFailed
from pytest_tfharness import Harness


def run(options: argparse.Namespace, scratch: Path) -> bool:
    known = sides.stacks()
    if unknown := [name for name in options.stacks if name not in known]:
        raise BenchmarkFailed(f"there is no stack {unknown[0]!r}; choose from {', '.join(known)}")
    stacks = [known[name] for name in dict.fromkeys(options.stacks or known)]
    folder = options.recordings or scratch / "recordings"
    if missing := [stack for stack in stacks if not recording.path_of(folder, stack).exists()]:
        _record_on_moto(missing, folder, options, scratch)

    def mocked(stack: Stack) -> Recording:
        return _in_harness(options, lambda tf: sides.under_mock(tf, stack, options.timeout))

    print("## AWS: the mock against the real provider on moto")
    comparison, failures = Comparison(CORRECTIONS, FIXED_WORDS), []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for stack, mock in zip(stacks, pool.map(mocked, stacks), strict=True):
            comparison.add(recording.load(recording.path_of(folder, stack)), mock)
            failures += [f"- {stack.name}, {error}" for error in recording.errors(mock)]
    print("\n### Types that are left out\n\n| Types | Why |\n|---|---|")
    print(*(f"| {', '.join(types.split())} | {why} |" for types, why in LEFT_OUT.items()), sep="\n")
    if failures:
        print("\n### Commands that failed under the mock\n", *failures, sep="\n")
    return summarise(comparison, every_stack=len(stacks) == len(known)) and not failures


def _record_on_moto(stacks: list[Stack], folder: Path, options: argparse.Namespace, scratch: Path) -> None:
    """Only a run without errors is saved."""

    def record(stack: Stack) -> list[str]:
        found = _in_harness(options, lambda tf: sides.on_moto(tf, stack, variables, options.timeout))
        if not recording.errors(found):
            recording.save(found, recording.path_of(folder, stack))
        return [f"{stack.name}, {error}" for error in recording.errors(found)]

    print(f"Recording on moto: {', '.join(stack.name for stack in stacks)}", file=sys.stderr)
    # The provider mostly sleeps, so all the stacks run at once.
    with moto(scratch / "moto.log", {"PATH": os.environ["PATH"]}) as variables, ThreadPoolExecutor(len(stacks)) as pool:
        failures = [error for errors in pool.map(record, stacks) for error in errors]
    if failures:
        raise BenchmarkFailed("\n".join(["these failed on moto:", *failures]))


def _in_harness(options: argparse.Namespace, take: Callable[[Harness], Recording]) -> Recording:
    # Nothing outlives moto's server and the scratch folder, and a destroy on moto takes minutes or fails.
    with Harness(engine=options.engine, keep="always", grace=5) as tf:
        return take(tf)
