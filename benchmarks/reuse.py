"""The author's loop: how long it takes to learn whether an edited assertion holds."""

from benchmarks.lab import OUR_PLUGINS, Lab, pytest_command
from benchmarks.report import Report, spread

_STACK = """
variable "name" {}
resource "time_sleep" "cluster" {
  create_duration = "30s"
  triggers        = { name = var.name }
}
output "name" { value = time_sleep.cluster.triggers.name }
"""
_TEST = """
def test_cluster(tf):
    ws = tf.workspace("stack", vars={{"name": tf.unique("cluster")}})
    ws.apply()
    assert len(ws.outputs["name"]) > -{edit}
"""


def run(lab: Lab, report: Report) -> None:
    project = lab.project({"stack/main.tf": _STACK})
    command, times = [*pytest_command(*OUR_PLUGINS), "--tfh-reuse"], []
    for edit in [0, *(number + 1 for number in lab.rounds(9))]:
        (project / "test_it.py").write_text(_TEST.format(edit=edit))
        times.append(lab.time(project, command, expect="1 passed").wall)
    report.table(
        "Reuse",
        "Seconds for a whole process with `--tfh-reuse`, whose one resource takes 30 s to create.",
        ["Run", "Time"],
        [
            ["The first", spread(times[:1])],
            [f"Each of {len(times) - 1} more, with an edited assertion", spread(times[1:])],
        ],
    )
    report.at_most("Reuse: seconds for a later run", times[1:], 3)
