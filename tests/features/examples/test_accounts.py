"""The values that an example gets for a part of the reader's own account."""

import pytest

from pytest_tfharness.config import hcl
from pytest_tfharness.features.examples.accounts import made_up_value
from tests.features.examples.modules import released
from tests.project import passed


@pytest.mark.parametrize(
    ("name", "kind", "mocked", "expected"),
    [
        ("host_project_id", "", "google", "mock-project"),
        ("zones", "type = list(string)", "google-beta", ["us-central1-a"]),
        ("location", "type = string", "azurerm", "westeurope"),
        ("network", "type = object({ id = string })", "google", None),
        ("visa", "", "google", None),
        ("name", "", "google", None),
        ("region", "", "aws", None),
    ],
)
def test_only_a_part_of_a_mocked_account_is_made_up(name, kind, mocked, expected):
    (block,) = hcl.parse(f'variable "{name}" {{ {kind} }}\n'.encode()).blocks
    assert made_up_value(block, [f"example.test/hashicorp/{mocked}"]) == expected


def test_a_google_example_needs_no_project(one_project):
    topic = """
        variable "project_id" {}
        resource "google_pubsub_topic" "it" {
          name    = "jobs"
          project = var.project_id
        }
    """
    result = released(one_project, {"examples/basic/topic.tf": topic}).tfharness("check", "examples/basic::applies")
    passed(result)
    assert '"project_id" were given the made-up "mock-project"' in result.stdout
