from tests.config.folders import ITEM, call
from tests.project import passed
from tests.repositories import commit


def test_a_required_coverage_is_judged_on_every_test(one_project):
    tests = "".join(f'def test_{name}(tf):\n    tf.workspace("{name}").apply()\n' for name in "ab")
    one_project.write({"test_it.py": tests, **{f"{name}/main.tf": ITEM for name in "ab"}})
    commit(one_project.folder, "v1")
    one_project.write({"a/main.tf": 'resource "terraform_data" "renamed" {}'})
    passed(result := one_project.pytest("--tfh-changed=v1", "--tfh-cov=.", "--tfh-cov-fail-under=100"), 2)
    assert "left out no test, since --tfh-cov-fail-under needs them all" in result.stdout


def test_an_example_runs_for_the_modules_that_it_calls_and_upgrades_for_those_that_it_called(one_project):
    modules = {f"modules/{name}/main.tf": ITEM for name in ("old", "new", "other")}
    calls = {"examples/moved/main.tf": call("../../modules/old"), "examples/other/main.tf": call("../../modules/other")}
    one_project.write({**modules, **calls})
    commit(one_project.folder, "v1")
    one_project.write({"examples/moved/main.tf": call("../../modules/new")})
    commit(one_project.folder, "v2")
    one_project.write({"modules/old/more.tf": "", "modules/other/more.tf": "", "README.md": ""})
    result = one_project.pytest("--co", "-q", "--tfh-examples=examples/*", "--tfh-baseline=v1", "--tfh-changed=v2")
    assert {line for line in result.stdout.splitlines() if "::" in line} == {
        *(f"examples/other::{name}" for name in ("applies", "settles", "destroys", "upgrades")),
        *("modules/other::interface", "examples/moved::upgrades"),
    }
