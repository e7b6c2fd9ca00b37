"""The policies over test files, examples, Terragrunt units, mocks, reuse and coverage."""

import pytest

from pytest_tfharness import UsageError
from tests.engine_turns import on_one_engine
from tests.features.examples.modules import released
from tests.features.policies.conftest import policy  # noqa: F401
from tests.features.policies.rules import STACK, no_bad_plan, no_bad_state
from tests.features.policies.test_suites import outcomes
from tests.features.terragrunt.live import Live, dependency
from tests.project import passed

# ruff: noqa: F811

OUTPUT = """
output "it" {
  value = 1
  precondition {
    condition     = var.value != ""
    error_message = "Empty."
  }
}
"""
RUNS = """
run "planned" {
  command = plan
  variables { value = "bad" }
}
run "refused" {
  command = plan
  variables { value = "" }
  expect_failures = [output.it]
}
run "good" {}
run "applied" {
  variables { value = "bad" }
}
run "waived" {
  variables { value = "worse" }
}
"""
CONFTEST = """
import pytest
from pytest_tfharness import Workspace

def pytest_collection_modifyitems(items):
    items[-1].add_marker(pytest.mark.tfharness(policy=False))

def pytest_tfharness_plan(workspace, plan):
    assert isinstance(workspace, Workspace)
    assert plan.raw["planned_values"]["root_module"]["resources"][0]["values"]["input"] == "good", plan.actions
"""


def test_each_run_of_a_test_file_is_judged(project):
    project.write({"main.tf": STACK + OUTPUT, "it.tftest.hcl": RUNS, "conftest.py": CONFTEST})
    result = project.pytest("-rA", "it.tftest.hcl")
    expected = {"planned": "FAILED", "refused": "PASSED", "good": "PASSED", "applied": "FAILED", "waived": "PASSED"}
    assert outcomes(result) == expected, result.stdout
    assert 'the plan for run "it.tftest.hcl::applied" of "project" breaks the policy' in result.stdout
    assert "{'terraform_data.it': 'update'}" in result.stdout


def test_an_example_is_judged_but_not_as_it_was_released(one_project):
    conftest = "def pytest_tfharness_plan(plan):\n assert 'create' not in plan.actions.values()"
    released(one_project).write({"conftest.py": conftest})
    result = one_project.tfharness("check", "--", "-rA", "-k", "applies or upgrades")
    assert outcomes(result) == {"applies": "FAILED", "upgrades": "PASSED"}, result.stdout
    assert 'the plan for "examples/basic" breaks the policy' in result.stdout


@on_one_engine
def test_a_workspaces_test_files_are_judged_or_refused(tf, policy):
    policy(state=no_bad_state)
    ws = tf.workspace(hcl=STACK + OUTPUT, files={"it.tftest.hcl": RUNS})
    with pytest.raises(AssertionError, match=r'^the state after run "it.tftest.hcl::applied"'):
        ws.test(check=False)
    with pytest.raises(UsageError, match="no policy would see them"):
        ws.run("test")


@on_one_engine
def test_units_are_judged_with_the_arguments_of_their_apply(tf, policy, tmp_path):
    def plan(workspace, plan):
        assert plan["local_file.it"].after["content"] == "made"

    policy(plan=plan)
    live = Live(tmp_path)
    live.unit("net", terraform=live.hook("before", "hook", "plan", "apply"))
    extra = 'extra_arguments "more" {\ncommands = ["apply"]\narguments = ["-var", "content=other"]\n}'
    with pytest.raises(AssertionError, match='the plan for "app" breaks'):
        tf.apply_all(tf.terragrunt(live.unit("app", dependency("net"), extra)))
    assert (live.made, live.logged) == ({"net": "made"}, ["hook apply"])


@on_one_engine
def test_a_mocked_stack_is_judged(tf, policy):
    policy(plan=no_bad_plan)
    ws = tf.workspace(hcl=STACK + 'resource "time_sleep" "it" { create_duration = "1h" }', mock=["time_sleep"])
    policy(plan=lambda plan: plan.assert_no_destroys() if plan.prior else None)
    ws.apply()
    with pytest.raises(AssertionError, match="would destroy 1 resource"):
        ws.apply(replace="time_sleep.it")


def test_a_reviewed_apply_is_covered_and_reused_and_a_scene_is_not_covered(one_project):
    test = """
        def test_it(tf):
            tf.workspace("stack").apply()
            scene = tf.workspace("stack", vars={"more": 1})
            scene._runner.under_test = False
            scene.plan()
    """
    more = 'variable "more" { default = 0 }\nresource "terraform_data" "more" { count = var.more }\n'
    conftest = "def pytest_tfharness_plan(plan):\n print('saw', plan['terraform_data.it'].action)"
    one_project.write({"stack/main.tf": STACK + more, "test_it.py": test, "conftest.py": conftest})
    passed(first := one_project.pytest("-s", "--tfh-reuse", "--tfh-cov", "stack"))
    assert ("terraform_data.more" in first.stdout, "terraform_data.it" in first.stdout) == (True, False), first.stdout
    passed(second := one_project.pytest("-s", "--tfh-reuse"))
    assert "saw no-op" in second.stdout
