"""The defaults "returns" and "module_sources" serve every workspace, shared stack and test file."""

import pytest

from tests.project import passed

CONFTEST = """
import pytest

@pytest.fixture(scope="session")
def tf_defaults():
    return {
        "mock": "all",
        "returns": {
            "aws": {"data.aws_ami": {"id": "ami-1"}, "aws_vpc": lambda vpc: {"id": "vpc-1"}, %s},
            "unused": {"unused_thing": {"id": "1"}},
        },
        "module_sources": {"acme/image/aws": "vendored/image", "acme/unused/aws": "vendored/image"},
    }
"""
FILES = {
    "suite/vendored/image/main.tf": """
        data "aws_ami" "it" { owners = ["self"] }
        output "id" { value = data.aws_ami.it.id }
    """,
    "suite/stack/main.tf": 'module "image" { source = "acme/image/aws" }\noutput "id" { value = module.image.id }',
    "suite/stack/it.tftest.hcl": """
        run "it" {
          assert {
            condition     = output.id == "ami-1"
            error_message = "The default was not used."
          }
        }
    """,
    "suite/test_it.py": """
        def test_shared(tf):
            assert tf.shared("it", "stack").outputs["id"] == "ami-1"

        def test_own_rule(tf):
            ws = tf.workspace("stack", files={"vpc.tf": 'resource "aws_vpc" "it" {}'})
            ws.provider("aws").returns("data.aws_ami", {"id": "ami-2"})
            ws.apply()
            assert (ws.outputs["id"], ws.state["aws_vpc.it"]["id"]) == ("ami-2", "vpc-1")
            ws.assert_importable("aws_vpc.it")

        def test_no_mock(tf):
            assert tf.workspace(hcl='resource "random_pet" "it" {}').plan().actions
    """,
}


def test_they_serve_all_and_need_not_be_used(project):
    project.write({**FILES, "suite/conftest.py": CONFTEST % '"aws_subnet": {"id": "subnet-1"}'})
    passed(project.pytest("--tfh-tftest"), 4)


@pytest.mark.parametrize(
    ("rule", "error"),
    [
        ('"aws_subnett": {}', 'has no type "aws_subnett"'),
        ('"aws_subnet": "subnet-1"', '"returns" for "aws_subnet" must map attributes to values'),
    ],
)
def test_a_mistake_in_a_default_rule_is_an_error(one_project, rule, error):
    one_project.write({**FILES, "suite/conftest.py": CONFTEST % rule})
    done = one_project.pytest("-k", "shared")
    assert (done.returncode, error in done.stdout) == (1, True), done.stdout
