"""`--tfh-keep failed` counts every way that a test can fail."""

import json

TESTS = """
import sys
import pytest

def make(tf, name):
    return tf.workspace(hcl="locals {}", name=name)

def test_fail(tf):
    with make(tf, "fail"):
        pytest.fail("no")

def test_exit(tf):
    with make(tf, "exit"):
        sys.exit(3)

def test_subtest(tf, subtests):
    with make(tf, "subtest"), subtests.test():
        assert False

@pytest.mark.xfail(strict=True)
def test_unexpected_pass(tf):
    make(tf, "unexpected pass")

@pytest.fixture
def checking(tf):
    yield make(tf, "after yield")
    assert False

def test_fixture(checking):
    pass

def test_skip(tf):
    with make(tf, "skip"):
        pytest.skip()

def test_pass(tf):
    make(tf, "pass")
"""


def test_each_kind_of_failure_keeps_its_workspace(one_project):
    one_project.write({"test_it.py": TESTS})
    one_project.pytest("--tfh-keep=failed")
    kept = {row["name"] for row in json.loads(one_project.tfharness("list", "--json").stdout)}
    assert kept == {"fail", "exit", "subtest", "unexpected pass", "after yield"}
