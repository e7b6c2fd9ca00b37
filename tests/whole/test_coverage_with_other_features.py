"""What coverage counts for Terragrunt's units, and under a mock."""

import pytest

from tests.features.coverage.marks import assert_reports_the_marks
from tests.repositories import commit


@pytest.mark.alternate
def test_only_the_users_own_text_is_credited_and_by_every_route(project):
    block = 'resource "terraform_data" "{}" {{ input = {} }}{}\n'.format
    project.write({"versions/main.tf": block("same", 1, "") + block("changed", 1, "") + block("dropped", 1, "")})
    commit(project.folder, "v1")
    tests = """
        def test_an_old_version(tf):
            tf.workspace("versions", git_ref="v1").plan()

        def test_replaced_and_edited_files(tf):
            override = 'resource "terraform_data" "overridden" { count = 1 }'
            files = {"replaced.tf": 'resource "terraform_data" "replaced" {}', "test_override.tf": override}
            ws = tf.workspace("edited", files=files)
            original = (ws.path / "main.tf").read_text()
            (ws.path / "main.tf").write_text(original.replace("count = 0", "count = 1"))
            planning = ws.start_plan()
            planning.wait_for("change_summary")
            (ws.path / "main.tf").write_text(original)
            assert len(planning.plan().actions) == 4

        def test_a_redirected_source(tf):
            tf.workspace("caller", module_sources={"acme/thing/null": "published"}).plan()

        def test_a_swapped_source_and_a_twin(tf):
            ws = tf.workspace(hcl="")
            ws.use_source("swapped", files={})
            ws.twin().plan()

        def test_a_shared_stack(tf):
            tf.shared("shared", "shared")

        def test_units(tf):
            tf.terragrunt("live/unit").plan()
            tf.terragrunt("live/targeted").plan()
        """
    project.write(
        {
            "test_it.py": tests,
            "versions/main.tf": block("new", 1, " # gap") + block("changed", 2, " # gap") + block("same", 1, ""),
            "edited/main.tf": """
                resource "terraform_data" "edited" { count = 0 } # gap
                resource "terraform_data" "overridden" { count = 0 } # gap
                resource "terraform_data" "untouched" {}
                """,
            "edited/replaced.tf": 'resource "terraform_data" "replaced" { count = 0 } # gap',
            "caller/main.tf": """
                module "thing" {
                  source  = "acme/thing/null"
                  version = "1.0.0"
                }
                module "linked" { source = "./link" }
                """,
            "published/main.tf": block("it", 1, ""),
            "library/linked/main.tf": block("it", 1, ""),
            "library/common.tf": 'output "common" { value = 1 }',
            "swapped/main.tf": 'resource "terraform_data" "it" { count = 0 }',
            "swapped/main_override.tf": 'resource "terraform_data" "it" { count = 1 }',
            "shared/main.tf": block("it", 1, ""),
            "live/unit/terragrunt.hcl": 'terraform { source = "../modules//outer" }',
            "live/targeted/terragrunt.hcl": """
                terraform {
                  extra_arguments "target" {
                    commands  = ["plan"]
                    arguments = ["-target=terraform_data.it"]
                  }
                }
                """,
            "live/targeted/main.tf": block("it", 1, "") + 'output "no" { value = terraform_data.no.id } # gap',
            "live/targeted/other.tf": block("no", 1, " # gap"),
            "live/unit/extra.tf": block("extra", 1, ""),
            "live/unit/.terragrunt-cache/old/main.tf": block("it", 1, ""),
            "live/modules/outer/main.tf": 'module "inner" { source = "../inner" }',
            "live/modules/inner/main.tf": block("it", 1, "") + 'resource "terraform_data" "no" { count = 0 } # gap',
        }
    )
    (project.folder / "caller/link").symlink_to("../library/linked")
    (project.folder / "caller/common.tf").symlink_to("../library/common.tf")
    (project.folder / "shared/main.tf").write_bytes(b"\xef\xbb\xbf\r\n" + block("it", 1, "").encode())
    assert_reports_the_marks(project, project.pytest("--tfh-cov", "."))


@pytest.mark.alternate
def test_a_block_that_the_provider_adds_is_no_dynamic_block(project):
    """The provider computes `ingress` where the configuration has none."""
    stack = """
        variable "groups" { default = { open = [80, 443], closed = [] } }
        resource "aws_security_group" "open" {
          dynamic "ingress" {
            for_each = var.groups.open
            content {
              from_port = ingress.value
              to_port   = ingress.value
              protocol  = "tcp"
            }
          }
        }
        resource "aws_security_group" "closed" {
          name = "closed"
          dynamic "ingress" { # gap
            for_each = var.groups.closed
            content {
              from_port = ingress.value
              to_port   = ingress.value
              protocol  = "tcp"
            }
          }
        }
        resource "aws_s3_bucket" "it" {}
        data "aws_iam_policy_document" "it" {
          dynamic "statement" {
            for_each = var.groups.open
            content {
              actions   = ["s3:GetObject"]
              resources = [aws_s3_bucket.it.arn]
              dynamic "condition" {
                for_each = statement.value == 443 ? [1] : []
                content {
                  test     = "Bool"
                  variable = "aws:SecureTransport"
                  values   = ["true"]
                }
              }
              dynamic "principals" { # gap
                for_each = var.groups.closed
                content {
                  type        = "*"
                  identifiers = ["*"]
                }
              }
            }
          }
        }
        data "aws_iam_policy_document" "alike" {
          dynamic "statement" { # left out
            for_each = ["s3:GetObject"]
            content { actions = [statement.value] }
          }
          dynamic "statement" { # left out
            for_each = var.groups.closed
            content { actions = [statement.value] }
          }
        }
        provider "aws" {
          dynamic "assume_role" { # left out
            for_each = var.groups.closed
            content { role_arn = assume_role.value }
          }
        }
        """
    tests = """
        def test_it(tf):
            ws = tf.workspace("stack", mock=["aws"])
            ws.provider("aws").returns("aws_security_group", {"ingress": [{"to_port": 22}]}, where={"name": "closed"})
            ws.apply()
            assert ws.state["aws_security_group.closed"]["ingress"]
        """
    project.write({"stack/main.tf": stack, "test_it.py": tests})
    assert_reports_the_marks(project, project.pytest("--tfh-cov", "stack"))
