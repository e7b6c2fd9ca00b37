"""A planted secret appears in nothing that pytest prints or writes."""

import json

import pytest

from pytest_tfharness import TerraformError

STACK = """
variable "given" {
  sensitive = true
  validation {
    condition     = !endswith(var.given, "!")
    error_message = "No shouting: ${try(nonsensitive(var.given), var.given)}"
  }
}
variable "from_file" {
  sensitive = true
}
variable "from_env" {
  sensitive = true
}
variable "run" {
  default = "true"
}
resource "random_password" "made" {
  length  = 40
  special = false
}
# The engine drops the mark on its way from input to output.
resource "terraform_data" "unmasks" {
  input = [var.given, var.from_file, var.from_env, random_password.made.result]
}
resource "terraform_data" "leaks" {
  triggers_replace = [timestamp(), terraform_data.unmasks.output]
  provisioner "local-exec" {
    command = "echo ${join(" ", terraform_data.unmasks.output)}; ${var.run}"
  }
}
output "all" {
  value     = terraform_data.unmasks.output
  sensitive = true
}
"""

TESTS = """
import logging
import pathlib
import warnings
import pytest

GIVEN = "planted-GIVEN-6b1f09c2d7e84a53b0c9-and-a-long-tail-to-make-pytest-shorten-it-8d41e7"

@pytest.fixture(scope="module")
def ws(tf):
    ws = tf.workspace("stack", vars={"given": GIVEN})
    ws.apply()
    pathlib.Path("generated").write_text(ws.state["random_password.made"]["result"])
    return ws

def test_passes_with_the_real_value(ws, record_property):
    assert ws.outputs["all"][0] == GIVEN
    assert ws.state["terraform_data.unmasks"]["output"][1:3] == ["planted-FILE-77aa31", "planted-ENV-c0ffee42"]
    print(ws.outputs["all"], ws.run("output", "-json").stdout, ws.run("show").stdout)
    logging.warning("got %s", ws.outputs["all"])
    warnings.warn(f"about {GIVEN}")
    record_property("value", GIVEN)

def test_compares_text(ws):
    secret = ws.outputs["all"][0]
    assert secret == "planted"

def test_compares_two_secrets(ws):
    assert ws.outputs["all"][0] == ws.outputs["all"][3]

def test_compares_collections(ws):
    assert dict(ws.state["terraform_data.unmasks"]) == {"output": ["x"]}

def test_looks_inside(ws):
    assert "GIVEN" not in ws.outputs["all"][0]

def test_has_locals(ws):
    plan, outputs, raw, variables = ws.plan(), dict(ws.outputs), ws.state.raw, ws.vars
    assert len(outputs["all"][0]) == 0

def test_has_a_long_local_that_no_command_has_seen(ws):
    ws.vars["from_env"] = spaced = "planted " + "DECAPS"[::-1] + " word" * 30 + " " + "DEDNE"[::-1]
    assert not ws

def test_assertion(ws):
    ws.assert_idempotent()

def test_validation(ws):
    ws.plan(vars={"given": "planted-SHOUTED-19d3!"})

def test_provisioner(ws):
    ws.apply(vars={"run": "false"})

def test_broken_variables_file(tf):
    tf.workspace("stack", vars={"given": GIVEN}, var_files="broken.tfvars").plan()

def test_skips(ws):
    pytest.skip(ws.outputs["all"][3])
"""


@pytest.mark.compat
@pytest.mark.tfharness(terraform=">=1.4")
@pytest.mark.parametrize("args", [["-o", "log_cli=true"], ["-vv", "-n", "1"]], ids=["alone", "verbose under xdist"])
def test_no_output_holds_a_secret(project, args):
    project.write({"stack/main.tf": STACK, "stack/terraform.tfvars": 'from_file = "planted-FILE-77aa31"'})
    project.write({"broken.tfvars": 'from_file = "planted-UNPARSED-5e" x', "test_it.py": TESTS})
    reports = ("--junitxml=out/junit.xml", "-o", "junit_logging=all", "--log-file=out/pytest.log", "--tfh-report=out")
    result = project.pytest("--showlocals", "-rA", *reports, *args, env={"TF_VAR_from_env": "planted-ENV-c0ffee42"})
    assert "10 failed, 1 passed, 1 skipped" in result.stdout, result.stdout

    written = {path.name: path.read_text() for path in (project.folder / "out").rglob("*") if path.is_file()}
    assert written.keys() >= {"junit.xml", "timeline.html"}
    made = (project.folder / "generated").read_text()
    pieces = [
        "6b1f09c2",
        "planted-GIV",
        "8d41e7",
        "77aa31",
        "c0ffee42",
        "SHOUTED",
        "SPACED",
        "ENDED",
        "UNPARSED",
        made[:8],
        made[-8:],
    ]
    for name, text in {"terminal": result.stdout, **written}.items():
        leaks = [line for line in text.split("\n") if any(piece in line for piece in pieces)]
        assert not leaks, name
    assert "They differ only in sensitive values" in result.stdout


def test_a_secret_given_by_a_flag_is_masked(one_project):
    test = """
        def test_it(tf):
            tf.workspace(hcl='variable "key" { sensitive = true }').run("plan", "-var", "key=" + "detnalp"[::-1] * 2)
            assert False
        """
    one_project.write({"test_it.py": test})
    result = one_project.pytest()
    assert "plan -var key=(sensitive)" in result.stdout
    assert "planted" not in result.stdout


def test_a_secret_in_a_subtest_or_a_suite_property_is_masked(one_project):
    test = """
        def test_it(tf, subtests, record_testsuite_property):
            key = "detnalp"[::-1] * 2
            tf.workspace(hcl='variable "key" { sensitive = true }', vars={"key": key})
            record_testsuite_property("key", key)
            with subtests.test(key, key=key):
                print("printed", key)
                assert False
        """
    one_project.write({"test_it.py": test})
    shown = one_project.pytest("--junitxml=junit.xml").stdout + (one_project.folder / "junit.xml").read_text()
    assert "printed (sensitive)" in shown
    assert '<property name="key" value="(sensitive)"' in shown
    assert "planted" not in shown


def test_a_unittest_comparison_shows_no_part_of_a_secret(one_project):
    test = """
        import os, unittest, pytest

        class TestIt(unittest.TestCase):
            @pytest.fixture(autouse=True)
            def stack(self, tf):
                self.key = os.environ["GIVEN"]
                tf.workspace(hcl='variable "key" { sensitive = true }', vars={"key": self.key})

            def test_unlike(self):
                self.assertEqual(self.key, "other" * 20)

            def test_alike(self):
                self.assertEqual({"key": self.key}, {"key": self.key[:40] + "_" + self.key[41:]})

            def test_plain_assert(self):
                assert self.key == self.key[:40] + "_" + self.key[41:]
        """
    key = "QZ7XK2VW9JH4MB6TR8YC3ND5FG1LPS0AUEQX8ZK3WV7HJ2BM9RT4CY6DN1GF5PL0SUAEZQ9KX4"
    one_project.write({"test_it.py": test})
    shown = one_project.pytest("--junitxml=junit.xml", env={"GIVEN": key}).stdout
    shown += (one_project.folder / "junit.xml").read_text()
    assert "3 failed" in shown
    assert not [key[at : at + 4] for at in range(len(key) - 3) if key[at : at + 4] in shown], shown


LOOKUP = """
data "local_sensitive_file" "store" {
  filename = "store.json"
}
data "local_file" "missing" {
  filename = nonsensitive(sensitive(%s))
}
"""


@pytest.mark.parametrize(
    "used", ["data.local_sensitive_file.store.content", "jsondecode(data.local_sensitive_file.store.content).apikey"]
)
def test_a_plan_that_fails_after_a_lookup_hides_what_it_looked_up(tf, used):
    store = json.dumps({"apikey": "from-the-store"})
    with pytest.raises(TerraformError, match=r"open \(sensitive\)") as caught:
        tf.workspace(hcl=LOOKUP % used, files={"store.json": store}).plan()
    assert "from-the-store" not in str(caught.value)


@pytest.mark.alternate
def test_a_variable_that_is_not_marked_is_masked_by_its_name_and_when_encoded(tf):
    hcl = """
        variable "db_password" {
          validation {
            condition     = length(var.db_password) > 20
            error_message = "No: ${base64encode("me:${var.db_password}")} ${urlencode(var.db_password)}."
          }
        }
        """
    with pytest.raises(TerraformError, match=r"No: bWU6\(sensitive\) \(sensitive\)\.") as caught:
        tf.workspace(hcl=hcl, files={"terraform.tfvars": 'db_password = "Zq8 hunter2/99"'}).plan()
    assert "hunter2" not in str(caught.value)
