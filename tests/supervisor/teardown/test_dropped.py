"""What a test made and then took out of the state is destroyed all the same."""

import json

import pytest

from pytest_tfharness import Harness
from tests.config.folders import write
from tests.project import passed

FORGET = "removed {\n from = local_file.made\n lifecycle { destroy = false }\n}\n"
MADE = """
variable "cloud" {}
variable "n" { default = 1 }
resource "local_file" "made" {
  filename = "${var.cloud}/made-${var.n}"
  content  = "the same in each"
}
"""
KEPT = 'resource "local_file" "kept" {\n filename = "${var.cloud}/kept"\n content = "kept"\n}\n'
CLOUD = 'variable "cloud" {}\n'


def by_command(ws):
    ws.run("state", "rm", "local_file.made")


def and_made_again(ws):
    by_command(ws)
    ws.apply(vars={"n": 2})


def into_another_state(ws):
    ws.run("state", "mv", "-state-out=other.tfstate", "local_file.made", "local_file.made")


def by_a_block(ws):
    (ws.path / "main.tf").write_text(CLOUD + KEPT + FORGET)
    ws.apply()


def by_a_saved_plan_with_nothing_else_left(ws):
    (ws.path / "main.tf").write_text(CLOUD + FORGET)
    ws.apply(ws.plan())


@pytest.mark.parametrize(
    "drop", [by_command, and_made_again, into_another_state, by_a_block, by_a_saved_plan_with_nothing_else_left]
)
@pytest.mark.alternate
def test_a_dropped_object_is_destroyed(tf, tmp_path, drop):
    with tf.workspace(hcl=MADE + KEPT, vars={"cloud": tmp_path}) as ws:
        ws.apply()
        drop(ws)
        assert (tmp_path / "made-1").exists()
        assert str(tmp_path / "made-1") not in [found["filename"] for found in ws.state.values()]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.alternate
def test_a_dropped_object_gets_the_provisioner_and_variables_that_made_it(tf, tmp_path):
    provisioner = 'provisioner "local-exec" {\n when = destroy\n command = "touch ${self.filename}.cleaned"\n}\n}'
    write(tmp_path, {"v1/main.tf": MADE.rstrip().removesuffix("}") + provisioner, "v2/main.tf": CLOUD + KEPT + FORGET})
    with Harness(engine=tf.engine.path, providers="native") as native:
        ws = native.workspace(tmp_path / "v1", vars={"cloud": str(tmp_path / "cloud")}, backend=native.state_server())
        ws.apply()
        ws.use_source(tmp_path / "v2")
        ws.apply()
    assert [path.name for path in tmp_path.glob("cloud/*")] == ["made-1.cleaned"]


def test_a_sweep_destroys_what_the_test_dropped_and_leaves_what_the_user_did(one_project, tmp_path):
    test = f"""
    def test_it(tf):
        ws = tf.workspace("stack", vars={{"cloud": "{tmp_path}/cloud"}})
        ws.apply()
        ws.run("state", "rm", "local_file.made")
    """
    one_project.write({"stack/main.tf": MADE + KEPT, "test_it.py": test})
    passed(one_project.pytest("--tfh-keep=always"))
    (row,) = json.loads(one_project.tfharness("list", "--json").stdout)
    assert row["resources"] == ["local_file.kept", "local_file.made"]
    one_project.tfharness("exec", row["id"], "--", "state", "rm", "local_file.kept")

    swept = one_project.tfharness("sweep", "--yes")

    assert (swept.returncode, "removed from the state by hand" in swept.stdout) == (0, True), swept.stdout
    assert [path.name for path in tmp_path.glob("cloud/*")] == ["kept"]
