"""Stubs and `tf.unknown` with coverage, policies, mocks, shared stacks, reuse, a kill and Terragrunt."""

import pytest

from pytest_tfharness import UsageError
from tests.engine_turns import on_one_engine
from tests.features.terragrunt.live import Live
from tests.project import passed

STACK = """variable "name" {}
variable "log" {}
module "net" {
  source    = "./net"
  providers = {}
  name      = var.name
}
resource "terraform_data" "it" {
  input = { name = var.name, log = var.log, net = module.net.id }
  provisioner "local-exec" {
    when    = destroy
    command = "echo ${self.input.name} ${self.input.net} >> ${self.input.log}"
  }
}
"""
PRELUDE = """
import os, pathlib
import pytest
from pytest_tfharness import Harness

@pytest.fixture(scope="session")
def tf_defaults():
    return {"vars": {"name": Harness.unknown("pet"), "log": str(pathlib.Path("log").absolute())}}

STUBS = {"module.net": {"id": Harness.unknown("vpc")}}
"""


def test_a_shared_stack_is_known_to_every_worker_and_is_covered(one_project):
    tests = """
@pytest.mark.parametrize("worker", [0, 1])
def test_it(tf, worker):
    ws = tf.shared("app", "stack", stubs=STUBS, mock="all")
    assert ws.plan().empty
    assert ws.stub_inputs("module.net") == {"name": "pet"}
    with pytest.raises(Exception, match="with different stubs"):
        tf.shared("app", "stack", mock="all")
"""
    one_project.write({"stack/main.tf": STACK, "test_it.py": PRELUDE + tests})
    passed(one_project.pytest("-n", "2", "--tfh-cov", "stack", "--tfh-cov-fail-under", "100"), 2)


@pytest.mark.slow
@pytest.mark.alternate
def test_a_reused_workspace_knows_what_it_applied_and_a_sweep_destroys_it(project):
    tests = """
def test_it(tf):
    ws = tf.workspace("stack", stubs=STUBS)
    if os.environ.get("PYTEST_AGAIN"):
        assert ws.plan().empty
        os._exit(7)
    ws.apply()
"""
    project.write({"stack/main.tf": STACK, "test_it.py": PRELUDE + tests})
    passed(project.pytest("--tfh-reuse"))
    assert project.pytest("--tfh-reuse", env={"PYTEST_AGAIN": "1"}).returncode == 7
    assert project.tfharness("sweep", "--yes").returncode == 0
    assert (project.folder / "log").read_text() == "pet vpc\n"


def test_a_policy_sees_the_unknown_values_and_no_stub(one_project):
    policy = """
def pytest_tfharness_plan(workspace, plan):
    print("planned", list(plan), plan["terraform_data.it"].after["input"]["name"])
"""
    tests = """
def test_it(tf):
    ws = tf.workspace("stack", stubs=STUBS)
    ws.apply()
    assert ws.stub_inputs("module.net") == {"name": "pet"}
    ws.assert_idempotent()
"""
    one_project.write({"stack/main.tf": STACK, "conftest.py": policy, "test_it.py": PRELUDE + tests})
    passed(result := one_project.pytest("-s"))
    seen = [line.partition("planned ")[2] for line in result.stdout.splitlines() if "planned " in line]
    assert seen == ["['terraform_data.it'] (known after apply)", "['terraform_data.it'] pet"]


@on_one_engine
def test_a_terragrunt_unit_refuses_both(tf, tmp_path):
    Live(tmp_path).unit("app")
    with pytest.raises(UsageError, match="stubs= cannot be used on a Terragrunt unit"):
        tf.terragrunt(tmp_path / "live/app", stubs={"module.a": {}})
    with pytest.raises(UsageError, match=r'tf\.unknown\(\) cannot be used for "content"'):
        tf.terragrunt(tmp_path / "live/app", vars={"content": tf.unknown("a")}).plan()
