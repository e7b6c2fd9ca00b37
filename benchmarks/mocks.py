"""Tests of an AWS module with no cloud: under `mock=`, and under each engine's own `mock_provider`."""

import sys
from collections import defaultdict
from collections.abc import Sequence

from benchmarks.contenders import Contender
from benchmarks.lab import OUR_PLUGINS, Lab, pytest_command
from benchmarks.report import Report, ratios, spread
from pytest_tfharness.model.engine import is_tofu

_STACK = """
variable "name" {
  type = string
}

resource "aws_s3_bucket" "logs" {
  bucket = "${var.name}-logs"
}

resource "aws_s3_bucket_versioning" "logs" {
  bucket = aws_s3_bucket.logs.id
  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_sqs_queue" "jobs" {
  name = "${var.name}-jobs"
}

resource "aws_sns_topic" "alerts" {
  name = "${var.name}-alerts"
}

resource "aws_sns_topic_subscription" "jobs" {
  topic_arn = aws_sns_topic.alerts.arn
  protocol  = "sqs"
  endpoint  = aws_sqs_queue.jobs.arn
}
"""

_OURS = """
import pytest

@pytest.mark.parametrize("number", range({tests}))
def test_it(tf, number):
    ws = tf.workspace("stack", mock=["aws"], vars={{"name": f"app{{number}}"}})
    {check} == f"app{{number}}-jobs"
"""
_CHECKS = {
    "plan": 'assert ws.plan()["aws_sqs_queue.jobs"].known("name")',
    "apply": 'ws.apply()\n    assert ws.state["aws_sqs_queue.jobs"]["name"]',
}

# OpenTofu makes up random text for an ARN even in a plan, and the subscription refuses that.
_MOCK_PROVIDER = """
mock_provider "aws" {
  mock_resource "aws_sns_topic" {
    defaults = { arn = "arn:aws:sns:us-east-1:123456789012:alerts" }
  }
}
"""

_RUN = """
run "{command}_{number}" {{
  command = {command}
  variables {{
    name = "app{number}"
  }}
  assert {{
    condition     = aws_sqs_queue.jobs.name == "app{number}-jobs"
    error_message = "The queue has another name."
  }}
}}
"""

# How many times faster than the engine's own tests we should be, by the command and the number of tests.
_TARGETS = {"terraform": {("plan", 1): 3, ("plan", 20): 1, ("apply", 20): 1.2}, "tofu": {("plan", 20): 2.5}}


def run_plans(lab: Lab, report: Report) -> None:
    _compare(lab, report, "plan", (1, 20))


def run_applies(lab: Lab, report: Report) -> None:
    _compare(lab, report, "apply", (20,))


def _compare(lab: Lab, report: Report, command: str, sizes: Sequence[int]) -> None:
    engine, rounds, rows = "tofu" if is_tofu(lab.engine) else "terraform", lab.rounds(5), []
    for tests in sizes:
        times = _measure(lab, command, tests, rounds)
        faster = ratios(times["theirs"], times["ours"])
        rows.append([tests, spread(times["ours"]), spread(times["theirs"]), spread(faster, 1)])
        if target := _TARGETS[engine].get((command, tests)):
            report.at_least(f"Mocks, {command}, a run of {tests}: times faster than {engine} test", faster, target)
    report.table(
        f"{command.capitalize()} tests of five AWS resources, mocked",
        f"{'CPU seconds' if lab.options.cpu else 'Seconds'} for a whole process, warm. Rounds: {len(rounds)}."
        " Each of our tests has a workspace of its own. The engine's are the runs of one file.",
        ["Tests", "`mock=`", f"`{engine} test` with `mock_provider`", "Times faster"],
        rows,
    )


def _measure(lab: Lab, command: str, tests: int, rounds: range) -> dict[str, list[float]]:
    engine = [str(lab.engine.path), "-chdir=stack"]
    runs = "".join(_RUN.format(command=command, number=number) for number in range(tests))
    contenders = {
        "ours": Contender(
            {"test_it.py": _OURS.format(tests=tests, check=_CHECKS[command])}, pytest_command(*OUR_PLUGINS)
        ),
        "theirs": Contender(
            {"stack/runs.tftest.hcl": _MOCK_PROVIDER + runs},
            [*engine, "test", "-no-color"],
            [[*engine, "init"]],
        ),
    }
    projects = {name: lab.project({"stack/main.tf": _STACK, **each.files}) for name, each in contenders.items()}
    for name, contender in contenders.items():
        lab.time(projects[name], *contender.once, contender.command)
    times = defaultdict(list)
    for number in rounds:
        for name in sorted(contenders, reverse=bool(number % 2)):
            timing = lab.time(projects[name], contenders[name].command, expect=f"{tests} passed")
            times[name].append(timing.cpu if lab.options.cpu else timing.wall)
            print(f"{tests} tests, {name}: {timing.wall:.2f} s, {timing.cpu:.2f} s CPU", file=sys.stderr)
    return times
