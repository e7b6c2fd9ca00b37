"""A workspace is not taken up where that could leak, or touch what is not ours."""

import json
import os

import pytest

from tests.project import passed
from tests.scene import Scene

APPLY = """
def test_it(tf):
    tf.workspace("stack", vars=given("it")).apply()
"""


def test_one_that_another_run_holds_is_refused_and_no_sweep_takes_it(one_project):
    scene = Scene(one_project, hold="test")
    holder = scene.start("--tfh-reuse")
    scene.reach("test")

    refused = one_project.pytest("--tfh-reuse")
    swept = one_project.tfharness("sweep", "--yes", "--json")

    assert 'stack "stack" cannot be reused now: another run' in refused.stdout
    assert [row["status"] for row in json.loads(swept.stdout)] == ["running"]
    assert (scene.cloud / "first").exists()
    scene.release("test")
    passed(one_project.finish(holder))
    passed(one_project.pytest("--tfh-reuse"))


def test_changed_credentials_are_refused_by_name_until_the_user_vouches_for_them(one_loop):
    one_loop.write(APPLY)
    passed(one_loop.run(env={"VAULT_TOKEN": "hvs.first-token"}))
    one_loop.edit("stack/main.tf", '"first"', '"second"')
    later = {"VAULT_TOKEN": "hvs.second-token", "AWS_PROFILE": "prod"}

    refused = one_loop.run(env=later).stdout
    assert "may have changed: VAULT_TOKEN has changed, AWS_PROFILE was not set then." in refused
    assert one_loop.made == {"it": "first"}
    stored = b"".join(path.read_bytes() for path in one_loop.project.home.glob("runs/*/*/*.json*"))
    assert "hvs." not in refused
    assert b"hvs." not in stored

    passed(one_loop.run("--tfh-ignore-environment", env=later))
    passed(one_loop.run(env=later))
    assert one_loop.made == {"it": "second"}
    one_loop.assert_swept(env=later)


def test_changed_mocking_is_refused_both_ways(one_loop):
    one_loop.write("""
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
    passed(one_loop.run(), 4)
    said = one_loop.run("--tfh-mock=aws", "--tfh-real=programs", env={"PYTEST_MOCK": "local"}).stdout
    assert "3 failed, 1 passed" in said
    assert "hashicorp/local was real then, and is mocked now" in said
    assert "hashicorp/local was mocked then, and is real now" in said
    assert "The rules of returns() are different now" in said
    assert set(one_loop.made) == {"real", "unaffected"}
    one_loop.assert_swept()


@pytest.mark.alternate
def test_a_provider_block_that_leads_to_another_region_never_sees_the_objects(loop, aws):
    stack = """
    provider "aws" {
      region = "eu-west-1"
      default_tags { tags = { edit = "one" } }
    }
    resource "aws_ssm_parameter" "it" {
      name  = "shared-name"
      type  = "String"
      value = "ours"
    }
    """
    loop.project.env.update({name: value for name, value in os.environ.items() if "AWS_" in name})
    loop.project.write({"stack/main.tf": stack})
    loop.write("def test_it(tf):\n    tf.workspace('stack').apply()")
    aws("ssm", "us-west-2").put_parameter(Name="shared-name", Type="String", Value="theirs")
    passed(loop.run())

    loop.edit("stack/main.tf", '"one"', '"two"')
    passed(loop.run())
    loop.edit("stack/main.tf", "eu-west-1", "us-west-2")
    refused = loop.run().stdout
    assert "Cannot reuse this aws_ssm_parameter" in refused
    assert "These differ: region." in refused

    loop.assert_swept()
    assert aws("ssm", "eu-west-1").describe_parameters()["Parameters"] == []
    assert aws("ssm", "us-west-2").get_parameter(Name="shared-name")["Parameter"]["Value"] == "theirs"
