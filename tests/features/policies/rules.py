"""A stack, and policies that refuse its value "bad"."""

STACK = """
variable "value" { default = "good" }
resource "terraform_data" "it" { input = var.value }
"""


def no_bad_plan(plan):
    if any(change.after.get("input") == "bad" for change in plan.select(action=["create", "update"]).values()):
        raise AssertionError("a bad value is planned")


def no_bad_state(state):
    if any(resource["input"] == "bad" for resource in state.values()):
        raise AssertionError("a bad value is stored")
