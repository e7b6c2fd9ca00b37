"""Record the stacks on a real API server where there is no recording, run them under the mock, and compare."""

import argparse
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.conformance import recording
from benchmarks.conformance.comparison import Comparison
from benchmarks.conformance.kubernetes.cluster import CHART, cluster
from benchmarks.conformance.kubernetes.varying import CORRECTIONS, comparable
from benchmarks.conformance.recording import STEPS, Recording, Stack
from benchmarks.conformance.summary import summarise
from benchmarks.lab import BenchmarkFailed
from pytest_tfharness import Harness

_FOLDER = Path(__file__).parent
_NO_CLUSTER = {"host": "https://cluster.invalid", "authority": "", "token": "none", "charts": "https://charts.invalid"}


def stacks() -> dict[str, Stack]:
    shared = [_FOLDER / "common.tf", *sorted(CHART.rglob("*.yaml"))]
    files = {str(path.relative_to(_FOLDER)): path.read_text("utf-8") for path in shared}
    return {
        path.stem: Stack(f"kubernetes-{path.stem}", {**files, "main.tf": path.read_text("utf-8")})
        for path in sorted(_FOLDER.glob("stacks/*.tf"))
    }


def run(options: argparse.Namespace, scratch: Path) -> bool:
    known = stacks()
    if unknown := [name for name in options.stacks if name not in known]:
        raise BenchmarkFailed(f"there is no stack {unknown[0]!r}; choose from {', '.join(known)}")
    chosen = [known[name] for name in dict.fromkeys(options.stacks or known)]
    folder = options.recordings or scratch / "recordings"
    if missing := [stack for stack in chosen if not recording.path_of(folder, stack).exists()]:
        _record_on_cluster(missing, folder, options, scratch)

    print("## Kubernetes and Helm: the mock against the real providers on a real API server")
    comparison, failures = Comparison(CORRECTIONS, ()), []
    for stack in chosen:
        mock = _take(stack, options, _NO_CLUSTER, mock="all")
        comparison.add(comparable(recording.load(recording.path_of(folder, stack))), comparable(mock))
        failures += [f"- {stack.name}, {error}" for error in recording.errors(mock)]
    if failures:
        print("\n### Commands that failed under the mock\n", *failures, sep="\n")
    return summarise(comparison, every_stack=not options.stacks) and not failures


def _record_on_cluster(stacks: list[Stack], folder: Path, options: argparse.Namespace, scratch: Path) -> None:
    """Only a run without errors is saved."""

    def record(stack: Stack) -> list[str]:
        found = _take(stack, options, variables, env={"HOME": str(scratch)})
        if not recording.errors(found):
            recording.save(found, recording.path_of(folder, stack))
        return [f"{stack.name}, {error}" for error in recording.errors(found)]

    print(f"Recording on an API server: {', '.join(stack.name for stack in stacks)}", file=sys.stderr)
    with cluster(scratch / "cluster") as variables, ThreadPoolExecutor(len(stacks)) as pool:
        failures = [error for errors in pool.map(record, stacks) for error in errors]
    if failures:
        raise BenchmarkFailed("\n".join(["these failed on the API server:", *failures]))


def _take(stack: Stack, options: argparse.Namespace, variables: Mapping[str, str], **side: object) -> Recording:
    # Nothing outlives the API server and the scratch folder.
    with Harness(engine=options.engine, keep="always", grace=5) as tf:
        ws = tf.workspace(files=stack.files, vars={"step": STEPS[0], "cluster": variables}, name=stack.name, **side)
        return recording.record(ws, options.timeout)
