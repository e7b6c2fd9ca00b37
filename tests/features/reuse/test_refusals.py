"""A workspace is not taken up where that could leak, or touch what is not ours."""

import json
import os
import re
from pathlib import Path

import pytest

from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.stored import NewerFormat
from pytest_tfharness.features.reuse.record import obstacle_to_reuse
from pytest_tfharness.features.reuse.store import ReuseStore
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.runs import RunFolder
from tests.journal.test_stored_files import STORED_FILES, files_of, with_a_workspace, write_newer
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


@pytest.mark.alternate
@pytest.mark.slow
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


@pytest.mark.parametrize("has_entry", [True, False])
@pytest.mark.parametrize("name", STORED_FILES)
def test_one_with_a_file_of_a_newer_release_is_refused_and_left_as_it_is(tmp_path, name, has_entry):
    store = ReuseStore.of(tmp_path, Home(tmp_path / "runs", tmp_path / "cache"))
    path = write_newer(with_a_workspace(store.journal), name, has_entry)
    before = files_of(store.journal)
    with pytest.raises(NewerFormat, match=re.escape(str(path))):
        store.claim("ws", RunFolder(Path(os.devnull)))
    assert files_of(store.journal) == before


def test_a_damaged_part_of_an_entry_rules_reuse_out():
    entry = Entry("ws", "stack", "", "", "", {}, "", features={"reuse": {"environment": {}, "provisioned": 3}})
    assert "the entry of workspace ws is damaged" in obstacle_to_reuse(entry)
