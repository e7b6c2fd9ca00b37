"""What a test set up and never used or looked at fails it."""

import re

import pytest

from pytest_tfharness import Harness, TerraformError
from pytest_tfharness.testrun.loose_ends import unsettled
from tests import tools
from tests.project import passed
from tests.stack_texts import PET

PRELUDE = f"""
import pytest

PET = {PET!r}
BROKEN = 'output "it" {{ value = file("absent") }}'

def forget(tf):
    tf.workspace(hcl=PET).expect_failure()  # here

def finished(tf, operation):
    tf.eventually(lambda: not operation.running, timeout=120, interval=0.01)
"""

FAILING = """
def test_provider_fault(tf):
    ws = tf.workspace(hcl=PET)
    with ws.provider("random").fail("create", nth=2):  # here
        ws.apply()

def test_server_fault(tf):
    tf.state_server().hold("LOCK").release()  # here

def test_probe(tf):
    tf.workspace(hcl=PET).probe("random_pet", bool)  # here

def test_expectation(tf):
    forget(tf)

def test_background(tf):
    apply = tf.workspace(hcl=BROKEN).start_apply()  # here
    finished(tf, apply)

def test_only_waited_for(tf):
    with tf.workspace(hcl=BROKEN) as ws:
        assert ws.start_plan().wait().duration  # here

def test_race(tf):
    def check():
        assert 1 == 2
    first, second = tf.race(list, check)  # here
    assert first.error is None

@pytest.fixture
def forgetful(tf):
    forget(tf)

def test_fixture(forgetful):
    pass

@pytest.mark.xfail
def test_xfail_is_no_excuse(tf):
    forget(tf)
"""

QUIET = """
def test_looked_at(tf):
    ws = tf.workspace(hcl=BROKEN)
    assert not ws.start_apply().wait()
    assert not ws.start_plan().plan(check=False)
    assert not tf.state_server().fail("GET").sprung
    assert tf.race(lambda: 1 / 0)[0].error

def test_a_probe_is_left_to_teardown_and_a_command_to_be_stopped(tf):
    ws = tf.workspace(hcl=PET)
    ws.probe("random_pet", lambda pet: False)
    ws.apply()
    held = ws.provider("random").hold("read")
    ws.start_plan()
    held.wait()

@pytest.fixture
def looks_last(tf):
    (outcome,) = tf.race(lambda: 1 / 0)
    yield
    assert outcome.error

def test_a_fixture_looks_after_its_yield(looks_last):
    pass

@pytest.fixture
def forgetful(tf):
    forget(tf)
    yield

def test_failed(tf, forgetful):
    forget(tf)
    assert "this" == "that"

def test_skipped(tf, forgetful):
    forget(tf)
    pytest.skip()

@pytest.mark.xfail(strict=True)
def test_xfailed(tf, forgetful):
    forget(tf)
    assert False

@pytest.mark.xfail(strict=True)
def test_an_error_is_the_expected_failure(tf):
    tf.race(lambda: 1 / 0)

def test_an_error_at_teardown(forgetful):
    pass
"""

WIDER = """
@pytest.fixture(scope="module")
def faults(tf):
    server = tf.state_server()
    looked_at = server.fail("GET")
    server.fail("LOCK")  # here
    return looked_at

def test_one(faults):
    assert not faults.sprung

def test_other(faults):
    pass
"""


def marked(text):
    return {number for number, line in enumerate(text.split("\n"), 1) if line.endswith("# here")}


def named(output):
    return set(map(int, re.findall(r"AssertionError: \S+test_it\.py:(\d+): \w+.* ", output)))


def test_each_kind_fails_its_test_and_names_its_line(one_project):
    one_project.write({"test_it.py": PRELUDE + FAILING})
    said = one_project.pytest().stdout
    assert re.search(r"= 9 failed in", said), said
    assert named(said) == marked(PRELUDE + FAILING)
    for words in (
        "create call to registry.terraform.io/hashicorp/random number 2 never came",
        "no LOCK request came",
        'the probe for "random_pet" was never asked',
        "expect_failure() was never entered",
        'no file exists at "absent"',
        "callable 2 of this race raised",
        "assert 1 == 2",
    ):
        assert words in said
    assert one_project.workspaces() == []


def test_nothing_is_said_of_what_was_looked_at_or_of_a_test_that_did_not_pass(one_project):
    one_project.write({"test_it.py": PRELUDE + QUIET})
    said = one_project.pytest("-rE").stdout
    assert "1 failed, 4 passed, 1 skipped, 2 xfailed, 1 error" in said, said
    assert "ERROR test_it.py::test_an_error_at_teardown" in said
    assert "never entered" not in said.partition("= FAILURES =")[2].partition("short test summary")[0]


@pytest.mark.parametrize("args", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_what_a_wider_fixture_set_up_may_be_used_by_any_of_its_tests(one_project, args):
    one_project.write({"test_it.py": PRELUDE + WIDER})
    result = one_project.pytest(*args)
    assert (result.returncode, "2 passed, 1 error" in result.stdout) == (1, True), result.stdout
    assert named(result.stdout) == marked(PRELUDE + WIDER) - marked(PRELUDE)


@pytest.mark.parametrize("args", [["-k", "other"], ["test_it.py::test_other"]], ids=["keyword", "id"])
def test_a_wider_fixture_is_not_judged_by_some_of_its_tests(one_project, args):
    one_project.write({"test_it.py": PRELUDE + WIDER})
    passed(one_project.pytest(*args))


@pytest.mark.parametrize(
    ("is_error", "complaints", "outcomes", "stands"),
    [
        (False, ["x", "x"], ["passed", "passed"], True),
        (False, ["x", None], ["passed", "passed"], False),
        (False, ["x"], ["passed", "skipped"], False),
        (False, ["x"], ["passed"], False),
        (True, [None, "x"], ["passed"], True),
        (True, ["x"], ["passed", "failed"], False),
        (True, ["x"], ["skipped", "skipped"], False),
    ],
)
def test_the_workers_findings_are_weighed_together(is_error, complaints, outcomes, stands):
    common = {"key": "k", "fixture": "f", "is_error": is_error, "tests": ["a", "b"]}
    records = [{**common, "complaint": complaint} for complaint in complaints]
    assert bool(list(unsettled(records, dict(zip("ab", outcomes, strict=False))))) == stands


def test_a_harness_of_ones_own_fails_as_it_closes_unless_an_error_is_on_its_way():
    def forget(tf, hcl):
        ws = tf.workspace(hcl=hcl)
        ws.expect_failure()
        ws.validate()

    with pytest.raises(AssertionError, match=r"py:\d+: expect_failure"), Harness(engine=tools.TERRAFORM) as tf:
        forget(tf, "locals {}")
    with pytest.raises(TerraformError), Harness(engine=tools.TERRAFORM) as tf:
        forget(tf, "locals { it = var.missing }")
