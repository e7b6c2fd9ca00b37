"""A chain of Terragrunt units: a long one against a short one, and against plain Terragrunt."""

import os
import sys

from benchmarks.lab import Lab, Timing
from benchmarks.report import Report, ratios, spread
from pytest_tfharness.engine.home import Home
from pytest_tfharness.features.terragrunt.program import find_terragrunt

SHORT, LONG = 3, 30

_MODULE = """
variable "before" { default = 0 }
resource "terraform_data" "it" { input = var.before + 1 }
output "count" { value = terraform_data.it.output }
"""
_APPLY = """
import sys
from pytest_tfharness import Harness

with Harness() as tf:
    last = tf.terragrunt(sys.argv[1])
    tf.apply_all(last)
    print("counted", last.outputs["count"])
"""


def _chain(length: int) -> dict[str, str]:
    files = {}
    for number in range(length):
        dependency = f'dependency "before" {{ config_path = "../u{number - 1}" }}\n'
        inputs = "inputs = { before = dependency.before.outputs.count }\n"
        files[f"live/u{number}/terragrunt.hcl"] = dependency + inputs if number else ""
        files[f"live/u{number}/main.tf"] = _MODULE
    return files


def _ours(lab: Lab, env: dict[str, str], length: int) -> Timing:
    project = lab.project(_chain(length))
    lab.time(project, ["git", "init", "-q"])
    return lab.time(project, [sys.executable, "-c", _APPLY, f"live/u{length - 1}"], expect=f"counted {length}", env=env)


def _plain(lab: Lab, env: dict[str, str], length: int) -> Timing:
    commands = [["terragrunt", "run", "--all", "--non-interactive", "--", name] for name in ("apply", "destroy")]
    return lab.time(lab.project(_chain(length)), *commands, env={**env, "TG_TF_PATH": str(lab.engine.path)})


def run(lab: Lab, report: Report) -> None:
    program = find_terragrunt(Home.locate(), os.environ)[0]
    env, length = {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}, lab.options.units or LONG
    short, long, plain = [], [], []
    for _ in lab.rounds(3):
        short.append(_ours(lab, env, SHORT).cpu)
        long.append(_ours(lab, env, length).cpu)
        plain.append(_plain(lab, env, length).cpu)
    report.table(
        "A chain of Terragrunt units",
        f"A whole process applies and destroys units that each take an output of the one before. Rounds: {len(long)}.",
        ["What", "CPU seconds"],
        [
            [f"{SHORT} units", spread(short)],
            [f"{length} units", spread(long)],
            [f"{length} units under `terragrunt run --all`", spread(plain)],
        ],
    )
    report.at_most(f"Units: CPU time for {length} over {SHORT}", ratios(long, short), 1.2 * length / SHORT)
    report.at_most(f"Units: CPU time for {length} over plain Terragrunt's", ratios(long, plain), 2)
