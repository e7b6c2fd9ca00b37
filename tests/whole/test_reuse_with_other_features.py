"""`--tfh-reuse` with Terragrunt's units, and with mocks."""

import pytest

from tests.features.reuse.loop import Loop
from tests.features.terragrunt.live import Live, dependency
from tests.project import passed


@pytest.mark.alternate
@pytest.mark.slow
def test_terragrunt_units_are_taken_up_with_their_dependencies(project):
    loop = Loop(project)
    (loop.project.folder / "units").mkdir()
    live = Live(loop.project.folder / "units")
    live.unit("net", terraform=live.hook("before", "going", "destroy"))
    live.unit("app", dependency("net") + 'inputs = { content = "on ${dependency.net.outputs.content}" }')
    loop.write("""
        def test_it(tf):
            app = tf.terragrunt("units/live/app")
            if os.environ.get("PYTEST_ONLY_LOOK"):
                assert list(app.state) == list(app.dependencies["net"].state) == ["local_file.it"]
            else:
                tf.apply_all(app)
        """)
    passed(loop.run())
    untouched = (live.cloud / "net").stat().st_mtime_ns
    loop.edit("units/live/app/terragrunt.hcl", '"on ', '"still on ')
    passed(loop.run())
    assert (live.made, live.logged) == ({"net": "made", "app": "still on made"}, [])
    assert (live.cloud / "net").stat().st_mtime_ns == untouched

    # The sweep must use the inputs that were applied, and not these.
    loop.edit("units/live/root.hcl", "cloud =", "clouded =")
    passed(loop.run(env={"PYTEST_ONLY_LOOK": "1"}))
    loop.assert_swept()
    assert (live.made, live.logged) == ({}, ["going destroy net"])


def test_changed_mocking_is_refused_both_ways(one_project):
    loop = Loop(one_project)
    loop.write("""
        def test_real_at_first(tf):
            tf.workspace("stack", vars=given("real"), mock=os.environ.get("PYTEST_MOCK", [])).apply()

        def test_mocked_at_first(tf):
            mock = [] if "PYTEST_MOCK" in os.environ else "local"
            tf.workspace("stack", vars=given("mocked"), mock=mock).apply()

        def test_rules(tf):
            ws = tf.workspace("stack", vars=given("ruled"), mock="local")
            ws.provider("local").returns("local_file", {"id": os.environ.get("PYTEST_MOCK", "at first")})
            ws.apply()

        def test_unaffected(tf):
            tf.workspace("stack", vars=given("unaffected")).apply()
        """)
    passed(loop.run(), 4)
    said = loop.run("--tfh-mock=aws", "--tfh-real=programs", env={"PYTEST_MOCK": "local"}).stdout
    assert "3 failed, 1 passed" in said
    assert "hashicorp/local was real then, and is mocked now" in said
    assert "hashicorp/local was mocked then, and is real now" in said
    assert "The rules of returns() are different now" in said
    assert set(loop.made) == {"real", "unaffected"}
    loop.assert_swept()


def test_an_early_lookup_keeps_its_answer_in_a_later_run(one_project):
    test = '''
        import os

        HCL = """
        resource "aws_vpc" "it" { tags = { Name = "shop" } }
        data "aws_vpc" "early" { tags = { Name = "shop" } }
        """

        def test_it(tf):
            ws = tf.workspace(hcl=HCL, mock="aws")
            if "AGAIN" in os.environ:
                assert "aws_vpc.it" in ws.state
                # The mock is asked nothing about the VPC itself here.
                later = 'data "aws_vpc" "later" { id = "%s" }' % ws.state["aws_vpc.it"]["id"]
                (ws.path / "later.tf").write_text(later)
                found = ws.plan(targets=["data.aws_vpc.later"]).prior["data.aws_vpc.later"]
                assert found["cidr_block"] == ws.state["aws_vpc.it"]["cidr_block"]
            ws.apply()
            assert ws.state["data.aws_vpc.early"]["id"] != ws.state["aws_vpc.it"]["id"]
    '''
    one_project.write({"test_it.py": test})
    passed(one_project.pytest("--tfh-reuse"))
    passed(one_project.pytest("--tfh-reuse", env={"AGAIN": "1"}))


def test_a_rule_that_an_earlier_run_used_is_not_unused(one_project):
    test = """
        def test_it(tf):
            ws = tf.workspace(hcl='resource "random_pet" "it" {}', mock="random")
            ws.provider("random").returns("random_pet", {"id": "rex"})
            ws.apply()
    """
    one_project.write({"test_it.py": test})
    passed(one_project.pytest("--tfh-reuse"))
    passed(one_project.pytest("--tfh-reuse"))
