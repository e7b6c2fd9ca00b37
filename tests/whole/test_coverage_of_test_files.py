"""Coverage from the engines' own test files, for which the engine is made verbose without anyone seeing it."""

import json

import pytest

from tests.features.coverage.marks import assert_reports_the_marks, listed, marked

STACK = """
variable "n" {
  type    = number
  default = 1
  validation { # gap
    condition     = var.n >= 0
    error_message = "Too small."
  }
  validation {
    condition     = var.n < 5
    error_message = "Too big."
  }
}
resource "random_password" "it" {
  length = 24
  lifecycle {
    precondition {
      condition     = var.n != 3
      error_message = "Three."
    }
  }
}
resource "terraform_data" "planned" { count = var.n == 4 ? 1 : 0 }
resource "terraform_data" "none" { count = var.n == 3 ? 1 : 0 } # gap
resource "terraform_data" "leak" {
  provisioner "local-exec" {
    command     = "echo $PASSWORD > $LEAK"
    environment = { PASSWORD = random_password.it.result }
  }
}
module "replaced" { source = "./replaced" }
output "n" { value = var.n }
check "n" {
  assert {
    condition     = var.n != 2
    error_message = "Two."
  }
}
"""

RUNS = """
override_module {
  target  = module.replaced
  outputs = { one = 1 }
}
run "too_big" {
  command = plan
  variables { n = 7 }
  expect_failures = [var.n]
}
run "three" {
  command = plan
  variables { n = 3 }
  expect_failures = [random_password.it]
}
run "two" {
  variables { n = 2 }
  expect_failures = [check.n]
}
run "four" {
  command = plan
  variables { n = 4 }
}
"""

MOCKED = """
variable "n" { default = 1 }
resource "tls_cert_request" "named" {
  private_key_pem = "none"
  dynamic "subject" {
    for_each = range(var.n)
    content { common_name = "it" }
  }
}
resource "tls_cert_request" "nameless" {
  private_key_pem = "none"
  dynamic "subject" { # gap
    for_each = range(var.n - 1)
    content { common_name = "it" }
  }
}
data "tls_public_key" "always" { private_key_pem = "none" }
data "tls_public_key" "perhaps" { # left out
  count           = var.n
  private_key_pem = "none"
}
"""


def test_runs_count_and_leave_no_password_behind(project):
    mocked = 'mock_provider "tls" {}\nrun "it" {\ncommand = plan\nmodule { source = "./mocked" }\n}'
    project.write(
        {
            "stack/main.tf": STACK,
            "stack/replaced/main.tf": 'output "one" { value = 1 } # gap',
            "stack/mocked/main.tf": MOCKED,
            "stack/tests/a.tftest.hcl": RUNS,
            "stack/tests/b.tftest.hcl": mocked,
        }
    )
    leak = project.home.parent / "password"
    options = ("--tfh-keep", "always", "--tfh-report", "report", "--tfh-debug", "debug.log", "--junitxml", "junit.xml")
    reports = ("--tfh-cov-report", "term", "--tfh-cov-report", "html")
    result = project.pytest("--tfh-tftest", "--tfh-cov", "stack", *options, *reports, env={"LEAK": str(leak)})
    assert_reports_the_marks(project, result)
    written = [file for top in (project.folder, project.home / "runs") for file in top.rglob("*") if file.is_file()]
    assert any(file.suffix == ".out" for file in written)
    password = leak.read_text().strip()
    # The JSON of a plan escapes these.
    spellings = {
        password,
        json.dumps(password)[1:-1].replace("<", "\\u003c").replace(">", "\\u003e").replace("&", "\\u0026"),
    }
    for file in written:
        # A receipt is how an object is deleted after a kill. It is there with or without coverage.
        if file.suffix != ".receipts":
            text = file.read_text("latin-1")
            assert "-verbose" not in text, file
            assert not any(spelling in text for spelling in spellings), file


@pytest.mark.compat
@pytest.mark.tfharness(terraform=">=1.6")
def test_a_test_sees_the_same_as_without_coverage(project):
    """`-verbose` makes Terraform print expected failures, and drop the errors that say why these runs failed."""
    stack = STACK.partition('resource "random_password"')[0] + STACK[STACK.index('check "n"') :]
    run = 'run "{}" {{\ncommand = {}\nvariables {{ n = {} }}\nexpect_failures = [\n{}\n]\n{}\n}}\n'.format
    false = 'assert {\ncondition = var.n == 0\nerror_message = "No."\n}'
    tests = """
        import json, os

        def test_it(tf):
            result = tf.workspace("stack").test(check=False)
            seen = {
                "runs": {name: [run.status, list(map(str, run.diagnostics))] for name, run in result.runs.items()},
                "command": [word for word in result.command if not word.startswith("-var-file")],
                # Some events only say that time has passed.
                "events": sorted(e.message for e in result.events if "in progress" not in e.message),
            }
            with open(os.environ["SEEN"], "w") as file:
                json.dump(seen, file)
        """
    project.write(
        {
            "stack/main.tf": stack,
            "stack/a.tftest.hcl": run("expected", "plan", 7, "var.n", "")
            + run("expected_check", "apply", 2, "check.n", "")
            + run("false", "plan", 1, "", false)
            + run("missing_in_apply", "apply", 1, "check.n", "")
            + run("missing_and_unexpected", "plan", 2, "var.n", ""),
            "stack/b.tftest.hcl": run("unexpected", "plan", 7, "", ""),
            "stack/c.tftest.hcl": run("expected_too_early", "apply", 7, "var.n", ""),
            "stack/d.tftest.hcl": run("unexpected_check", "apply", 2, "", ""),
            "test_it.py": tests,
        }
    )
    seen = []
    for options in ((), ("--tfh-cov", "stack")):
        result = project.pytest(*options, env={"SEEN": "seen.json"})
        assert result.returncode == 0, result.stdout
        seen.append(json.loads((project.folder / "seen.json").read_text()))
    assert "Missing expected failure" in str(seen[0])
    assert seen[1] == seen[0]


@pytest.mark.alternate
def test_what_a_failed_apply_may_have_made_is_left_out(project):
    stack = """
    resource "terraform_data" "failing" { # left out
      provisioner "local-exec" { command = "exit 1" }
    }
    resource "terraform_data" "never" { # gap
      count = 0
    }
    """
    project.write({"stack/main.tf": stack, "stack/a.tftest.hcl": 'run "applies" {}'})
    result = project.pytest("--tfh-tftest", "--tfh-cov=stack")
    assert (result.returncode, listed(result)) == (1, marked(project)), result.stdout
