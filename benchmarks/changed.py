"""What `--tfh-changed` saves after an edit to one module of twenty."""

import re

from benchmarks.lab import OUR_PLUGINS, Lab, pytest_command
from benchmarks.report import Report, spread
from tests.features.changed.random_edits import git

_MODULES = 20
_MODULE = """
variable "name" {{ default = "first" }}
{call}
resource "random_pet" "it" {{ keepers = {{ name = var.name }} }}
output "name" {{ value = random_pet.it.keepers.name }}
"""
_TESTS = """
STACK = "modules/{name}"

def test_applies(tf):
    ws = tf.workspace(STACK)
    ws.apply()
    assert ws.outputs["name"] == "first"

def test_settles(tf):
    ws = tf.workspace(STACK)
    ws.apply()
    ws.assert_idempotent()

def test_a_new_name_replaces(tf):
    ws = tf.workspace(STACK)
    ws.apply()
    assert ws.plan(vars={{"name": "second"}}).actions == {{"random_pet.it": "replace"}}
"""


def run(lab: Lab, report: Report) -> None:
    names, files = [f"m{number:02}" for number in range(_MODULES)], {}
    for number, name in enumerate(names):
        call = f'module "inner" {{ source = "../{names[number - 1]}" }}' if number % 4 == 1 else ""
        files[f"modules/{name}/main.tf"] = _MODULE.format(call=call)
        files[f"tests/test_{name}.py"] = _TESTS.format(name=name)
    project, command = lab.project(files), pytest_command(*OUR_PLUGINS)
    for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "base"]):
        git(project, *args)

    def time(*args: str) -> tuple[float, int]:
        timing = lab.time(project, [*command, *args], expect=" passed")
        return timing.cpu if lab.options.cpu else timing.wall, int(re.findall(r"(\d+) passed", timing.output)[-1])

    time("tests/test_m00.py")
    edited = {"An edit to a module that no other calls": "m02", "An edit to one that another calls": "m00"}
    runs: dict[str, list[tuple[float, int]]] = {"The whole run": [], **{title: [] for title in edited}}
    for _ in lab.rounds(3):
        runs["The whole run"].append(time())
        for title, name in edited.items():
            (project / f"modules/{name}/more.tf").write_text('output "more" { value = 1 }\n')
            runs[title].append(time("--tfh-changed=HEAD"))
            (project / f"modules/{name}/more.tf").unlink()
    report.table(
        "Only what has changed",
        f"Seconds for a whole process, on {_MODULES} modules with three tests each.",
        ["Run", "Tests", "Time"],
        [[title, found[0][1], spread([seconds for seconds, _ in found])] for title, found in runs.items()],
    )
    for title in edited:
        shares = [part / whole for (part, _), (whole, _) in zip(runs[title], runs["The whole run"], strict=True)]
        report.at_most(f"{title}: share of the whole run", shares, 0.2)
