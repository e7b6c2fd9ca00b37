"""An engine that loaded before its command was known gives the same results as any other."""

import contextlib
import sys
from pathlib import Path

import psutil
import pytest

from pytest_tfharness import Harness, TerraformError
from pytest_tfharness.supervisor.spare_engines import pattern_of
from tests.engine_turns import on_one_engine
from tests.project import until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has spares")

STACK = """
variable "length" {
  validation {
    condition     = var.length > 0
    error_message = "The length must be positive."
  }
}
resource "random_pet" "it" { length = var.length }
output "words" { value = length(split("-", random_pet.it.id)) }
output "note" { value = file("note.txt") }
output "root" { value = abspath(path.root) }
"""


def is_live_spare(process):
    """Another process, such as a provider's, may end while it is looked at."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE and any(it.startswith("-chdir=") for it in process.cmdline())
    return False


class Run:
    def __init__(self, harness):
        self.harness = harness
        self._others = set(psutil.Process().children(recursive=True))

    def spares(self):
        own = set(psutil.Process().children(recursive=True)) - self._others
        return list(filter(is_live_spare, own))

    def applied(self, length, more="", **options):
        files = {"main.tf": STACK + more, "note.txt": f"note {length}"}
        ws = self.harness.workspace(files=files, vars={"length": length}, **options)
        ws.apply()
        return ws


@pytest.fixture
def run(tf):
    with Harness(engine=tf.engine.path) as harness:
        yield Run(harness)


@pytest.mark.compat
@pytest.mark.parametrize("mock", [None, "all"], ids=["online", "confined"])
def test_a_command_that_keeps_coming_gets_a_spare_with_its_own_folder_and_variables(run, mock):
    run.applied(1, mock=mock)
    assert run.spares() == []
    run.applied(2, mock=mock)
    [spare] = run.spares()

    ws = run.applied(3, mock=mock)
    assert not spare.is_running()
    assert ws.outputs == {"words": 3, "note": "note 3", "root": str(ws.path.resolve())}
    with pytest.raises(TerraformError, match="must be positive") as failure:
        run.applied(0, mock=mock)
    assert failure.value.diagnostics[0].address == "var.length"
    assert "tfvars" not in str(failure.value)

    [spare] = run.spares()
    spare.kill()
    until(lambda: spare.status() == psutil.STATUS_ZOMBIE, "the spare to end")
    assert run.applied(4, mock=mock).outputs["words"] == 4


@on_one_engine
def test_no_spare_outlives_its_run(run):
    run.applied(1)
    run.applied(2)
    [spare] = run.spares()
    run.harness.close()
    assert not spare.is_running()


@on_one_engine
@pytest.mark.parametrize(
    "more",
    [
        'output "here" { value = path.cwd }',
        'resource "terraform_data" "it" {\n provisioner "local-exec" { command = "true" }\n}',
        'resource "local_file" "it" {\n filename = "made"\n content = ""\n}',
    ],
    ids=["path.cwd", "a program", "a real object"],
)
def test_a_stack_that_could_tell_the_difference_gets_none(run, more):
    run.applied(1, more)
    run.applied(2, more)
    assert run.spares() == []


@pytest.mark.parametrize(
    ("words", "linked"),
    [
        (["plan", "-var-file=/ws/variables/a.json", "-out=/ws/plans/a"], ["/ws/variables/a.json", "/ws/plans/a"]),
        (["apply", "/ws/plans/a"], ["/ws/plans/a"]),
        (["apply", "-var=file=/ws/tree/a", "-var", "file=/ws/tree/a", '-target=a.b["/ws/tree/a"]'], []),
        (["apply", "-backup", "/ws/tree/a", "-state-out=/ws/tree/b"], []),
        (["plan", "-out=/ws/tree/../a"], []),
    ],
)
def test_only_a_file_that_the_engine_opens_is_given_as_a_link(words, linked):
    pattern, links = pattern_of(["terraform", *words], Path("/ws/tree"), {}, None, Path("/ws"))
    assert list(links.values()) == ["/ws/tree", *linked]
    assert len([word for word in words if word not in pattern.argv]) == len(linked)
