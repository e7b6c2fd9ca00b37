"""On configurations with known gaps, the report has exactly those."""

import pytest

from tests import tools
from tests.features.coverage.marks import assert_reports_the_marks

MODULE = """
variable "size" {
  type = number
  validation {
    condition     = var.size < 10
    error_message = "Out of range."
  }
  validation { # gap
    condition     = var.size >= 0
    error_message = "Out of range."
  }
}
resource "terraform_data" "always" {
  input = var.size
  lifecycle {
    precondition {
      condition = (
        var.size != 7
      )
      error_message = "Not seven."
    }
    postcondition {
      condition     = self.output != 8
      error_message = "Not eight."
    }
    postcondition { # gap
      condition     = var.size != 9
      error_message = "Not nine."
    }
  }
}
resource "terraform_data" "some" { count = var.size }
resource "terraform_data" "none" { count = var.size > 50 ? 1 : 0 } # gap
resource "terraform_data" "empty" { for_each = toset([]) } # gap
data "archive_file" "early" {
  type        = "zip"
  output_path = "early.zip"
  source {
    filename = "static"
    content  = "x"
  }
  dynamic "source" {
    for_each = range(var.size)
    content {
      filename = "file${source.key}"
      content  = "first"
    }
  }
  dynamic "source" { # gap
    for_each = var.size > 50 ? [1] : []
    content {
      filename = "other${source.key}"
      content  = "second"
    }
  }
}
data "archive_file" "never" { # gap
  count       = var.size > 50 ? 1 : 0
  type        = "zip"
  output_path = "never.zip"
  dynamic "source" { # gap
    for_each = [1]
    content {
      filename = "a"
      content  = "a"
    }
  }
}
module "plain" { source = "./values" }
module "on" {
  source   = "./thing"
  for_each = { for n in range(var.size) : "a.${n}]" => n }
}
module "off" { # gap
  source = "./unused"
  count  = var.size > 50 ? 1 : 0
}
module "checked" { # gap
  source = "./checked"
  count  = var.size > 50 ? 1 : 0
}
module "silent" { # left out
  source = "./silent"
  count  = var.size
}
output "size" {
  value = var.size
  precondition { # gap
    condition     = var.size != 6
    error_message = "Not six."
  }
}
check "size" {
  assert {
    condition     = var.size != 2
    error_message = "Two."
  }
  assert { # gap
    condition     = terraform_data.always.id != ""
    error_message = "This is unknown in a plan, which is no failure."
  }
}
"""

KNOWN_GAPS = {
    "module/main.tf": MODULE,
    "module/values/main.tf": 'output "unreferenced" { value = null }',
    "module/thing/main.tf": 'resource "terraform_data" "it" {}\noutput "id" { value = terraform_data.it.id }',
    "module/unused/main.tf": 'resource "terraform_data" "it" {} # gap\noutput "one" { value = 1 } # gap',
    "module/silent/main.tf": 'output "one" { value = 1 } # left out',
    "module/checked/main.tf": """
        variable "name" {
          default = "a"
          validation { # gap
            condition     = var.name != ""
            error_message = "Empty."
          }
        }
        """,
    "module/unreached/main.tf": 'resource "terraform_data" "it" {} # gap',
    "module/.terraform/modules/downloaded/main.tf": 'resource "terraform_data" "it" {}',
    "module/examples/basic/main.tf": """
        variable "size" { type = number }
        module "it" {
          source = "../.."
          size   = var.size
        }
        """,
    "test_it.py": """
        import pytest

        def test_apply(tf):
            tf.workspace("module/examples/basic", vars={"size": 2}).apply()

        @pytest.mark.parametrize("size", [7, 99])
        def test_plan_fails(tf, size):
            assert not tf.workspace("module/examples/basic", vars={"size": size}).plan(check=False).ok

        def test_apply_fails(tf):
            ws = tf.workspace("module", vars={"size": 8})
            assert "Not eight" in str(ws.apply(check=False).errors[0])
        """,
}


def test_a_module_with_known_gaps_has_exactly_those(project):
    project.write(KNOWN_GAPS)
    result = project.pytest("--tfh-cov", "module", "-n", "2", "--tfh-cov-fail-under", "40")
    assert_reports_the_marks(project, result)
    assert "module/main.tf:8 validation 2 of var.size: never failed" in " ".join(result.stdout.split())
    assert "The required coverage of 40% was reached." in result.stdout


def test_engines_and_workers_are_merged_and_too_little_fails_the_run(one_project):
    tests = """
        def test_it(tf):
            tf.workspace("stack").plan()
        """
    one_project.write(
        {
            "stack/main.tf": 'output "terraform" { value = 1 }',
            "stack/main.tofu": 'output "tofu" { value = 1 }',
            "stack/more.tf": 'resource "terraform_data" "none" { count = 0 } # gap',
            "test_it.py": tests,
        }
    )
    engines = (f"--tfh-engine={tools.TERRAFORM}", f"--tfh-engine={tools.TOFU}")
    result = one_project.pytest(*engines, "-n", "2", "--tfh-cov", "stack", "--tfh-cov-fail-under", "66.7")
    assert result.returncode == 1
    assert "FAIL: coverage of the configuration is 66.6%, and --tfh-cov-fail-under requires 66.7%." in result.stdout
    assert "2 passed" in result.stdout


@pytest.mark.alternate
def test_only_what_a_plan_would_keep_or_make_counts(project):
    tests = """
        def test_an_apply_that_finds_all_in_place(tf):
            ws = tf.workspace("existing", vars={"n": 1}, files={"twist_override.tf": TWIST})
            ws.apply()
            (ws.path / "twist_override.tf").unlink()
            assert not [event for event in ws.apply().events if event.type == "planned_change"]

        def test_deleting(tf):
            ws = tf.workspace("deleting", vars={"n": 0}, files={"twist_override.tf": ONE_OF_EACH})
            ws.apply()
            (ws.path / "twist_override.tf").unlink()
            (ws.path / "vanished").unlink()
            assert ws.plan().actions == {"terraform_data.dropped[0]": "delete"}
            ws.plan(vars={"n": 1}, refresh_only=True)
            ws.destroy(vars={"n": 1})

        def test_a_target(tf):
            tf.workspace("targeted").apply(targets=["terraform_data.aimed", "module.child.terraform_data.aimed"])

        def test_no_json(tf):
            tf.workspace("unseen").run("plan")

        # An overridden block is not the user's, so the apply that creates it earns it nothing.
        ONE_OF_EACH = '''
        resource "terraform_data" "dropped" { count = 1 }
        resource "local_file" "vanished" { count = 1 }
        '''
        TWIST = '''
        resource "tls_private_key" "key" { algorithm = "ED25519" }
        resource "tls_cert_request" "it" { dns_names = ["example.invalid"] }
        output "n" { value = 1 }
        '''
        """
    project.write(
        {
            "test_it.py": tests,
            "existing/main.tf": """
                variable "n" { type = number }
                resource "tls_private_key" "key" { algorithm = "ED25519" }
                resource "tls_cert_request" "it" {
                  private_key_pem = tls_private_key.key.private_key_pem
                  dns_names       = ["example.invalid"]
                  dynamic "subject" {
                    for_each = range(var.n)
                    content { common_name = "it" }
                  }
                }
                output "n" { value = var.n }
                """,
            "deleting/main.tf": """
                variable "n" { type = number }
                resource "local_file" "vanished" { # gap
                  count    = var.n
                  filename = "vanished"
                  content  = ""
                }
                resource "terraform_data" "dropped" { count = var.n } # gap
                """,
            "targeted/main.tf": """
                resource "terraform_data" "aimed" {}
                resource "terraform_data" "other" {} # gap
                module "child" { source = "./child" }
                output "aimed" { value = terraform_data.aimed.id }
                output "other" { value = terraform_data.other.id } # gap
                """,
            "targeted/child/main.tf": """
                resource "terraform_data" "aimed" {}
                resource "terraform_data" "other" {} # gap
                output "other" { value = terraform_data.other.id } # left out
                """,
            "unseen/main.tf": 'resource "terraform_data" "it" {} # gap',
        }
    )
    result = project.pytest("--tfh-cov", ".")
    assert_reports_the_marks(project, result)
    assert "A `plan` ran without -json, so what it planned is not counted." in result.stdout


def test_a_whole_plan_evaluates_an_output_that_nothing_refers_to(tf):
    """Which is why a called module's outputs count as soon as it has an instance."""
    child = 'variable "text" {}\noutput "unreferenced" { value = tonumber(var.text) }'
    hcl = 'variable "text" {}\nmodule "child" {\nsource = "./child"\ntext = var.text\n}'
    ws = tf.workspace(hcl=hcl, files={"child/main.tf": child}, vars={"text": "x"})
    assert ws.plan(check=False).result.errors[0].context == 'output "unreferenced"'


@pytest.mark.alternate
def test_json_has_its_rules_told_apart(project):
    stack = """{
          "variable": {"n": {"type": "number", "validation": [
            {"condition": "${var.n < 5}", "error_message": "Too big."},
            {"condition": "${var.n > 0}", "error_message": "Too small.", "//": "gap"}
          ]}},
          "resource": {"terraform_data": {
            "it": {"lifecycle": {"precondition": [
              {"condition": "${var.n != 2}", "error_message": "Two.", "//": "gap"},
              {"condition": "${var.n != 3}", "error_message": "Three, not ${var.n}."}
            ]}},
            "none": {"count": 0, "//": "gap"}
          }},
          "data": {"archive_file": {"it": {"type": "zip", "output_path": "it.zip",
            "dynamic": {"source": {"for_each": [1], "content": {"filename": "a", "content": "a"}}}, "//": "left out"
          }}}
        }"""
    tests = """
        def test_it(tf):
            ws = tf.workspace("stack")
            assert [ws.plan(vars={"n": n}, check=False).ok for n in (1, 3, 5)] == [True, False, False]
        """
    project.write({"stack/main.tf.json": stack, "test_it.py": tests})
    assert_reports_the_marks(project, project.pytest("--tfh-cov", "stack"))
