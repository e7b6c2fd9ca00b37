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
resource "terraform_data" "other" { input = var.account }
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
        with pytest.raises(TerraformError, match="Cannot change this aws_cloudwatch_event_bus"):
            ws.run("apply", "-auto-approve", "-refresh=false", f"-var=account={THEIRS}")
    assert (has_bus(aws, OURS), has_bus(aws, THEIRS)) == (False, namesake)


@pytest.mark.tfharness(terraform=">=1.10", opentofu=">=1.11")
def test_settings_that_change_between_the_refresh_and_the_apply_are_allowed(tf, aws):
    stack = """
    variable "name" {}
    ephemeral "random_password" "role" {
      length  = 12
      special = false
    }
    provider "aws" {
      assume_role { role_arn = "arn:aws:iam::%s:role/${ephemeral.random_password.role.result}" }
    }
    resource "aws_cloudwatch_event_bus" "it" { name = var.name }
    """
    with tf.workspace(hcl=stack % OURS) as ws:
        ws.apply(vars={"name": "first"})
        ws.apply(vars={"name": "orders"})
        assert has_bus(aws, OURS)
    assert not has_bus(aws, OURS)


def test_an_object_with_a_region_of_its_own_can_drift_while_the_default_changes(tf, aws):
    stack = """
    variable "default" {}
    provider "aws" { region = var.default }
    resource "aws_cloudwatch_event_bus" "it" {
      name   = "orders"
      region = "us-east-1"
    }
    """
    with tf.workspace(hcl=stack) as ws:
        ws.apply(vars={"default": "us-east-1"})
        aws("events").delete_event_bus(Name="orders")
        ws.apply(vars={"default": "eu-west-1"})
        assert has_bus(aws, None)


def test_other_settings_that_reach_the_same_object_are_allowed_and_so_is_drift_after_them(tf, aws):
    with tf.workspace(hcl=STACK, vars={"account": OURS}) as ws:
        ws.apply()
        ws.apply(vars={"role": "another"})
        aws("events", account=OURS).delete_event_bus(Name="orders")
        ws.apply(vars={"role": "another"})
        assert has_bus(aws, OURS)
    assert not has_bus(aws, OURS)


@pytest.mark.parametrize("namesake", [False, True])
def test_a_teardown_that_was_aimed_elsewhere_by_a_target_names_the_object(project, aws, namesake):
    if namesake:
        aws("events", account=THEIRS).create_event_bus(Name="orders")
    test = f"""
        def test_it(tf):
            ws = tf.workspace("stack")
            ws.apply(vars={{"account": "{OURS}"}})
            ws.apply(vars={{"account": "{THEIRS}"}}, targets="terraform_data.other")
        """
    project.write({"stack/main.tf": STACK, "test_it.py": test})
    env = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}

    said = project.pytest(env=env).stdout
    swept = project.tfharness("sweep", "--yes", env=env)

    assert (has_bus(aws, OURS), has_bus(aws, THEIRS), swept.returncode) == (True, namesake, 1)
    found = "finds only another object of that name" if namesake else "does not find it"
    assert f"left 1 resource:\n  aws_cloudwatch_event_bus.it: its provider {found}" in swept.stdout
    assert f"aws_cloudwatch_event_bus.it: its provider {found}" in said
