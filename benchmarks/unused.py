"""What the plugin costs a pytest run that never uses `tf`."""

import sys

from benchmarks.lab import Lab, pytest_command
from benchmarks.report import Report, spread

# The interpreter reports every way that it has of starting a process.
_AUDITED = """
import runpy
import sys

STARTS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.exec", "os.spawn", "os.system"}
sys.addaudithook(lambda event, _: event in STARTS and print("STARTED A PROCESS", file=sys.__stderr__))
runpy.run_module("pytest", run_name="__main__")
"""


def run(lab: Lab, report: Report) -> None:
    project = lab.project({"test_it.py": "def test_nothing():\n    pass\n"})
    commands = {
        "pytest": pytest_command(),
        "with pytest-timeout": pytest_command("timeout"),
        "with pytest-timeout and this plugin": pytest_command("timeout", "tfharness"),
    }
    audited = [sys.executable, "-c", _AUDITED, *pytest_command("timeout", "tfharness")[3:], "-s"]
    started = lab.time(project, audited, expect="1 passed").output.count("STARTED A PROCESS")

    times: dict[str, list[float]] = {name: [] for name in commands}
    for number in lab.rounds(31):
        for name in list(commands)[:: -1 if number % 2 else 1]:
            times[name].append(lab.time(project, commands[name], expect="1 passed").wall * 1000)
    extra = {name: [a - b for a, b in zip(found, times["pytest"], strict=True)] for name, found in times.items()}
    report.table(
        "A run that never uses `tf`",
        f"Milliseconds for a whole process that runs one empty test. Rounds: {len(times['pytest'])}.",
        ["Run", "Time", "More than pytest"],
        [[name, spread(times[name], 0), spread(extra[name], 0) if name != "pytest" else ""] for name in commands],
    )
    report.at_most("Unused: ms added, pytest-timeout's included", extra["with pytest-timeout and this plugin"], 30, 0)
    report.at_most("Unused: processes started", [started], 0, 0)
