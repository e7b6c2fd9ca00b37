"""The arguments of `tf.workspace` that change what is staged."""

import re
import subprocess
import sys

import pytest

from pytest_tfharness import HarnessError, UsageError
from tests.config.folders import call, write
from tests.project import passed
from tests.repositories import commit
from tests.stack_texts import ECHO
from tests.staging.projects import survey


def output(ws):
    ws.apply()
    return ws.outputs["value"]


def test_an_excluded_tfvars_file_is_not_read(tf, tmp_path):
    hcl = ECHO.replace("type = any", 'default = "default"')
    write(tmp_path, {"main.tf": hcl, "terraform.tfvars": 'value = "the laptop\'s"'})
    assert output(tf.workspace(tmp_path, exclude="terraform.tfvars")) == "default"


def test_a_stack_is_staged_as_it_was_at_a_ref_and_can_then_be_upgraded(tf, tmp_path):
    commit(write(tmp_path, {"old/main.tf": 'output "value" { value = 1 }'}), "v1")
    (tmp_path / "old").rename(tmp_path / "new")
    write(tmp_path, {"new/main.tf": 'output "value" { value = 2 }'})
    ws = tf.workspace(tmp_path / "old", git_ref="v1")
    assert (ws.name, output(ws)) == ("old", 1)
    ws.use_source(tmp_path / "new")
    assert output(ws) == 2
    with pytest.raises(UsageError, match='has no ref "v9"'):
        tf.workspace(tmp_path / "new", git_ref="v9")


def test_the_folder_keeps_its_name_in_a_twin_and_after_use_source(tf, tmp_path):
    hcl = 'output "value" { value = basename(path.cwd) }'
    write(tmp_path, {"v1/main.tf": hcl, "v2/main.tf": hcl})
    ws = tf.workspace(tmp_path / "v1", folder="prod")
    assert output(ws) == output(ws.twin()) == "prod"
    ws.use_source(tmp_path / "v2")
    assert output(ws) == "prod"


def test_a_remote_module_is_replaced_by_a_local_folder(tf, tmp_path):
    call = 'module "it" {\n source = "127.0.0.1:1/acme/net/aws"\n version = "1.0.0"\n}\n'
    call += 'output "value" { value = module.it.value }'
    write(tmp_path, {"app/main.tf": call, "net/main.tf": 'output "value" { value = "unreleased" }'})
    assert output(tf.workspace(tmp_path / "app", module_sources={"127.0.0.1:1/acme/net/aws": "../net"})) == "unreleased"


def test_a_later_version_may_drop_a_replaced_module(tf, tmp_path):
    call = 'module "it" { source = "127.0.0.1:1/acme/net/aws" }'
    write(tmp_path, {"v1/main.tf": call, "net/main.tf": "locals {}", "v2/main.tf": 'output "value" { value = 2 }'})
    ws = tf.workspace(tmp_path / "v1", module_sources={"127.0.0.1:1/acme/net/aws": "../net"})
    ws.use_source(tmp_path / "v2")
    assert output(ws) == 2


@pytest.mark.parametrize("command", ["rm terraform.tfstate", "cd .. && rm -rf stack"])
def test_an_apply_that_deletes_its_own_state_says_so(tf, command):
    ws = tf.workspace(
        hcl=f'resource "terraform_data" "it" {{\n provisioner "local-exec" {{ command = "{command}" }}\n}}'
    )
    with pytest.raises(HarnessError, match="was deleted while `apply` ran"):
        ws.apply()


def test_a_shared_stack_has_one_folder(tf):
    tf.shared("foldered", hcl="locals {}", folder="one")
    with pytest.raises(UsageError, match="different folder"):
        tf.shared("foldered", hcl="locals {}", folder="two")


def test_the_users_own_data_folder_is_left_out(tf, tmp_path):
    write(tmp_path, {"main.tf": 'output "value" { value = terraform.workspace }', ".ci/environment": "production"})
    assert output(tf.workspace(tmp_path, env={"TF_DATA_DIR": ".ci"})) == "default"


def test_a_git_hooks_variables_do_not_lead_to_the_users_repository(tf, tmp_path, monkeypatch):
    commit(
        write(
            tmp_path,
            {"main.tf": 'resource "terraform_data" "it" {\n provisioner "local-exec" { command = "git tag made" }\n}'},
        ),
        "v1",
    )
    monkeypatch.setenv("GIT_DIR", str(tmp_path / ".git"))
    tf.workspace(tmp_path).apply()
    assert subprocess.run(["git", "tag"], capture_output=True, text=True).stdout == "v1\n"


def test_hcl_warns_when_it_replaces_a_file_of_the_source(tf, tmp_path, recwarn):
    write(tmp_path, {"with/main.tf": ECHO, "without/other.tf": ECHO})
    tf.workspace(tmp_path / "without", hcl="locals {}")
    tf.workspace(tmp_path / "with", files={"main.tf": "locals {}"})
    tf.workspace(tmp_path / "with", hcl="locals {}")
    (warning,) = recwarn
    assert (f"{tmp_path}/with/main.tf" in str(warning.message), warning.filename) == (True, __file__)


def test_use_source_warns_when_it_drops_files(tf, tmp_path, recwarn):
    write(tmp_path, {"main.tf": ECHO})
    tf.workspace(hcl=ECHO).use_source(tmp_path)
    ws = tf.workspace(tmp_path, files={"extra.tf": "", "kept.tf": ""})
    ws.use_source(tmp_path, files={"kept.tf": ""})
    ws.use_source(tmp_path, files={})
    (warning,) = recwarn
    assert ": extra.tf. " in str(warning.message)


def test_unique_names_are_short_lower_case_and_distinct(tf):
    names = {tf.unique("Logs") for _ in range(1000)}
    assert len(names) == 1000
    assert all(re.fullmatch(r"logs-[a-z0-9]{10}", name) for name in names)
    assert re.fullmatch(r"[a-z][a-z0-9]{9}", tf.unique())


RENDERS = 'resource "local_file" "rendered" {\n filename = "${path.module}/rendered"\n content = "new"\n}\n'


@pytest.mark.alternate
def test_a_module_that_is_called_by_an_absolute_path_writes_only_to_its_copy(tf, tmp_path):
    before = survey(write(tmp_path, {"m/main.tf": RENDERS, "m/rendered": "committed"}))
    with tf.workspace(hcl=call(tmp_path / "m")) as ws:
        (ws.path / "edit.tf").write_text(call(tmp_path / "m", "later"))
        ws.apply()
        assert [(ws.path / file["filename"]).read_text() for file in ws.state.values()] == ["new", "new"]
    assert survey(tmp_path) == before


def test_outside_a_repository_a_program_sees_all_that_is_under_the_rootdir(one_project):
    program = (
        "import json, pathlib; print(json.dumps({'n': str(len(list(pathlib.Path.cwd().parent.glob('rules/*'))))}))"
    )
    one_project.write(
        {
            "rules/a.json": "{}",
            "s/count.py": program,
            "s/main.tf": f'data "external" "it" {{ program = ["{sys.executable}", "count.py"] }}\n'
            'output "rules" { value = data.external.it.result.n }\n',
            "tests/test_it.py": 'def test_it(tf): assert tf.workspace("s").plan().outputs["rules"] == "1"',
        }
    )
    passed(one_project.pytest())
