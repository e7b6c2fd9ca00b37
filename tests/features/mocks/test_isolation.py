"""A mock touches nothing real, and what it made up never reaches a real provider."""

import json
import select
import socket
import subprocess

import psutil
import pytest

from pytest_tfharness import CleanupFailed, Harness, UsageError
from pytest_tfharness.engine.stored import NewerFormat
from pytest_tfharness.features.mocks.marks import Mark
from tests import tools
from tests.project import passed, until

# The real provider would write that file, and its destroy would delete it.
FILE = """
variable "path" {}
resource "local_file" "it" {
  filename = var.path
  content  = "mocked"
}
"""
# It fails if the file was written.
WITNESS = """
resource "terraform_data" "witness" {
  provisioner "local-exec" { command = "test ! -e ${local_file.it.filename}" }
}
"""


@pytest.fixture
def real_file(tmp_path):
    """Somebody else's, at the path that the mocked stack names."""
    file = tmp_path / "real"
    file.write_text("mocked")
    yield file
    assert file.read_text() == "mocked"


@pytest.fixture
def listener():
    """The URL of a server that nothing may connect to."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}"
        assert select.select([server], [], [], 0)[0] == []


def test_the_provider_gets_no_credential_and_reaches_no_endpoint(tf, tmp_path, listener):
    (tmp_path / "config").write_text(f"[profile mine]\ncredential_process = touch {tmp_path}/asked\n")
    hcl = f"""
    provider "aws" {{
      region     = "eu-west-1"
      profile    = "mine"
      http_proxy = "{listener}"
      assume_role {{ role_arn = "arn:aws:iam::999999999999:role/real" }}
      endpoints {{ sfn = "{listener}" }}
    }}
    data "aws_caller_identity" "me" {{}}
    resource "aws_sfn_state_machine" "calls_out_to_plan" {{
      role_arn   = data.aws_caller_identity.me.arn
      definition = "{{}}"
    }}
    """
    env = {"AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_ENDPOINT_URL": listener, "HTTPS_PROXY": listener}
    ws = tf.workspace(hcl=hcl, mock="aws", env={**env, "AWS_SECRET_ACCESS_KEY": "canary-secret"})
    ws.apply()

    providers = [p for p in psutil.Process().children(recursive=True) if p.name().startswith("terraform-provider-aws")]
    assert providers
    assert [
        name for p in providers for name, text in p.environ().items() if text in {*env.values(), "canary-secret"}
    ] == []
    assert not (tmp_path / "asked").exists()


def test_a_provider_with_no_table_reaches_no_server_either(one_tf, listener):
    hcl = f"""
    provider "vault" {{ address = "{listener}" }}
    resource "vault_mount" "it" {{
      path = "secrets"
      type = "kv"
    }}
    data "vault_generic_secret" "it" {{ path = "${{vault_mount.it.path}}/database" }}
    """
    with one_tf.workspace(hcl=hcl, mock="vault", env={"VAULT_ADDR": listener, "VAULT_TOKEN": "canary"}) as ws:
        ws.apply()
        assert len(ws.state) == 2


def test_no_command_runs_the_real_provider(tf, tmp_path):
    files = {"it.tftest.hcl": 'run "it" {}', "main.tf": FILE + WITNESS}
    variables = {"path": str(tmp_path / "file")}
    with tf.workspace(files=files, vars=variables, mock="local", env={"TF_LOG": "info"}) as ws:
        assert "1 passed" in ws.run("test").stdout
        ws.apply()
        ws.twin().apply(replace="local_file.it")
        assert "mocked" in ws.run("state", "show", "local_file.it").stdout
        assert "local_sensitive_file" in ws.run("providers", "schema", "-json").stdout
        assert "local_file.it" in ws.run("graph").stdout


def test_a_plain_engine_refuses_a_mocked_state(tf, tmp_path, real_file):
    ws = tf.workspace(hcl=FILE, vars={"path": str(real_file)}, mock="local")
    ws.apply()
    folder = tmp_path / "elsewhere"
    folder.mkdir()
    (folder / "main.tf").write_text(FILE)
    (folder / "terraform.tfstate").write_text(json.dumps(ws.state.raw))

    def plain(*words):
        command, env = [tf.engine.path, *words], tools.plain_environment(TF_VAR_path=str(real_file))
        return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)

    assert plain("init", f"-plugin-dir={tools.MIRROR}").returncode == 0
    assert "newer provider version" in plain("destroy", "-auto-approve", "-no-color").stderr


KEPT = """
import os, signal

def test_it(tf):
    ws = tf.workspace("stack", vars={"path": os.environ["FILE"]})
    ws.apply()
    if os.environ.get("DIE"):
        os.kill(os.getpid(), signal.SIGKILL)
"""


def test_exec_and_sweep_keep_to_the_mock_whatever_they_are_told(project, real_file):
    project.write({"stack/main.tf": FILE, "test_it.py": KEPT})
    passed(project.pytest("--tfh-mock=local", "--tfh-keep=always", env={"FILE": str(real_file)}))
    [kept] = json.loads(project.tfharness("list", "--json").stdout)
    native = {"TFH_PROVIDERS": "native"}

    replaced = project.tfharness(
        "exec", kept["id"], "--", "apply", "-auto-approve", "-replace=local_file.it", env=native
    )
    assert (replaced.returncode, "1 destroyed" in replaced.stdout) == (0, True), replaced.stdout
    swept = project.tfharness("sweep", "--yes", kept["id"], env=native)
    assert (swept.returncode, project.workspaces()) == (0, []), swept.stdout


def test_cleanup_after_a_kill_of_pytest_keeps_to_the_mock(one_project, real_file):
    one_project.write({"stack/main.tf": FILE, "test_it.py": KEPT})
    assert one_project.pytest("--tfh-mock=local", env={"FILE": str(real_file), "DIE": "1"}).returncode == -9
    until(lambda: not one_project.processes(), "the supervisor to end")
    assert one_project.workspaces() == []


@pytest.mark.parametrize(
    ("more", "options", "error"),
    [
        ("", {"mock": "locl"}, 'uses no provider "locl".*"local"'),
        ("", {"backend": {"http": {"address": "http://127.0.0.1:9"}}}, "real backend"),
        ("", {"dev_overrides": {"hashicorp/local": tools.MIRROR}}, "dev_overrides"),
        (
            'resource "terraform_data" "it" {\n provisioner "local-exec" { command = "terraform apply" }\n}',
            {},
            "runs an engine",
        ),
    ],
    ids=["misspelt", "backend", "dev_overrides", "nested engine"],
)
def test_where_a_mock_cannot_be_used_it_is_refused(one_tf, tmp_path, more, options, error):
    options = {"mock": "local", "vars": {"path": str(tmp_path / "file")}, **options}
    with pytest.raises(UsageError, match=f"(?s){error}"):
        one_tf.workspace(hcl=FILE + more, **options).apply()
    assert not (tmp_path / "file").exists()


def test_native_providers_are_refused(tmp_path):
    tf = Harness(engine=tools.TERRAFORM, providers="native", mock="local")
    with tf, pytest.raises(UsageError, match="needs the relay"):
        tf.workspace(hcl=FILE, vars={"path": str(tmp_path / "file")}).apply()


@pytest.mark.parametrize("target", ["local_file", "local_file.it"])
def test_a_probe_of_a_mocked_type_is_refused(one_tf, real_file, target):
    with pytest.raises(UsageError, match="a probe could prove nothing"):
        one_tf.workspace(hcl=FILE, vars={"path": str(real_file)}, mock="local").probe(target, lambda _: True)


def test_a_probe_whose_pattern_meets_a_mocked_object_fails_teardown(real_file):
    tf = Harness(engine=tools.TERRAFORM, mock="local")
    ws = tf.workspace(hcl=FILE, vars={"path": str(real_file)})
    ws.probe("*", lambda _: False)
    ws.apply()
    with pytest.raises(CleanupFailed, match="a probe could prove nothing"):
        tf.close()


def test_a_newer_mocked_object_is_not_taken_for_a_real_one():
    with pytest.raises(NewerFormat):
        Mark.read(b"tfharness mock 2:")
