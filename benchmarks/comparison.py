"""Ten tests under this plugin and under the other tools, taking turns within each round."""

import importlib.util
import sys
from collections import defaultdict
from collections.abc import Mapping

from benchmarks.contenders import AWS, CONTENDERS, PET
from benchmarks.emulator import moto
from benchmarks.lab import BenchmarkFailed, Lab
from benchmarks.report import Report, ratios, spread

OTHERS = [name for name in CONTENDERS if name != "relay"]
_MODULES = {"tftest": "tftest", "pytest-terraform": "pytest_terraform"}

# Seconds for each test, round by round, by contender and by "cold" or "warm".
Times = Mapping[tuple[str, str], list[float]]


def run_pet(lab: Lab, report: Report) -> None:
    times = _compare(lab, report, "One random_pet", PET, lab.rounds(5), {})
    _targets(report, "Pet", times, {"tftest": 5, "terraform-test": 1.5})


def run_aws(lab: Lab, report: Report) -> None:
    with moto(lab.folder / "moto.log", lab.environment(lab.project({}))) as env:
        times = _compare(lab, report, "A pet, an SSM parameter and an SNS topic, on moto", AWS, lab.rounds(3), env)
    _targets(report, "AWS", times, {"tftest": 10, "terraform-test": 2})


def _compare(lab: Lab, report: Report, title: str, stack: str, rounds: range, env: Mapping[str, str]) -> Times:
    names = [name for name in CONTENDERS if name not in lab.options.without]
    for name in _MODULES.keys() & names:
        if not importlib.util.find_spec(_MODULES[name]):
            raise BenchmarkFailed(f"{name} is not installed. Use `scripts/tox -e bench`, or pass --without {name}.")
    tests, times = lab.options.tests or 10, defaultdict(list)

    # Whoever came first would pay for reading the binaries from disk, and for moto's imports.
    opener = CONTENDERS["relay"](str(lab.engine.path), 1)
    lab.time(lab.project({"stack/main.tf": stack, **opener.files}), opener.command, env=env)

    for number in rounds:
        shift = number % len(names)
        for name in names[shift:] + names[:shift]:
            contender = CONTENDERS[name](str(lab.engine.path), tests)
            project = lab.project({"stack/main.tf": stack, **contender.files})
            for heat, first in (("cold", contender.once), ("warm", ())):
                timing = lab.time(project, *first, contender.command, expect=f"{tests} passed", env=env)
                times[name, heat].append((timing.cpu if lab.options.cpu else timing.wall) / tests)
                print(
                    f"round {number + 1}, {name}, {heat}: {timing.wall:.1f} s, {timing.cpu:.1f} s CPU", file=sys.stderr
                )

    def cells(name: str, heat: str) -> list[str]:
        against = spread(ratios(times[name, heat], times["relay", heat]), 1) if name != "relay" else "1"
        return [spread(times[name, heat], 3), against]

    report.table(
        title,
        f"{'CPU seconds' if lab.options.cpu else 'Seconds'} per test: a whole process that runs {tests}, divided by"
        f" {tests}. Rounds: {len(rounds)}. Cold is the first run in a new folder with no caches, and warm the second."
        " `relay` and `native` are this plugin's modes.",
        ["Tool", "Cold", "Times relay", "Warm", "Times relay"],
        [[name, *cells(name, "cold"), *cells(name, "warm")] for name in names],
    )
    return dict(times)


def _targets(report: Report, stack: str, times: Times, warm: Mapping[str, float]) -> None:
    wanted = [("relay", other, "warm", factor) for other, factor in warm.items()]
    wanted += [("relay", "tftest", "cold", 1), ("native", "tftest", "cold", 1), ("native", "tftest", "warm", 1)]
    for ours, other, heat, factor in wanted:
        what = f"{stack}, {heat}: times that {ours} is faster than {other}"
        if (ours, heat) in times and (other, heat) in times:
            report.at_least(what, ratios(times[other, heat], times[ours, heat]), factor)
        else:
            report.not_measured(what)
