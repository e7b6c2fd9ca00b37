"""`tfharness check` with policies, coverage, `--tfh-changed` and `--tfh-summary`, as a pull request job has them."""

from tests.features.examples.modules import MODULE, example, released

POLICY = """
def pytest_tfharness_plan(workspace, plan):
    for change in plan.select(type="random_pet", action=["create", "replace"]).values():
        assert change.after["length"] < 3, "the name is too long"
"""


def test_a_pull_request_gets_one_summary_of_it_all(one_project):
    other = {"modules/other/main.tf": MODULE, "examples/other/main.tf": example("../../modules/other")}
    # The release broke the policy, and that cannot be mended any more.
    released(one_project, {**other, "main.tf": MODULE.replace("= 2", "= 3"), "conftest.py": POLICY})
    summary = one_project.home / "summary.md"
    flags = ["--", "--tfh-changed=v1.0.0", f"--tfh-summary={summary}", "--tfh-cov=."]

    assert one_project.tfharness("check", *flags).returncode == 0
    assert "nothing to do" in summary.read_text()

    one_project.write({"main.tf": MODULE})
    result = one_project.tfharness("check", *flags)
    assert "1 failed, 4 passed, 5 deselected" in result.stdout
    destroyed = summary.read_text().partition("### What an upgrade would destroy")[2].partition("###")[0]
    assert "length: 3 -> 2   forces replacement" in destroyed
    assert "### Coverage" in summary.read_text()

    one_project.write({"main.tf": MODULE.replace("= 2", "= 4")})
    result = one_project.tfharness("check", "examples/basic::applies")
    assert (result.returncode, "the name is too long" in result.stdout) == (1, True)
