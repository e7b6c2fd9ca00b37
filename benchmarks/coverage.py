"""What `--tfh-cov` adds to a run."""

import sys

from benchmarks.lab import OUR_PLUGINS, Lab, pytest_command
from benchmarks.report import Report, ratios, spread

TESTS = 10

_LOCAL = """
variable "number" {
  type = number
  validation {
    condition     = var.number >= 0
    error_message = "It must not be negative."
  }
}

module "pets" {
  source = "./pet"
  count  = 5
}

resource "tls_private_key" "key" {
  algorithm = "ED25519"
}

resource "tls_cert_request" "request" {
  private_key_pem = tls_private_key.key.private_key_pem
  dynamic "subject" {
    for_each = range(var.number % 2)
    content {
      common_name = module.pets[0].name
    }
  }
}
"""

_PET = """
resource "random_pet" "it" {}

output "name" {
  value = random_pet.it.id
}
"""

_AWS = """
variable "number" {
  type = number
}

resource "aws_s3_bucket" "logs" {
  bucket = "logs-${var.number}"
}

resource "aws_security_group" "web" {
  dynamic "ingress" {
    for_each = range(var.number)
    content {
      from_port = 8000 + ingress.value
      to_port   = 8000 + ingress.value
      protocol  = "tcp"
    }
  }
}
"""

_TEST = """
import pytest

@pytest.mark.parametrize("number", range({tests}))
def test_it(tf, number):
    tf.workspace("stack", vars={{"number": number}}, mock={mock}).{command}()
"""

_RUN = """
run "number_{number}" {{
  command = {command}
  variables {{
    number = {number}
  }}
}}
"""


def _suites() -> dict[str, dict[str, str]]:
    local = {"stack/main.tf": _LOCAL, "stack/pet/main.tf": _PET}
    runs = "".join(_RUN.format(number=n, command="apply" if n % 2 else "plan") for n in range(TESTS))
    return {
        "Applies": {**local, "test_it.py": _TEST.format(tests=TESTS, mock=[], command="apply")},
        "Plans": {**local, "test_it.py": _TEST.format(tests=TESTS, mock=[], command="plan")},
        "Mocked plans": {"stack/main.tf": _AWS, "test_it.py": _TEST.format(tests=TESTS, mock=["aws"], command="plan")},
        "Runs of a test file": {**local, "stack/it.tftest.hcl": runs},
    }


def run(lab: Lab, report: Report) -> None:
    plain, rounds, rows = [*pytest_command(*OUR_PLUGINS), "--tfh-tftest"], lab.rounds(7), []
    # Each suite covers most of its stack, so a run that has measured nothing fails.
    commands = {"without": plain, "with": [*plain, "--tfh-cov=stack", "--tfh-cov-fail-under=80"]}
    for name, files in _suites().items():
        project = lab.project(files)
        lab.time(project, commands["with"])
        seconds: dict[str, list[float]] = {mode: [] for mode in commands}
        for number in rounds:
            for mode in sorted(commands, reverse=bool(number % 2)):
                timing = lab.time(project, commands[mode], expect=f"{TESTS} passed")
                seconds[mode].append(timing.cpu if lab.options.cpu else timing.wall)
                print(f"{name}, {mode}: {timing.wall:.2f} s, {timing.cpu:.2f} s CPU", file=sys.stderr)
        slower = ratios(seconds["with"], seconds["without"])
        rows.append([name, spread(seconds["without"]), spread(seconds["with"]), spread(slower)])
        report.at_most(f"Coverage, {name.lower()}: a run with it over one without", slower, 1.1)
    report.table(
        "Coverage",
        f"{'CPU seconds' if lab.options.cpu else 'Seconds'} for a whole pytest process with {TESTS} tests, warm,"
        f" with the terminal report. Rounds: {len(rounds)}.",
        ["Tests", "Without `--tfh-cov`", "With it", "Ratio"],
        rows,
    )
