"""Each run's verdict is the plain engine's, from Python and as an item."""

import json
import shutil

import pytest

from pytest_tfharness import TerraformError, UsageError
from tests.features.tftest.suites import junit_outcomes, plain_verdicts

MODULE = """
terraform {
  required_providers {
    random = { source = "hashicorp/random" }
    tls    = { source = "hashicorp/tls" }
  }
}
provider "random" { alias = "other" }
variable "length" {
  default = 2
  validation {
    condition     = var.length < 9
    error_message = "Too long."
  }
}
variable "prefix" { default = "p" }
resource "random_pet" "it" {
  length = var.length
  prefix = var.prefix
}
resource "random_id" "aliased" {
  provider    = random.other
  byte_length = 2
}
output "name" { value = random_pet.it.id }
output "hex" { value = random_id.aliased.hex }
"""


def run(name, condition, *lines):
    settings = "\n".join(lines)
    return f'run "{name}" {{\n{settings}\nassert {{\ncondition = {condition}\nerror_message = "No."\n}}\n}}\n'


JSON_RUNS = {
    "json_first": {"variables": {"length": 1}, "assert": [{"condition": "${var.length == 1}", "error_message": "No."}]},
    "json_fails": {"assert": [{"condition": '${output.name == ""}', "error_message": "No."}]},
}
FILES = {
    "main.tf": MODULE,
    "tests/setup/main.tf": 'resource "time_static" "it" {}\noutput "word" { value = "made${time_static.it.year > 0}" }',
    "tests/terraform.tfvars": 'prefix = "fromfile"',
    "tests/variables.tftest.hcl": "variables { length = 3 }\n"
    + run("of_the_file", "random_pet.it.length == 3", "command = plan")
    + run("of_the_run", "random_pet.it.length == 4", "command = plan", "variables { length = 4 }")
    + run("of_the_folder", 'var.prefix == "fromfile"', "command = plan")
    + run("fails", "random_pet.it.length == 5", "command = plan")
    + 'run "expected" {\ncommand = plan\nvariables { length = 10 }\nexpect_failures = [var.length]\n}\n'
    + 'run "unmet" {\ncommand = plan\nexpect_failures = [var.length]\n}\n'
    + run("after_an_error", "var.length == 3", "command = plan"),
    "tests/helpers.tftest.hcl": 'provider "random" {}\nprovider "random" { alias = "b" }\nprovider "time" {}\n'
    + 'run "setup" {\nmodule { source = "./tests/setup" }\n}\n'
    + run(
        "uses_an_output",
        'startswith(output.name, "madetrue")',
        "variables { prefix = run.setup.word }",
        "providers = { random = random, random.other = random.b }",
    ),
    "mocks.tftest.hcl": 'mock_provider "random" {\nmock_resource "random_pet" {\ndefaults = { id = "rex" }\n}\n}\n'
    + 'mock_provider "random" { alias = "other" }\n'
    + run("mocked", 'output.name == "rex"'),
    "overrides.tftest.hcl": 'override_resource {\ntarget = random_id.aliased\nvalues = { hex = "beef" }\n}\n'
    + run("overridden", 'output.hex == "beef"'),
    "tests/json.tftest.json": json.dumps({"run": JSON_RUNS}),
    "tests/twin.tftest.hcl": run("twin_for_terraform", "var.length == 2", "command = plan"),
    "tests/twin.tofutest.hcl": run("twin_for_tofu", "var.length == 2", "command = plan"),
}
OUTCOMES = {"pass": "passed", "fail": "failure", "error": "failure", "skip": "skipped"}


@pytest.mark.slow
def test_the_verdicts_are_those_of_the_plain_engine(tf, project, tmp_path):
    project.write(FILES)
    expected = plain_verdicts(tf.engine.path, shutil.copytree(project.folder, tmp_path / "plain"))
    assert (len(expected), set(expected.values())) == (14, set(OUTCOMES))

    result = tf.workspace(project.folder).test(check=False)
    assert {name: found.status for name, found in result.runs.items()} == expected
    assert not result

    collected = project.pytest("--tfh-tftest", f"--junitxml={tmp_path}/junit.xml")
    unread = "twin_for_tofu" if tf.engine.name == "terraform" else "twin_for_terraform"
    wanted = {name.partition("::")[2]: OUTCOMES[status] for name, status in expected.items()}
    assert junit_outcomes(tmp_path / "junit.xml") == {**wanted, unread: "skipped"}, collected.stdout
    assert sorted(str(path.relative_to(project.folder)) for path in project.folder.rglob("*.*")) == sorted(
        [*FILES, "pytest.ini"]
    )


def test_a_failure_names_the_runs_and_gives_their_diagnostics(tf, project):
    project.write(FILES)
    with pytest.raises(TerraformError) as failed:
        tf.workspace(project.folder).test(project.folder / "tests/variables.tftest.hcl")
    assert "fail   tests/variables.tftest.hcl::fails\nerror  tests/variables.tftest.hcl::unmet\nskip " in str(
        failed.value
    )
    (diagnostic,) = failed.value.result.runs["tests/variables.tftest.hcl::fails"].diagnostics
    assert (diagnostic.file, diagnostic.line) == (str(project.folder / "tests/variables.tftest.hcl"), 27)
    assert (diagnostic.detail, diagnostic.values) == ("No.", ("random_pet.it.length is 3",))


def test_a_variable_that_only_a_test_file_uses_can_be_given(tf):
    files = {
        "checks/a.tftest.hcl": run("it", 'var.prefix == "given"', "command = plan", "variables { prefix = var.own }")
    }
    ws = tf.workspace(hcl=MODULE, files=files)
    assert list(ws.test("checks/a.tftest.hcl", vars={"own": "given"}).runs) == ["checks/a.tftest.hcl::it"]
    with pytest.raises(UsageError, match='declares no variable "onw"'):
        ws.test("checks/a.tftest.hcl", vars={"onw": "given"})


def test_a_provider_that_only_a_test_file_has_a_block_for_is_there_if_the_engine_wants_it(tf, project):
    project.write({"main.tf": MODULE, "a.tftest.hcl": 'provider "null" {}\n' + run("it", "var.length == 2")})
    result = tf.workspace(project.folder).test(check=False)
    expected = plain_verdicts(tf.engine.path, project.folder)
    assert result.runs["a.tftest.hcl::it"].status == expected.get("a.tftest.hcl::it", "skip")


@pytest.mark.parametrize(
    ("files", "names", "message"),
    [
        ({}, (), "has no test files"),
        ({"tests/a.tftest.hcl": ""}, ["tests/aa.tftest.hcl"], 'Did you mean "tests/a.tftest.hcl"'),
        ({}, ["a/a.tftest.hcl", "b/b.tftest.hcl"], "one folder at a time"),
        ({}, 3, "takes a path"),
    ],
)
def test_a_choice_that_matches_nothing_is_refused(tf, files, names, message):
    with pytest.raises(UsageError, match=message):
        tf.workspace(hcl='output "a" { value = 1 }', files=files).test(names)


def test_files_without_a_run_do_not_pass(tf):
    ws = tf.workspace(hcl='output "a" { value = 1 }', files={"a.tftest.hcl": ""})
    with pytest.raises(TerraformError, match="found no run block"):
        ws.test()
    assert not ws.run("test", "-json", "-filter=absent.tftest.hcl", check=False)


@pytest.mark.compat
def test_an_engine_without_the_command_is_refused(tf):
    ws = tf.workspace(hcl='output "a" { value = 1 }', files={"a.tftest.hcl": run("it", "output.a == 1")})
    if tf.engine.version < "1.6":
        with pytest.raises(UsageError, match="cannot run test files"):
            ws.test()
    else:
        assert ws.test().runs["a.tftest.hcl::it"].status == "pass"
