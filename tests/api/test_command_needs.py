"""Every command, ours included, gets the variables, modules and providers that it needs."""

import json

import pytest

from tests.config.folders import write
from tests.project import passed
from tests.repositories import commit
from tests.stack_texts import ENCRYPTED, FILE, PASSPHRASE, PET

pytestmark = pytest.mark.slow

NAME = 'resource "random_pet" "name" {}\n'


@pytest.mark.tfharness(terraform=False)
@pytest.mark.parametrize("backend", ["local", "server", "real"])
def test_a_passphrase_in_a_variable_reaches_every_command(tf, tmp_path, backend):
    server = tf.state_server()
    chosen = {"server": server, "real": {"http": dict(server.settings)}}.get(backend)
    hcl = FILE + ENCRYPTED + 'resource "random_integer" "port" {\n min = 1\n max = 9\n}'
    with tf.workspace(hcl=hcl, vars={"path": tmp_path / "made", **PASSPHRASE}, backend=chosen) as ws:
        assert len(ws.state) == 0
        ws.apply(ws.plan())
        assert ws.outputs["path"] == str(tmp_path / "made")
        if backend == "local":
            assert "local_file.it" in ws.run("state", "list").stdout
            ws.assert_importable("random_integer.port", f"{ws.state['random_integer.port']['result']},1,9")
    assert not (tmp_path / "made").exists()


@pytest.mark.tfharness(terraform=False)
@pytest.mark.parametrize("where", ["block", "environment"])
def test_a_folder_with_an_encrypted_state_can_be_initialised_again(tf, tmp_path, where):
    settings = (
        ENCRYPTED.partition("encryption {")[2].rsplit("}", 2)[0].replace("var.phrase", '"sixteen letters or more"')
    )
    given = {"hcl": FILE, "env": {"TF_ENCRYPTION": settings}}
    if where == "block":
        given = {"hcl": FILE + f"terraform {{\n encryption {{{settings}}}\n}}"}
    with tf.workspace(**given, vars={"path": tmp_path / "made"}) as ws:
        ws.apply()
        assert "encrypted_data" in (ws.path / "terraform.tfstate").read_text()
        ws.init()
        assert list(ws.state) == ["local_file.it"]
    assert not (tmp_path / "made").exists()


@pytest.mark.tfharness(terraform=False)
def test_exec_and_sweep_get_the_passphrase(project):
    given = {**PASSPHRASE, "path": str(project.folder / "made")}
    test = f"def test_it(tf):\n    tf.workspace('stack').apply(vars={given!r})"
    project.write({"stack/main.tf": FILE + ENCRYPTED, "test_it.py": test})
    passed(project.pytest("--tfh-keep=always"))
    (row,) = json.loads(project.tfharness("list", "--json").stdout)
    assert "local_file.it" in project.tfharness("exec", row["id"], "--", "state", "list").stdout
    assert project.tfharness("sweep", "--yes").returncode == 0
    assert not (project.folder / "made").exists()


@pytest.mark.tfharness(terraform=">=1.15")
@pytest.mark.parametrize("served", [False, True], ids=["local", "real backend"])
def test_a_modules_source_follows_its_variable(tf, tmp_path, served):
    library = commit(write(tmp_path / "library", {"main.tf": 'resource "terraform_data" "one" {}'}), "v1")
    commit(write(library, {"main.tf": NAME}), "v2")
    const = "const = true" if tf.engine.name == "terraform" else ""
    hcl = f'variable "release" {{\n type = string\n {const}\n}}\n'
    hcl += f'module "it" {{ source = "git::file://{library}?ref=${{var.release}}" }}'
    ws = tf.workspace(
        hcl=hcl, vars={"release": "v1"}, backend={"http": dict(tf.state_server().settings)} if served else None
    )
    assert ws.validate()
    assert ws.plan(vars={"release": "v2"}).actions == {"module.it.random_pet.name": "create"}
    ws.apply(ws.plan())
    assert list(ws.state) == ["module.it.terraform_data.one"]
    ws.plan(vars={"release": "v2"})


@pytest.mark.tfharness(terraform=False)
def test_a_backends_settings_may_come_from_variables(tf, tmp_path):
    hcl = FILE + 'variable "state" {}\nterraform {\n backend "local" { path = var.state }\n}'
    with tf.workspace(hcl=hcl, vars={"path": tmp_path / "made", "state": tmp_path / "state"}, backend="keep") as ws:
        assert len(ws.state) == 0
        ws.apply()
        assert list(ws.state) == ["local_file.it"]
    assert not (tmp_path / "made").exists()


def test_a_module_is_found_in_the_data_folder_that_the_test_chose(tf, tmp_path):
    library = commit(write(tmp_path / "library", {"naming/main.tf": NAME}), "v1")
    hcl = f'module "naming" {{ source = "git::file://{library}//naming?ref=v1" }}'
    ws = tf.workspace(hcl=hcl, env={"TF_DATA_DIR": ".terraform-ci"}, backend=tf.state_server())
    ws.apply()
    assert list(ws.twin().state) == ["module.naming.random_pet.name"]
    assert tf.workspace(hcl='variable "it" {}', vars={"it": ws.remote_state}).plan()
    assert not (ws.path / ".terraform").exists()


def test_a_resource_is_importable_in_a_named_workspace(tf):
    hcl = 'resource "random_integer" "port" {\n min = 1\n max = { default = 10, staging = 500 }[terraform.workspace]\n}'
    ws = tf.workspace(hcl=hcl, env={"TF_WORKSPACE": "staging"})
    ws.apply()
    ws.assert_importable("random_integer.port", f"{ws.state['random_integer.port']['result']},1,500")


def test_each_named_workspace_has_its_own_outputs_and_variables(tf):
    ws = tf.workspace(hcl=PET)
    ws.apply(vars={"length": 3})
    ws.run("workspace", "new", "other")
    with pytest.raises(KeyError, match="not applied"):
        ws.outputs["name"]
    ws.apply(vars={"length": 4})
    ws.run("workspace", "select", "default")
    ws.assert_idempotent()


def test_the_state_server_works_beside_gitlabs_variables(tf, monkeypatch):
    monkeypatch.setenv("TF_HTTP_LOCK_METHOD", "POST")
    monkeypatch.setenv("TF_HTTP_UNLOCK_METHOD", "DELETE")
    monkeypatch.setenv("TF_HTTP_UPDATE_METHOD", "PUT")
    ws = tf.workspace(hcl=PET, backend=tf.state_server())
    ws.apply()
    assert "random_pet.name" in ws.state


RUN = 'run "setup" {\n module {\n source = "./tests/setup"\n }\n}\n'
RUN_IN_JSON = json.dumps({"run": {"setup": {"module": {"source": "./tests/setup"}}}})


@pytest.mark.parametrize(
    "test_file", [{"tests/it.tftest.hcl": RUN}, {"it.tftest.json": RUN_IN_JSON}], ids=["hcl", "json"]
)
@pytest.mark.parametrize(
    "helper",
    [NAME, 'resource "random_integer" "it" {\n min = 1\n max = 9\n}', 'resource "null_resource" "it" {}'],
    ids=["same type", "other type", "other provider"],
)
def test_validate_gets_what_a_test_files_helper_needs(tf, helper, test_file):
    tf.workspace(hcl=NAME).validate()
    assert tf.workspace(hcl=NAME, files={**test_file, "tests/setup/main.tf": helper}).validate()


@pytest.mark.tfharness(terraform=">=1.14", opentofu=False)
def test_a_query_files_types_are_known(tf):
    # Validation configures no provider, so nothing is contacted.
    query = 'list "aws_cloudwatch_log_group" "all" {\n provider = aws\n}\n'
    assert tf.workspace(hcl='provider "aws" {}\n', files={"main.tfquery.hcl": query}).run("validate", "-query")


def test_a_plan_from_elsewhere_is_shown_with_the_whole_schema(tf, tmp_path):
    tf.workspace(hcl='resource "random_uuid" "it" {}').run("plan", f"-out={tmp_path}/theirs.tfharness-plan")
    assert "random_uuid.it" in tf.workspace(hcl=NAME).run("show", "-json", tmp_path / "theirs.tfharness-plan").stdout
