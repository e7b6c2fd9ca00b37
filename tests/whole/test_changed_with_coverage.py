from tests.config.folders import ITEM
from tests.project import passed
from tests.repositories import commit


def test_a_required_coverage_is_judged_on_every_test(one_project):
    tests = "".join(f'def test_{name}(tf):\n    tf.workspace("{name}").apply()\n' for name in "ab")
    one_project.write(
        {"test_it.py": tests, **{f"{name}/main.tf": ITEM for name in "ab"}}
    )
    commit(one_project.folder, "v1")
    one_project.write({"a/main.tf": 'resource "terraform_data" "renamed" {}'})
    passed(result := one_project.pytest("--tfh-changed=v1", "--tfh-cov=.", "--tfh-cov-fail-under=100"), 2)
    assert "left out no test, since --tfh-cov-fail-under needs them all" in result.stdout
