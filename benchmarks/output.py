"""What a million lines of provisioner output cost the supervisor, and pytest."""

import json

from benchmarks.lab import OUR_PLUGINS, Lab, pytest_command
from benchmarks.report import Report

LINES = 1_000_000
# When the provisioner runs, and what the test calls.
CASES = {
    "apply": ("create", "ws.apply()"),
    "apply without -json": ("create", 'ws.run("apply", "-auto-approve")'),
    "teardown": ("destroy", "ws.apply()"),
}
_STACK = """
resource "terraform_data" "it" {
  provisioner "local-exec" {
    when    = %s
    command = "seq 1 %d"
  }
}
"""
_TEST = """
import json
import pathlib
import threading

import psutil

from pytest_tfharness import Harness
from pytest_tfharness.protocol.requests import ListActivity

def test_it():
    me, over, most = psutil.Process(), threading.Event(), [0, 0]

    def watch():
        while not over.wait(0.01):
            most[:] = max(most[0], supervisor.memory_info().rss), max(most[1], me.memory_info().rss)

    def poll():
        while not over.wait(0.2):
            client.ask(ListActivity())

    with Harness() as tf:
        with tf.workspace("stack") as ws:
            ws.validate()
            [supervisor], client = me.children(), tf._host.session.client
            threads = [threading.Thread(target=target, daemon=True) for target in (watch, poll)]
            for thread in threads:
                thread.start()
            assert %s.ok
        over.set()
        for thread in threads:
            thread.join()
        spent = supervisor.cpu_times()
    pathlib.Path("figures").write_text(json.dumps([most[0] / 1e6, spent.user + spent.system, most[1] / 1e6]))
"""


def run(lab: Lab, report: Report) -> None:
    rows = []
    for name, (when, call) in CASES.items():
        project = lab.project({"stack/main.tf": _STACK % (when, LINES), "test_it.py": _TEST % call})
        timing = lab.time(project, pytest_command(*OUR_PLUGINS), expect="1 passed")
        supervisor, cpu, own = json.loads((project / "figures").read_text())
        rows.append([name, f"{supervisor:.0f}", f"{cpu:.1f}", f"{own:.0f}", f"{timing.wall:.0f}"])
        report.at_most(f"Supervisor: most MB through a million lines, {name}", [supervisor], 150, 0)
    report.table(
        "A million lines of output",
        f"A provisioner runs `seq 1 {LINES}`. Progress is asked for five times a second, and memory every 10 ms.",
        ["Printed in", "Supervisor: most MB", "Supervisor: CPU seconds", "pytest: most MB", "Seconds in all"],
        rows,
    )
