"""A test that aims a provider at another account must neither lose its own object nor take over a namesake."""

import os

import pytest

from pytest_tfharness import TerraformError, UsageError

pytestmark = [pytest.mark.slow, pytest.mark.alternate]

OURS, THEIRS = "111111111111", "222222222222"
STACK = """
variable "account" {}
variable "role" { default = "deploy" }
provider "aws" {
  assume_role { role_arn = "arn:aws:iam::${var.account}:role/${var.role}" }
}
resource "aws_cloudwatch_event_bus" "it" { name = "orders" }
"""


def has_bus(aws, account):
    return "orders" in [bus["Name"] for bus in aws("events", account=account).list_event_buses()["EventBuses"]]


@pytest.mark.parametrize("namesake", [False, True])
def test_an_apply_in_another_account_is_refused_and_teardown_goes_to_the_first(tf, aws, namesake):
    if namesake:
        aws("events", account=THEIRS).create_event_bus(Name="orders")
    with tf.workspace(hcl=STACK) as ws:
        ws.apply(vars={"account": OURS})
        plan = ws.plan(vars={"account": THEIRS})
        with pytest.raises(UsageError, match=r"(?s)saved plan .* not applied.*assume_role\.role_arn"):
            ws.apply(plan)
        for refresh_only in (False, True):
            with pytest.raises(TerraformError, match=r"(?s)Cannot find this aws_cloudwatch_event_bus.*role_arn"):
                ws.apply(vars={"account": THEIRS}, refresh_only=refresh_only)
    assert (has_bus(aws, OURS), has_bus(aws, THEIRS)) == (False, namesake)


def test_other_settings_that_reach_the_same_object_are_allowed_and_so_is_drift_after_them(tf, aws):
    with tf.workspace(hcl=STACK, vars={"account": OURS}) as ws:
        ws.apply()
        ws.apply(vars={"role": "another"})
        aws("events", account=OURS).delete_event_bus(Name="orders")
        ws.apply(vars={"role": "another"})
        assert has_bus(aws, OURS)
    assert not has_bus(aws, OURS)


@pytest.mark.parametrize("namesake", [False, True])
def test_a_teardown_that_was_aimed_elsewhere_without_a_refresh_names_the_object(project, aws, namesake):
    if namesake:
        aws("events", account=THEIRS).create_event_bus(Name="orders")
    test = f"""
        def test_it(tf):
            ws = tf.workspace("stack")
            ws.apply(vars={{"account": "{OURS}"}})
            ws.run("apply", "-auto-approve", "-refresh=false", "-var=account={THEIRS}")
        """
    project.write({"stack/main.tf": STACK, "test_it.py": test})
    env = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}

    said = project.pytest(env=env).stdout
    project.tfharness("sweep", "--yes", env=env)

    assert ("left 1 resource" if namesake else "orders was not found, and may still exist") in said
    assert has_bus(aws, THEIRS) == namesake
