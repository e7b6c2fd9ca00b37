"""How the CPU time of a mocked stack grows with its size."""

import sys

from benchmarks.lab import OUR_PLUGINS, Lab, pytest_command
from benchmarks.report import Report, ratios, spread

_SMALL, _LARGE, _BESIDE_SERVER = 200, 2000, 800
_TEST = """
import os

def test_it(tf):
    size = int(os.environ["SIZE"])
    backend = tf.state_server() if os.environ["BACKEND"] == "server" else None
    ws = tf.workspace(hcl='resource "aws_sns_topic" "t" { count = %d }' % size, mock=["aws"], backend=backend)
    ws.apply()
    assert len(ws.state) == size
    assert ws.plan().actions == {}
"""


def run(lab: Lab, report: Report) -> None:
    project, rounds = lab.project({"test_it.py": _TEST}), lab.rounds(1)

    def cpu(size: int, backend: str) -> float:
        env = {"SIZE": str(size), "BACKEND": backend}
        timing = lab.time(project, pytest_command(*OUR_PLUGINS), expect="1 passed", env=env)
        print(f"{size} resources, {backend}: {timing.cpu:.1f} s CPU", file=sys.stderr)
        return timing.cpu

    cpu(1, "local")
    cases = [(_SMALL, "local"), (_LARGE, "local"), (_BESIDE_SERVER, "local"), (_BESIDE_SERVER, "server")]
    small, large, local, served = zip(*([cpu(*case) for case in cases] for _ in rounds), strict=True)
    report.table(
        "A large mocked stack",
        f"CPU seconds for a whole process that applies, plans and tears down, warm. Rounds: {len(rounds)}.",
        ["Resources", "State", "CPU seconds"],
        [[*case, spread(times, 1)] for case, times in zip(cases, (small, large, local, served), strict=True)],
    )
    report.at_most(f"CPU time of {_LARGE} mocked resources over that of {_SMALL}", ratios(large, small), 14, 1)
    report.at_most(f"CPU time of {_BESIDE_SERVER} over that on a state server", ratios(local, served), 2)
