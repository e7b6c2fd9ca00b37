"""`tfharness check` on whole repositories."""

from xml.etree import ElementTree

from tests.features.examples.modules import MODULE, example, git, outcomes, released
from tests.project import passed
from tests.repositories import commit

RUN = 'run "plans" {\n  command = plan\n  variables { name = "a" }\n}\n'
LIFE = ("applies", "settles", "destroys", "upgrades")


def test_it_finds_examples_and_test_files_but_no_python(project):
    released(project, {"tests/a.tftest.hcl": RUN, "lambda/test_handler.py": "raise SystemExit(3)"})
    result = project.tfharness("check", "--", "-v")
    tests = ["tests/a.tftest.hcl::plans", ".::interface", *(f"examples/basic::{name}" for name in LIFE)]
    assert outcomes(result) == dict.fromkeys(tests, "PASSED"), result.stdout
    assert result.returncode == 0
    assert "1 example; baseline v1.0.0" in result.stdout
    assert "mocking all" in result.stdout
    assert not project.workspaces()


def test_an_upgrade_plans_the_old_example_against_todays_module(project):
    released(project, {"examples/shared/main.tf": 'variable "x" {}\noutput "x" { value = var.x }\n'})
    helped = example(name="module.shared.x") + 'module "shared" {\n  source = "../shared"\n  x = "jobs"\n}\n'
    project.write({"examples/basic/main.tf": helped})
    commit(project.folder, "v2.1.0")
    # None of the edits to the examples is part of the release.
    edits = {
        "examples/basic/main.tf": example(name='"other"'),
        "examples/basic/more.tf": 'module "queue" { source = "../.." }',
        "examples/shared/main.tf": 'variable "x" {}\noutput "x" { value = "changed" }\n',
    }
    project.write({**edits, "main.tf": MODULE.replace("var.name", '"${var.name}-main"')})
    result = project.tfharness(
        "check", "--", "-k", "basic and upgrades", "--junitxml=junit.xml", env={"COLUMNS": "200"}
    )
    assert result.returncode == 1
    assert "FAILED examples/basic::upgrades - since v2.1.0, an upgrade would destroy 1 resource:" in result.stdout
    detail = 'replace  module.queue.random_pet.this\n         prefix: "jobs" -> "jobs-main"   forces replacement'
    (recorded,) = ElementTree.parse(project.folder / "junit.xml").iter("property")
    assert recorded.attrib == {"name": "upgrade_destroys", "value": detail}
    assert not project.workspaces()


def test_the_suggested_moved_block_mends_a_rename(one_project):
    renamed = MODULE.replace("this", "name")
    released(one_project).write({"main.tf": renamed})
    result = one_project.tfharness("check", "examples/basic::upgrades")
    assert "1 failed" in result.stdout
    advice = result.stdout.partition("add this to the root module:")[2].partition("}")[0] + "}\n"
    assert advice.split() == ["moved", "{", "from", "=", "random_pet.this", "to", "=", "random_pet.name", "}"]
    one_project.write({"main.tf": renamed + advice})
    passed(one_project.tfharness("check", "examples/basic::upgrades"))


def test_renaming_an_example_does_not_hide_what_an_upgrade_destroys(one_project):
    files = {"examples/basic/main.tf": example(name="var.team") + 'variable "team" {}\n'}
    released(one_project, {**files, "examples/basic/fixtures.tfvars": 'team = "ops"'})
    git(one_project.folder, "mv", "examples/basic", "examples/simple")
    (one_project.folder / "main.tf").unlink()
    one_project.write({"pet.tf": MODULE.replace("default = 2", "default = 3")})
    result = one_project.tfharness("check", "--", "-v", "-k", "basic or upgrades")
    assert outcomes(result) == {"examples/simple::upgrades": "SKIPPED", "examples/basic::upgrades": "FAILED"}
    assert "length: 2 -> 3   forces replacement" in result.stdout
    assert not one_project.workspaces()


def test_an_address_that_tf_defaults_leads_to_the_repository_counts_as_its_own(one_project):
    conftest = """
        import pytest

        @pytest.fixture
        def tf_defaults():
            return {"module_sources": {"acme/queue/random": "."}}
    """
    call = 'module "queue" { source = "acme/queue/random" }\n'
    module = 'resource "terraform_data" "it" {}\n'
    files = {"main.tf": module + 'output "id" { value = 1 }', "examples/basic/main.tf": call, "conftest.py": conftest}
    released(one_project, files).write({"main.tf": module, "examples/basic/main.tf": call.replace('"queue"', '"q"')})
    result = one_project.tfharness("check", "--", "-v", "-k", "interface or upgrades")
    assert outcomes(result) == {".::interface": "FAILED", "examples/basic::upgrades": "PASSED"}
    assert "calls no module of this repository" not in result.stdout


def test_what_never_settles_is_not_blamed_on_the_upgrade(one_project):
    restless = 'resource "terraform_data" "build" { triggers_replace = uuid() }\n'
    released(one_project, {"build.tf": restless})
    result = one_project.tfharness("check", "--", "-v", "-k", "settles or upgrades")
    assert outcomes(result) == {"examples/basic::settles": "FAILED", "examples/basic::upgrades": "PASSED"}
    assert "replace  module.queue.terraform_data.build" in result.stdout


def test_a_call_by_the_registry_address_gets_each_version_of_the_repository(one_project):
    released(one_project, {"examples/basic/main.tf": example("acme/queue/random")})
    git(one_project.folder, "remote", "add", "origin", "https://me:s3cr3t@example.com/acme/terraform-random-queue.git")
    one_project.write({"main.tf": MODULE.replace("default = 2", "default = 3").replace('"id"', '"pet_id"')})
    result = one_project.tfharness("check")
    assert "2 failed, 3 passed" in result.stdout
    assert "length: 2 -> 3   forces replacement" in result.stdout
    assert 'since v1.0.0, 1 change would break a caller:\n  output "id" is gone' in result.stdout
    assert '"acme/queue/random" is tested against the working tree, because it matches the git remote' in result.stdout
    assert "s3cr3t" not in result.stdout


def test_a_missing_variable_fails_once_and_todays_cure_serves_the_release_too(one_project):
    released(one_project, {"examples/basic/main.tf": example(name="var.team") + 'variable "team" {}\n'})
    result = one_project.tfharness("check", "--", "-v", "-k", "not interface")
    assert list(outcomes(result).values()) == ["FAILED", "SKIPPED", "SKIPPED", "FAILED"]
    assert 'examples/basic has no value for 1 required variable:\n  "team" (main.tf:5)' in result.stdout
    assert "a value in examples/basic/terraform.tfvars" in result.stdout
    one_project.write({"examples/basic/fixtures.tfvars": 'team = "ops"'})
    passed(one_project.tfharness("check", "--", "-k", "settles or upgrades"), 2)


def test_a_step_that_runs_alone_reports_the_failed_apply(one_project):
    released(one_project, {"examples/basic/main.tf": example(name='file("missing")')})
    result = one_project.tfharness("check", "--", "-k", "destroys")
    assert "1 failed" in result.stdout
    assert "examples/basic/main.tf:3" in result.stdout


def test_a_destroy_that_is_refused_fails_and_leaves_nothing(one_project):
    guarded = 'resource "terraform_data" "it" {\n  lifecycle { prevent_destroy = true }\n}\n'
    released(one_project, {"guard.tf": guarded})
    result = one_project.tfharness("check", "--baseline", "none", "--", "-v")
    assert list(outcomes(result).values()) == ["PASSED", "PASSED", "FAILED"]
    assert "list examples/basic::destroys in tfh_expected_failures" in result.stdout
    assert not one_project.workspaces()


def test_with_no_examples_the_folder_itself_is_upgraded(one_project):
    # It has no caller to give it the provider that it asks for.
    needs = "terraform {\n  required_providers {\n    random = { configuration_aliases = [random.other] }\n  }\n}\n"
    pet = 'resource "random_pet" "it" {\n  provider = random.other\n  length = %d\n}\n'
    one_project.write({"versions.tf": needs, "main.tf": pet % 1})
    commit(one_project.folder, "v1")
    one_project.write({"main.tf": pet % 2})
    result = one_project.tfharness("check", "--", "-v", "-k", "upgrades or interface")
    assert outcomes(result) == {".::interface": "PASSED", ".::upgrades": "FAILED"}
    assert "length: 1 -> 2   forces replacement" in result.stdout


def test_defaults_xdist_and_expected_failures_work_as_in_any_run(one_project):
    conftest = """
        import pytest

        @pytest.fixture
        def tf_defaults():
            return {"vars": {"team": "ops"}}
    """
    counted = 'resource "terraform_data" "it" {\n  provisioner "local-exec" { command = "echo >>$APPLIES" }\n}\n'
    files = {
        "examples/conftest.py": conftest,
        "examples/basic/main.tf": example(name="var.team") + 'variable "team" {}\n' + counted,
        "examples/broken/main.tf": example("acme/other/random").replace("name ", "nome "),
        "vendor/other/main.tf": MODULE,
        "vendor/other/examples/theirs/main.tf": "not even HCL",
        "pytest.ini": """
            [pytest]
            tfh_module_sources =
                acme/other/random = vendor/other
            tfh_expected_failures =
                examples/broken::applies  # a typo
                examples/basic::destroys
        """,
    }
    released(one_project, files)
    applies = one_project.home / "applies"
    result = one_project.tfharness("check", "--baseline=none", "--", "-p", "xdist", "-n2", env={"APPLIES": applies})
    assert "1 failed, 2 passed, 2 skipped, 1 xfailed" in result.stdout
    assert "examples/broken::applies - listed in tfh_expected_failures: a typo" in result.stdout
    assert "FAILED examples/basic::destroys - [XPASS(strict)]" in result.stdout
    assert applies.read_text() == "\n"


def test_finding_nothing_is_a_failure(one_project):
    one_project.write({"stacks/net/main.tf": MODULE})
    result = one_project.tfharness("check")
    assert result.returncode == 4
    assert "there is nothing to check" in result.stdout
    assert "--tfh-examples 'stacks/*'" in result.stdout


def test_pytests_arguments_go_after_two_dashes(one_project):
    result = one_project.tfharness("check", "-k", "applies")
    assert result.returncode == 2
    assert "pytest's arguments go after `--`" in result.stdout
