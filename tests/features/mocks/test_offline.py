"""An offline workspace runs all that is local, reaches nothing real, and says what it was denied."""

import json
import sys
from pathlib import Path

import pytest

from pytest_tfharness import CleanupFailed, Harness, TerraformError, UsageError
from pytest_tfharness.journal.entry import load_entry
from pytest_tfharness.offline.decision import decide
from tests import tools
from tests.offline.account import connecting, provisioned
from tests.project import passed

MOCKED = 'resource "consul_node" "it" {\nname = "web"\naddress = "10.0.0.1"\n}\n'


def lookup(account):
    return f'data "http" "it" {{ url = "{account.url}" }}\n'


@pytest.mark.compat
def test_programs_run_with_no_network_and_no_credentials(tf, account, tmp_path, monkeypatch):
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/credentials").write_text("of-the-file")
    (tmp_path / ".profile").write_text("harmless")
    for name, value in {"HOME": tmp_path, "AWS_SECRET_ACCESS_KEY": "of-the-shell", "STAGE": "test"}.items():
        monkeypatch.setenv(name, str(value))
    script = f"{connecting(account.port)}; (env; cat ~/.aws/credentials; cat ~/.profile) >> {tmp_path}/seen"
    hcl = provisioned(script) + provisioned(script, "when = destroy", "last")
    hcl += f'data "external" "it" {{ program = ["sh", "-c", "{script}; echo {{}}"] }}\nresource "random_pet" "it" {{}}'
    # Terraform 1.3 has no terraform_data.
    hcl = hcl.replace("terraform_data", "null_resource")
    with tf.workspace(hcl=hcl, mock="all", env={"API_TOKEN": "given"}, backend=tf.state_server()) as ws:
        ws.apply()
    seen = (tmp_path / "seen").read_text()
    assert (account.connections, "of-the-" in seen) == (0, False)
    assert [seen.count(text) for text in ("STAGE=test", "API_TOKEN=given", "harmless")] == [4, 4, 4]


def test_a_mocked_buckets_provisioner_cannot_empty_the_real_bucket(aws, tmp_path, monkeypatch):
    monkeypatch.setenv("TFH_HOME", str(tmp_path))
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


@pytest.mark.alternate
def test_a_test_file_may_mock_a_provider_itself_and_is_otherwise_refused(tf, account):
    files = {"a.tftest.hcl": 'mock_provider "http" {}\nrun "it" {}', "b.tftest.hcl": 'run "it" {}'}
    ws = tf.workspace(hcl=MOCKED + lookup(account), files=files, mock="consul")
    ws.validate()
    ws.test("a.tftest.hcl")
    with pytest.raises(TerraformError, match=r'real=\["http"\]'):
        ws.test("b.tftest.hcl")
    assert account.connections == 0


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


def test_a_real_backend_must_be_named_and_shares_its_network_with_programs(account):
    server = {"http": {"address": account.url}}
    with Harness(engine=tools.TERRAFORM, mock="aws") as tf:
        with pytest.raises(UsageError, match=r'(?s)would connect to its real backend.*real=\["backends"\]'):
            tf.workspace(hcl='output "a" { value = 1 }', backend=server).run("init")
        assert account.connections == 0
        with pytest.raises(UsageError, match=r'(?s)the provisioner of terraform_data.it.*real=\["programs"\]'):
            tf.workspace(hcl=provisioned("true"), backend=server, real="backends").plan()
        ws = tf.workspace(hcl='output "a" { value = 1 }', backend=server, real="backends")
        assert ws.run("output", "-raw", "dsn").stdout == "real"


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


def test_a_secret_is_masked_when_the_workspace_cannot_be_made(one_project):
    test = """
    import os, pytest

    @pytest.fixture
    def value(request):
        return os.environ["X"] + request.node.name[-4:]

    @pytest.mark.parametrize("mistake", [{"mock": "awss"}, {"needs": 1}, {"files": {"b.tf": "{"}}, {"var_files": "a"}])
    def test_it(tf, value, mistake):
        tf.workspace("stack", vars={"pin": value}, **mistake)

    def test_named_as_one(tf, value):
        tf.workspace("missing", vars={"db_password": value})

    def test_in_a_command(tf, value):
        tf.workspace("stack").apply(vars={"pin": value}, parallelism=0)
    """
    one_project.write({"stack/main.tf": 'variable "pin" { sensitive = true }', "test_it.py": test})
    said = one_project.pytest(env={"X": "Zq8-hunter2"}).stdout
    assert ("6 failed" in said, "hunter2" in said) == (True, False), said


def test_a_kept_workspaces_programs_stay_cut_off_until_the_sweep_allows_them(one_project, account):
    hcl = provisioned(connecting(account.port), "when = destroy")
    one_project.write({"stack/main.tf": hcl, "test_it.py": "def test_it(tf): tf.workspace('stack').apply()"})
    passed(one_project.pytest("--tfh-mock=aws", "--tfh-keep=always"))
    refused = one_project.tfharness("sweep", "--yes")
    assert (refused.returncode, account.connections, "--real programs" in refused.stdout) == (1, 0, True)
    allowed = one_project.tfharness("sweep", "--yes", "--real", "programs")
    assert (allowed.returncode, account.connections, one_project.workspaces()) == (0, 1, []), allowed.stdout


def test_a_workspace_of_format_2_keeps_its_mocks_and_its_real_providers():
    fields = json.loads((Path(__file__).parents[2] / "journal/samples/format-2.json").read_text())
    aws, consul = (f"registry.terraform.io/hashicorp/{name}" for name in ("aws", "consul"))
    fields |= {"mock": ["aws"], "mocked": [aws], "providers": {aws: ["aws"], consul: ["consul"]}}
    entry = load_entry(json.dumps(fields))
    decision = decide(entry.choices, entry.providers, entry.types)
    assert (decision.mocked, decision.real, decision.real_programs) == ({aws}, {consul}, False)


@pytest.mark.alternate
def test_a_local_provider_does_not_inherit_the_network_that_real_programs_give_the_engine(tf, account):
    hcl = f'data "tls_certificate" "it" {{ url = "https://127.0.0.1:{account.port}" }}'
    with pytest.raises(TerraformError, match="were refused"):
        tf.workspace(hcl=MOCKED + hcl, mock="consul", real="programs", env={"TF_LOG": "error"}).plan()
    assert account.connections == 0
