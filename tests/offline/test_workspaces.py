"""A workspace that is offline, although it has no provider to mock, reaches nothing real."""

import json
from pathlib import Path

import pytest

from pytest_tfharness import Harness, UsageError
from pytest_tfharness.journal.entry import load_entry
from pytest_tfharness.offline.decision import decide
from tests import tools
from tests.offline.account import connecting, provisioned
from tests.project import passed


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
    fields = json.loads((Path(__file__).parents[1] / "journal/samples/format-2.json").read_text())
    aws, consul = (f"registry.terraform.io/hashicorp/{name}" for name in ("aws", "consul"))
    fields |= {"mock": ["aws"], "mocked": [aws], "providers": {aws: ["aws"], consul: ["consul"]}}
    entry = load_entry(json.dumps(fields))
    decision = decide(entry.choices, entry.providers, entry.types)
    assert (decision.mocked, decision.real, decision.real_programs) == ({aws}, {consul}, False)
