"""Peak memory of an apply with four AWS aliases, through the relay and with the plain engine."""

import contextlib
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from benchmarks.emulator import moto
from benchmarks.lab import OUR_PLUGINS, BenchmarkFailed, Lab, pytest_command
from benchmarks.report import Report, ratios, spread

_REGIONS = ("us-east-1", "us-west-2", "eu-west-1", "ap-southeast-2")
_ALIAS = """
provider "aws" {{
  alias  = "{0}"
  region = "{0}"
}}

resource "aws_sns_topic" "{0}" {{
  provider = aws.{0}
}}
"""
_TEST = """
def test_stack(tf):
    ws = tf.workspace("stack")
    ws.apply()
    assert len(ws.state) == 4
"""
_SAMPLE_SECONDS = 0.05


def run(lab: Lab, report: Report) -> None:
    project = lab.project({"stack/main.tf": "".join(map(_ALIAS.format, _REGIONS)), "test_stack.py": _TEST})
    plain = lab.project({"main.tf": (project / "stack/main.tf").read_text()})
    engine = str(lab.engine.path)
    lab.time(plain, [engine, "init"])
    peaks: dict[str, list[tuple[float, int]]] = {"Plain engine": [], "Through the relay": []}
    with moto(lab.folder / "moto.log", lab.environment(project)) as aws:
        ours, theirs = {**lab.environment(project), **aws}, {**lab.environment(plain), **aws}
        first = _peak(pytest_command(*OUR_PLUGINS), project, ours, itself=False)
        for _ in lab.rounds(3):
            steps = [_peak([engine, step, "-auto-approve"], plain, theirs) for step in ("apply", "destroy")]
            peaks["Plain engine"].append(max(steps))
            peaks["Through the relay"].append(_peak(pytest_command(*OUR_PLUGINS), project, ours, itself=False))

    megabytes = {name: [size for size, _ in found] for name, found in peaks.items()}
    rows = [[name, spread(megabytes[name], 0), max(count for _, count in found)] for name, found in peaks.items()]
    report.table(
        "Four AWS aliases",
        "An apply and a destroy on moto. Memory is summed over the engine, the providers and the supervisor, which"
        " holds the relay. Pages that they share, such as the provider's code, count once.",
        ["Run", "Peak MB", "Most provider processes"],
        [*rows, ["Through the relay, with no schema cached", f"{first[0]:.0f}", first[1]]],
    )
    times = ratios(megabytes["Through the relay"], megabytes["Plain engine"])
    report.at_most("Four AWS aliases: peak memory, in times the plain engine's", times, 1.3)


def _peak(command: Sequence[str], cwd: Path, env: Mapping[str, str], *, itself: bool = True) -> tuple[float, int]:
    """The most megabytes, and the most providers, that the command's tree of processes held at once."""
    log = cwd.parent / "output"
    megabytes, providers = 0.0, 0
    with (
        log.open("wb") as output,
        psutil.Popen(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as root,
    ):
        while root.poll() is None:
            # A sample during which a process ended is dropped.
            with contextlib.suppress(psutil.NoSuchProcess):
                tree = [each for each in root.children(recursive=True) if each.status() != psutil.STATUS_ZOMBIE]
                if itself:
                    tree.append(root)
                megabytes = max(megabytes, sum(map(_bytes_held, tree)) / 1e6)
                providers = max(providers, sum(each.name().startswith("terraform-prov") for each in tree))
            time.sleep(_SAMPLE_SECONDS)
    if root.returncode:
        raise BenchmarkFailed(f"`{' '.join(command)}` exited with {root.returncode}:\n{log.read_text()[-4000:]}")
    return megabytes, providers


def _bytes_held(process: psutil.Process) -> int:
    """Only Linux divides shared pages among their users. Elsewhere they are left out."""
    memory = process.memory_full_info()
    return getattr(memory, "pss", memory.uss)
