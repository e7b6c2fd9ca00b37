"""An offline workspace runs all that is local, reaches nothing real, and says what it was denied."""

import json
import sys

import pytest

from pytest_tfharness import CleanupFailed, Harness, TerraformError, UsageError
from tests import tools
from tests.offline.account import connecting, listening, provisioned
from tests.project import passed
from tests.service import key
from tests.supervisor.teardown.test_other_keys import PROGRAM
from tests.supervisor.teardown.test_provisioners import resource

MOCKED = 'resource "consul_node" "it" {\nname = "web"\naddress = "10.0.0.1"\n}\n'


def lookup(account):
    return f'data "http" "it" {{ url = "{account.url}" }}\n'


def test_a_mocked_buckets_provisioner_cannot_empty_the_real_bucket(aws, own_home):
    aws("s3").create_bucket(Bucket="logs")
    aws("s3").put_object(Bucket="logs", Key="audit", Body=b"theirs")
    emptying = "import boto3; boto3.resource('s3').Bucket('${self.bucket}').objects.delete()"
    hcl = f"""
    resource "aws_s3_bucket" "it" {{
      bucket = "logs"
      provisioner "local-exec" {{
        when        = destroy
        interpreter = ["{sys.executable}", "-c"]
        command     = "{emptying}"
      }}
    }}
    """
    tf = Harness(engine=tools.TERRAFORM)
    tf.workspace(hcl=hcl, mock="aws").apply()
    with pytest.raises(CleanupFailed, match=r"(?s)aws_s3_bucket\.it.*is offline.*not given your credentials"):
        tf.close()
    assert aws("s3").list_objects_v2(Bucket="logs")["KeyCount"] == 1


@pytest.mark.alternate
def test_a_failure_says_what_was_cut_off_and_the_cure_works(tf, account):
    hcl = MOCKED + provisioned(connecting(account.port))
    said = rf'(?s)offline, because it mocks "consul".*bash to 127.0.0.1:{account.port}.*real=\["programs"\]'
    with pytest.raises(TerraformError, match=said):
        tf.workspace(hcl=hcl, mock="consul").apply()
    tf.workspace(hcl=hcl, mock="consul", real="programs").apply()
    assert account.connections == 1


def test_a_failure_of_its_own_is_not_blamed_on_being_offline(one_tf):
    with pytest.raises(TerraformError) as failure:
        one_tf.workspace(hcl=MOCKED + 'output "it" { value = tonumber("a") }', mock="all").apply()
    assert "offline" not in str(failure.value)


@pytest.mark.alternate
@pytest.mark.parametrize("env", [{}, {"TF_LOG": "error"}], ids=["plain", "logged"])
def test_a_provider_is_refused_until_it_is_named(tf, account, env):
    hcl = MOCKED + lookup(account) + provisioned(f"! {connecting(account.port)}")
    with pytest.raises(UsageError, match=r'(?s)hashicorp/http, which is neither.*mock=\["http"\].*real=\["http"\]'):
        tf.workspace(hcl=hcl, mock="consul", real=[], env=env).apply()
    tf.workspace(hcl=hcl, mock=["consul", "data.http"], env=env).apply()
    assert account.connections == 0
    tf.workspace(hcl=hcl, mock="all", real="http", env=env).apply()
    assert account.connections == 1


WAITING = """
resource "time_sleep" "it" { create_duration = "1h" }
resource "time_static" "it" { rfc3339 = "2020-02-03T04:05:06Z" }
resource "tls_private_key" "it" { algorithm = "ED25519" }
resource "tls_self_signed_cert" "it" {
  private_key_pem       = tls_private_key.it.private_key_pem
  validity_period_hours = 1
  allowed_uses          = []
  subject { common_name = "own" }
}
data "tls_certificate" "own" { content = tls_self_signed_cert.it.cert_pem }
data "tls_certificate" "remote" { url = "https://127.0.0.1:%d" }
"""


def test_all_mocks_what_would_wait_or_connect_and_leaves_the_rest_of_its_provider_real(tf, account):
    ws = tf.workspace(hcl=WAITING % account.port, mock="all")
    ws.provider("time").returns("time_sleep", {"id": "chosen"})
    with pytest.raises(UsageError, match="does not mock time_static"):
        ws.provider("time").returns("time_static", {"id": "chosen"})
    ws.apply()
    ws.assert_idempotent()
    assert (ws.state["time_sleep.it"]["id"], ws.state["time_static.it"]["year"]) == ("chosen", 2020)
    assert ws.state["data.tls_certificate.own"]["certificates"][0]["subject"] == "CN=own"
    assert len(ws.state["data.tls_certificate.remote"]["certificates"][0]["sha1_fingerprint"]) == 40
    assert account.connections == 0


def test_a_local_provider_cannot_connect_either(one_tf, account):
    hcl = MOCKED + f'data "tls_certificate" "it" {{ url = "https://127.0.0.1:{account.port}" }}'
    with pytest.raises(TerraformError, match=r'mock=\["data.tls_certificate"\]'):
        one_tf.workspace(hcl=hcl, mock="consul", real="programs").plan()
    assert account.connections == 0


def test_one_type_of_a_real_provider_can_be_mocked(one_tf, aws):
    hcl = 'resource "aws_sns_topic" "it" { name = "real" }\nresource "aws_ssm_parameter" "it" {\n'
    hcl += 'name = "mocked"\ntype = "String"\nvalue = aws_sns_topic.it.arn\n}'
    with one_tf.workspace(hcl=hcl, mock="aws_ssm_parameter", real="aws") as ws:
        ws.apply()
        assert (len(aws("sns").list_topics()["Topics"]), aws("ssm").describe_parameters()["Parameters"]) == (1, [])
    assert aws("sns").list_topics()["Topics"] == []


MACHINE = """
resource "consul_node" "web" {
  name    = "web"
  address = "127.0.0.1"
  connection {
    host        = self.address
    port        = %d
    private_key = file("no-such-key")
  }
  provisioner "local-exec" { command = "echo first >> log" }
  provisioner "remote-exec" {
    inline = [<<-EOT
      echo ${self.name}
    EOT
    ]
  }
  provisioner "file" {
    when        = destroy
    content     = "it"
    destination = "/it"
  }
  provisioner "local-exec" {
    command     = <<-EOT
      echo $WHO >> log
    EOT
    environment = { WHO = self.name }
  }
}
"""
MACHINE_IN_JSON = {
    "name": "web",
    "address": "127.0.0.1",
    "provisioner": [
        {"local-exec": {"command": 'echo "first" >> log'}},
        {"remote-exec": {"inline": ["true"], "connection": {"host": "${self.address}"}}},
        {"local-exec": {"command": "echo $WHO >> log", "environment": {"WHO": "${self.name}"}}},
    ],
}


@pytest.mark.alternate
@pytest.mark.parametrize(("syntax", "real"), [("hcl", []), ("hcl", ["programs"]), ("json", [])])
def test_provisioners_that_connect_to_a_mocked_machine_are_skipped(engine_path, account, capsys, syntax, real):
    files = {"m/main.tf": MACHINE % account.port}
    if syntax == "json":
        files = {"m/main.tf.json": json.dumps({"resource": {"consul_node": {"web": MACHINE_IN_JSON}}})}
    with Harness(engine=engine_path) as tf:
        ws = tf.workspace(hcl='module "m" { source = "./m" }', files=files, mock="all", real=real)
        ws.apply()
        assert (ws.path / "log").read_text().split() == ["first", "web"]
    assert (account.connections, "provisioner of consul_node.web is skipped" in capsys.readouterr().err) == (0, True)


@pytest.mark.alternate
def test_a_provisioner_connects_to_a_machine_that_the_test_names_if_programs_are_real(tf, account):
    hcl = (
        MOCKED
        + 'variable "host" {}\nresource "terraform_data" "it" {\nprovisioner "remote-exec" {\ninline = ["true"]\n'
    )
    hcl += f'connection {{\nhost = var.host\nport = {account.port}\ntimeout = "1s"\nagent = false\n}}\n}}\n}}'
    ws = tf.workspace(hcl=hcl, vars={"host": "127.0.0.1"}, mock="all", real="programs")
    assert (ws.apply(check=False).ok, account.connections > 0) == (False, True)


def test_an_engine_that_a_provisioner_runs_gets_no_real_provider(one_tf, account):
    nested = f"cd inner && {tools.TERRAFORM} init -plugin-dir={tools.MIRROR} && {tools.TERRAFORM} plan -json"
    outer = lookup(account).replace("{ url", "{\ncount = 0\nurl").replace(" }", "\n}")
    files = {"inner/main.tf": lookup(account), "main.tf": outer + provisioned(nested)}
    with pytest.raises(TerraformError, match="programs are cut off from it"):
        one_tf.workspace(files=files, mock="all", real="http").apply()
    assert account.connections == 0


# As under an emulator of another processor, the call that sets a filter fails.
WITHOUT_SECCOMP = """
import ctypes, struct, sys
from pytest_tfharness.engine.confinement.seccomp import system_calls

steps = [(0x20, 0, 0, 0), (0x15, 0, 1, system_calls().seccomp), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
"""


def test_a_system_that_cannot_cut_programs_off_refuses_only_the_stacks_that_run_them(one_project, account):
    test = f"""
import pytest
from pytest_tfharness import UsageError

def test_it(tf):
    tf.workspace(hcl={MOCKED!r}).apply()
    with pytest.raises(UsageError, match="programs cannot be cut off from the network: this kernel refuses"):
        tf.workspace(hcl={provisioned(connecting(account.port))!r}).apply()
"""
    one_project.write({"conftest.py": WITHOUT_SECCOMP, "test_it.py": test})
    passed(one_project.pytest("--tfh-mock=all"))
    assert account.connections == 0


@pytest.mark.alternate
def test_a_local_provider_does_not_inherit_the_network_that_real_programs_give_the_engine(tf, account):
    hcl = f'data "tls_certificate" "it" {{ url = "https://127.0.0.1:{account.port}" }}'
    with pytest.raises(TerraformError, match="were refused"):
        tf.workspace(hcl=MOCKED + hcl, mock="consul", real="programs", env={"TF_LOG": "error"}).plan()
    assert account.connections == 0


@pytest.mark.alternate
def test_mocked_and_local_workspaces_need_none_of_the_clouds_variables(project):
    test = """
        def test_it(tf, monkeypatch):
            monkeypatch.setenv("CONSUL_HTTP_ADDR", "127.0.0.1:9")
            tf.workspace("mocked", mock="all").apply()
            tf.workspace(hcl='resource "random_pet" "it" {}').apply()
        """
    project.write({"mocked/main.tf": key("a") + PROGRAM.replace("touch $RAN", "true"), "test_it.py": test})
    passed(project.pytest("--tfh-keep", "always", env={"AWS_REGION": "eu-west-1"}))

    swept = project.tfharness("sweep", "--yes", env={"AWS_PROFILE": "production"})

    assert (swept.returncode, project.workspaces()) == (0, []), swept.stdout


@pytest.mark.alternate
def test_a_destroy_time_provisioner_that_was_cut_off_and_passed_over_is_explained(apart):
    with listening() as account:
        hcl = resource(
            cleanup=f"command = \"bash -c 'echo >/dev/tcp/127.0.0.1/{account.port}'\"\non_failure = continue"
        )
        ws = apart.workspace(hcl=hcl + 'resource "consul_keys" "it" {}', mock="consul")
        ws.apply()
        with (
            pytest.raises(CleanupFailed, match=r'(?s)printed:.*bash: .*were refused.*real=\["programs"\]') as failed,
            ws,
        ):
            pass
    assert "To retry" not in str(failed.value)
