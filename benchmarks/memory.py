"""What the supervisor holds after each of many tests."""

import json
import statistics

from benchmarks.contenders import ours
from benchmarks.lab import Lab
from benchmarks.report import Report

# Its teardown needs the engine, so a provider's process is kept ready for that.
_STACK = """
resource "local_file" "it" {
  filename = "a-file"
  content  = "made"
}

output "name" {
  value = local_file.it.filename
}
"""

# A process that has been told to end is not idle, so it is given a moment to go.
_CONFTEST = """
import json
import time

import psutil
import pytest

def providers(supervisor):
    found = 0
    for child in supervisor.children(recursive=True):
        try:
            found += child.name().startswith("terraform-prov") and child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            pass
    return found

@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call():
    result = yield
    for supervisor in psutil.Process().children():
        limit = time.monotonic() + 1
        while (idle := providers(supervisor)) > 1 and time.monotonic() < limit:
            time.sleep(0.01)
        sample = [supervisor.memory_info().rss / 1e6, idle, supervisor.num_fds(), supervisor.num_threads()]
        with open("samples", "a") as file:
            print(json.dumps(sample), file=file)
    return result
"""


def run(lab: Lab, report: Report) -> None:
    tests = lab.options.tests or 200
    contender = ours(str(lab.engine.path), tests)
    project = lab.project({"stack/main.tf": _STACK, "conftest.py": _CONFTEST, **contender.files})
    lab.time(project, contender.command, expect=f"{tests} passed")
    samples = [json.loads(line) for line in (project / "samples").read_text().splitlines()]
    megabytes, idle, _, _ = zip(*samples, strict=True)

    shown = sorted({0, *(len(samples) * part // 4 - 1 for part in range(1, 5))} - {-1})
    report.table(
        "The supervisor over many tests",
        f"Sampled between the apply and the teardown of each of {tests} tests of one `local_file`, in one run.",
        ["Test", "Resident MB", "Idle providers", "Open files", "Threads"],
        [[index + 1, f"{samples[index][0]:.1f}", *samples[index][1:]] for index in shown],
    )
    tenth = max(len(samples) // 10, 1)
    growth = statistics.median(megabytes[-tenth:]) - statistics.median(megabytes[: 2 * tenth][-tenth:])
    report.at_most("Supervisor: most MB", [max(megabytes)], 150, 1)
    report.at_most("Supervisor: MB gained from the second tenth of the tests to the last", [growth], 2, 1)
    report.at_most("Supervisor: most idle processes for one provider", [max(idle)], 1, 0)
