"""Which policies hold for which test, whatever the order and the worker."""

import re

from tests.features.policies.rules import STACK

POLICY = """
def pytest_tfharness_plan(plan):
    assert plan["terraform_data.it"].after.get("input").lower() == "good"
"""
FIXTURES = """
import pytest

@pytest.fixture(scope="session")
def applied(tf):
    tf.workspace("stack", vars={"value": "bad"}).apply()
"""
FREE = """
def test_elsewhere(tf):
    tf.workspace("stack", vars={"value": "bad"}).plan()

def test_shared_first(tf):
    tf.shared("one", "stack", vars={"value": "bad"})

def test_fixture_first(applied):
    pass
"""
RULED = """
import pytest

@pytest.mark.tfharness(policy=False)
class TestWaived:
    @pytest.fixture(scope="class")
    def own(self, tf):
        tf.workspace("stack", vars={"value": "bad"}).plan()

    def test_waived(self, tf, own):
        tf.shared("one", "stack", vars={"value": "bad"})

def test_secret(tf):
    hcl = 'variable "value" { sensitive = true }\\nresource "terraform_data" "it" { input = var.value }'
    tf.workspace(hcl=hcl, name="db", vars={"value": "hunter2-" + "hunter2" * 20}).apply()

def test_shared_later(tf):
    tf.shared("one", "stack", vars={"value": "bad"})

def test_fixture_later(applied):
    pass

def test_never_waited_for(tf):
    operation = tf.workspace("stack", vars={"value": "bad"}).start_apply()
    tf.eventually(lambda: not operation.running, interval=0.02)
"""


def outcomes(result):
    return {name: outcome for outcome, name in re.findall(r"(?m)^(PASSED|FAILED|ERROR) \S*::(\w+)", result.stdout)}


def test_a_policy_holds_below_its_folder_and_for_what_those_tests_use(one_project):
    files = {"conftest.py": FIXTURES, "a/test_free.py": FREE, "b/conftest.py": POLICY, "b/test_ruled.py": RULED}
    one_project.write({"stack/main.tf": STACK, **files})
    result = one_project.pytest("-rA")
    assert outcomes(result) == {
        **dict.fromkeys(["test_elsewhere", "test_shared_first", "test_waived"], "PASSED"),
        **dict.fromkeys(["test_secret", "test_shared_later", "test_never_waited_for"], "FAILED"),
        **dict.fromkeys(["test_fixture_first", "test_fixture_later"], "ERROR"),
    }, result.stdout
    assert 'the plan for "db" breaks the policy pytest_tfharness_plan at b/conftest.py:3' in result.stdout
    assert "assert 'bad' == 'good'" in result.stdout
    assert "hunter2hunter2" not in result.stdout


def test_a_worker_judges_a_shared_stack_that_another_applied(one_project):
    shares = 'tf.shared("one", "stack", vars={"value": "bad"})'
    free = f"def test_free(tf):\n {shares}\n open('applied', 'w').close()"
    ruled = f"import os\ndef test_ruled(tf):\n tf.eventually(lambda: os.path.exists('applied'), timeout=99)\n {shares}"
    one_project.write({"stack/main.tf": STACK, "a/test_a.py": free, "b/conftest.py": POLICY, "b/test_b.py": ruled})
    result = one_project.pytest("-rA", "-n2", "--dist=loadfile")
    assert outcomes(result) == {"test_free": "PASSED", "test_ruled": "FAILED"}, result.stdout
    assert "assert 'bad' == 'good'" in result.stdout


def test_a_hook_that_would_never_be_called_is_refused(one_project):
    one_project.write({"test_it.py": POLICY})
    assert "pytest never calls it. Put it in conftest.py" in one_project.pytest().stdout
    one_project.write({"test_it.py": "", "conftest.py": POLICY.replace("_plan", "_plans")})
    assert "unknown hook 'pytest_tfharness_plans'" in one_project.pytest().stdout
