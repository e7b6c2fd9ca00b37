"""Test files under pytest's collection, selection and reports."""

import json
import re

import pytest

from tests import tools
from tests.features.tftest.suites import Logging, run
from tests.project import passed

THREE = run("first") + run("second") + run("third")
FILE = "tests/a.tftest.hcl"


def test_nothing_is_collected_unless_it_is_asked_for(one_project):
    Logging(one_project, {FILE: THREE, "tests/b.tftest.hcl": run("other")})

    def collected(*args, env=None):
        return re.findall(r"^tests/\S+", one_project.pytest("--collect-only", "-q", *args, env=env).stdout, re.M)

    in_a = [f"{FILE}::{name}" for name in ("first", "second", "third")]
    assert collected() == collected("tests") == []
    assert collected(FILE) == in_a
    assert collected("--tfh-tftest") == collected(env={"TFH_TFTEST": "1"}) == [*in_a, "tests/b.tftest.hcl::other"]


def test_selecting_a_run_carries_out_those_before_it_and_none_after(project):
    later = "variables { unused = run.third.name }\n"
    suite = Logging(project, {FILE: later + THREE, "tests/broken.tftest.hcl": "run {"})
    passed(project.pytest(f"{FILE}::second"))
    assert (suite.applied, suite.left) == (["first", "second"], [])


def test_a_json_file_stops_after_the_selected_run_too(project):
    runs = {name: {"variables": {"name": name}} for name in ("first", "second", "third")}
    suite = Logging(project, {"a.tftest.json": json.dumps({"run": runs}, indent=1)})
    passed(project.pytest("--tfh-tftest", "-k", "second"))
    assert suite.applied == ["first", "second"]


def test_a_failure_shows_its_place_and_values_and_is_the_one_to_run_again(project):
    suite = Logging(project, {FILE: run("first") + run("second", expect="other") + run("third")})
    project.write({"pytest.ini": "[pytest]\ntfh_tftest = true\n"})
    said = project.pytest().stdout
    assert "1 failed, 2 passed" in said
    for part in (f"{project.folder / FILE}:19", "It has the wrong name.", 'output.name is "second"', 'name == "other"'):
        assert part in said
    assert "1 failed" in project.pytest("--lf").stdout
    assert (suite.applied, suite.left) == (["first", "second", "third", "first", "second"], [])


def test_a_run_that_an_error_keeps_from_starting_is_skipped_only_if_that_error_is_reported(project):
    Logging(project, {FILE: run("first", then="exit 7") + run("second")})
    assert "1 failed, 1 skipped" in project.pytest(FILE).stdout
    alone = project.pytest(f"{FILE}::second")
    assert alone.returncode == 1
    assert 'because run "first" had an error' in alone.stdout
    assert "exit status 7" in alone.stdout


def test_an_invalid_file_is_a_collection_error_with_its_line(project):
    mistakes = {
        "tests/no_value.tftest.hcl": ('run "a" {\n  command = \n}\n', 2),
        "tests/same_name.tftest.hcl": ('run "a" {}\n\nrun "a" {}\n', 3),
        "tests/unknown_block.tftest.hcl": ('run "a" {}\nrn "b" {}\n', 2),
        "tests/unknown_command.tftest.hcl": ('run "a" {\n\n  command = destroy\n}\n', 3),
    }
    Logging(project, {name: text for name, (text, _) in mistakes.items()})
    result = project.pytest("--tfh-tftest")
    assert result.returncode == 2, result.stdout
    for name, (_, line) in mistakes.items():
        assert f"ERROR collecting {name}" in result.stdout
        assert f"{project.folder / name}:{line}" in result.stdout


def test_a_file_runs_in_the_module_that_it_belongs_to(project):
    check = 'run "it" {\n%s\nassert {\ncondition = output.is == "%s"\nerror_message = "No."\n}\n}\n'
    project.write(
        {
            "one/main.tf": 'output "is" { value = "one" }',
            "one/tests/unit/a b[1].tftest.hcl": "\ufeff" + (check % ("", "one")).replace("\n", "\r\n"),
            "one/tests/unit/a b[2].tftest.hcl": check % ("", "one"),
            "one/inner/main.tf": 'output "is" { value = "inner" }',
            "one/inner/b.tftest.hcl": check % ("", "inner"),
            "empty/tests/c.tftest.hcl": check % ('module { source = "../one/inner" }', "inner"),
        }
    )
    passed(project.pytest("--tfh-tftest"), 4)


def test_files_spread_over_workers_and_each_runs_once_on_each_engine(one_project):
    suite = Logging(one_project, {f"tests/{n}.tftest.hcl": run(f"{n}1") + run(f"{n}2") + run(f"{n}3") for n in "ab"})
    engines = [f"--tfh-engine={engine}" for engine in (tools.TERRAFORM, tools.TOFU)]
    result = one_project.pytest("--tfh-tftest", "-n2", "-v", *engines)
    passed(result, 12)
    places = set(re.findall(r"\[(gw\d)\].* PASSED (\S+)::\w+\[(\w+)\]", result.stdout))
    assert (len(places), len({worker for worker, _, _ in places})) == (4, 2)
    assert sorted(suite.applied) == sorted(2 * ["a1", "a2", "a3", "b1", "b2", "b3"])


def test_runs_that_a_plugin_reorders_still_run_once_and_one_that_it_repeats_runs_again(one_project):
    flaky = run("b", then="mkdir $TF_VAR_log.once || exit 0; exit 1")
    suite = Logging(one_project, {"a.tftest.hcl": run("a1") + run("a2"), "b.tftest.hcl": flaky})
    one_project.write({"conftest.py": "def pytest_collection_modifyitems(items): items[:] = items[1:] + items[:1]"})
    passed(one_project.pytest("--tfh-tftest", "-p", "rerunfailures", "--reruns=1"), 3)
    assert (suite.applied, suite.left) == (["a1", "a2", "b", "b"], [])


def test_secrets_stay_out_of_the_reports(project, tmp_path):
    module = """
    variable "key" { sensitive = true }
    variable "seen" {}
    resource "random_password" "it" { length = 30 }
    resource "local_file" "seen" {
      filename = var.seen
      content  = random_password.it.result
      provisioner "local-exec" { command = "cp ${var.seen} ${var.seen}.kept" }
    }
    output "both" { value = nonsensitive("${var.key} ${random_password.it.result}") }
    """
    test = """
    variables { key = "swordfish-42" }
    run "it" {
      assert {
        condition     = output.both == "swordfish-42"
        error_message = "It is ${output.both}."
      }
    }
    """
    project.write({"main.tf": module.replace("length = 30", "\nlength = 30\nspecial = false\n"), FILE: test})
    flags = (f"--junitxml={tmp_path}/out/junit.xml", f"--tfh-report={tmp_path}/out")
    said = project.pytest(FILE, *flags, env={"TF_VAR_seen": str(tmp_path / "seen")}).stdout
    assert "It is " in said
    written = "".join(path.read_text() for path in (tmp_path / "out").rglob("*.*"))
    for secret in ("swordfish-42", (tmp_path / "seen.kept").read_text()):
        assert secret not in said + written


@pytest.mark.parametrize("value", ["run.setup.token", 'format("sword%s", "fish-42")'])
def test_a_secret_that_the_file_computes_stays_out_of_the_report(project, value):
    module = """
    variable "key" { sensitive = true }
    resource "terraform_data" "it" { input = var.key }
    """
    setup = """
    output "token" {
      value     = format("sword%s", "fish-42")
      sensitive = true
    }
    """
    test = f"""
    run "setup" {{
      module {{ source = "./tests/setup" }}
    }}
    run "it" {{
      variables {{ key = {value} }}
      assert {{
        condition     = terraform_data.it.output == "another"
        error_message = "It is wrong."
      }}
    }}
    """
    project.write({"main.tf": module, "tests/setup/main.tf": setup if "run." in value else "", FILE: test})
    said = project.pytest(FILE).stdout
    assert "It is wrong." in said
    assert "swordfish" not in said
