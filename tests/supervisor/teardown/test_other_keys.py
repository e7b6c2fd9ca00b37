"""With settings that are not shown to be the test's, only what is found is deleted, and the rest stays on record."""

import os

import pytest

from pytest_tfharness import TerraformError, UsageError
from tests.project import passed
from tests.service import PROVIDER, key, serving

pytestmark = pytest.mark.alternate

APPLY = "def test_it(tf):\n    tf.workspace('stack').apply()\n"
LOSE = """
def test_it(tf):
    ws = tf.workspace("stack", backend=(server := tf.state_server()))
    last = ws.provider("consul").hold("create", nth=3)
    apply = ws.start_apply()
    last.wait()
    assert len(apply.kill().unrecorded) >= 2
    # With other variables, the lost objects cannot go back into the state.
    ws.run("force-unlock", "-force", server.lock["ID"])
    ws.apply(targets="terraform_data.later", vars={"later": True})
"""
CHAIN = 'variable "later" { default = false }\nresource "terraform_data" "later" { count = var.later ? 1 : 0 }\n'
CHAIN += key("a") + key("b", "depends_on = [consul_keys.a]") + key("c", "depends_on = [consul_keys.b]")
PROGRAM = """
resource "terraform_data" "program" {
  provisioner "local-exec" {
    when    = destroy
    command = "touch $RAN"
  }
}
"""


@pytest.fixture
def service(tmp_path):
    with serving(tmp_path / "service") as found:
        yield found


def keep(project, service, stack, *args, test=APPLY):
    project.write({"stack/main.tf": PROVIDER + stack, "test_it.py": test})
    project.env.update(service.env("ours.first-key"))
    passed(project.pytest("--tfh-keep", "always", *args))


def sweep(project, token, *args):
    return project.tfharness("sweep", "--yes", *args, env={"CONSUL_HTTP_TOKEN": token})


@pytest.mark.parametrize("providers", ["relay", "native"])
def test_another_account_keeps_the_record_and_its_namesakes_and_a_rotated_key_finishes(
    project, service, tmp_path, providers
):
    project.env.update(TFH_PROVIDERS=providers, RAN=str(tmp_path / "ran"))
    stack = key("missing") + key("namesake") + key("twin", "depends_on = [random_pet.needed]") + PROGRAM
    keep(project, service, stack + 'resource "random_pet" "needed" {}\nresource "random_pet" "free" {}')
    service.put("theirs", "namesake", "theirs")
    service.put("theirs", "twin", "ours")

    failed = sweep(project, "theirs")

    assert failed.returncode == 1, failed.stdout
    for name in ("missing", "namesake", "twin"):
        assert f"consul_keys.{name}: its provider finds" in failed.stdout
    assert "CONSUL_HTTP_TOKEN has changed" in failed.stdout
    assert "left 5 resources:\n  random_pet.needed\n  terraform_data.program\n" in failed.stdout
    assert service.keys("theirs") == {"namesake": "theirs", "twin": "ours"}
    assert not (tmp_path / "ran").exists()
    assert not [path for path in project.home.glob("runs/*/*/*.json*") if b"first-key" in path.read_bytes()]

    assert sweep(project, "ours.second-key").returncode == 0
    assert (service.keys("ours"), project.workspaces(), (tmp_path / "ran").exists()) == ({}, [], True)


def test_a_receipt_stays_open_until_a_sweep_that_finds_its_object(project, service):
    keep(project, service, CHAIN, test=LOSE)
    service.put("theirs", "b", "ours")

    failed = sweep(project, "theirs", "--ignore-environment")

    assert failed.returncode == 1, failed.stdout
    assert "is in no state, and was not deleted: its provider finds one like it" in failed.stdout
    assert service.keys("theirs") == {"b": "ours"}
    finished = sweep(project, "ours.second-key")
    assert (finished.returncode, service.keys("ours")) == (0, {}), finished.stdout


def test_what_is_really_gone_can_be_forgotten_once_it_has_been_named(project, service):
    keep(project, service, key("a"))
    (service.folder / "ours/a").unlink()

    assert sweep(project, "ours.second-key", "--forget-unrecorded").returncode == 1
    forgotten = sweep(project, "ours.second-key", "--forget-unrecorded")

    assert (forgotten.returncode, project.workspaces()) == (0, []), forgotten.stdout
    assert "consul_keys.a is no longer reported" in forgotten.stdout


def test_the_same_settings_need_not_find_an_object_and_another_address_is_never_tried(project, service, tmp_path):
    keep(project, service, key("a"))
    (service.folder / "ours/a").unlink()
    with serving(tmp_path / "production") as production:
        refused = project.tfharness("sweep", "--yes", env=production.env("ours.first-key"))
    assert ("CONSUL_HTTP_ADDR has changed" in refused.stdout, production.requests) == (True, 0)

    swept = project.tfharness("sweep", "--yes", env={"UNRELATED": "1", "AWS_PROFILE": "production"})
    assert swept.returncode == 0, swept.stdout


@pytest.mark.slow
def test_a_command_by_hand_cannot_lose_an_object_to_another_account(project, service):
    keep(project, service, key("a"))
    destroy = ["exec", project.workspaces()[0].parent.name, "--", "destroy", "-auto-approve"]

    refused = project.tfharness(*destroy, env={"CONSUL_HTTP_TOKEN": "theirs"})

    assert "could lose track of what it made:\n  consul_keys.a" in refused.stdout
    assert project.tfharness(*destroy, env={"CONSUL_HTTP_TOKEN": "ours.second-key"}).returncode == 0
    assert service.keys("ours") == {}


@pytest.mark.slow
@pytest.mark.parametrize("token", ["theirs", "ours.second-key"])
def test_the_attempt_that_skips_the_refresh_looks_first(project, service, tmp_path, token):
    (needed := tmp_path / "needed").write_text("1")
    stack = f'data "local_file" "it" {{ filename = "{needed}" }}\n' + key("a", "depends_on = [data.local_file.it]")
    keep(project, service, stack)
    needed.unlink()
    service.put("theirs", "a", "theirs")

    swept = sweep(project, token)

    assert service.keys("theirs") == {"a": "theirs"}
    assert (swept.returncode, service.keys("ours")) == ((1, {"a": "ours"}) if token == "theirs" else (0, {}))
    assert ("consul_keys.a: its provider finds" in swept.stdout) == (token == "theirs")


@pytest.mark.parametrize("native", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_test_may_rotate_its_key_but_not_change_its_account(tf, service, monkeypatch, native):
    monkeypatch.setenv("CONSUL_HTTP_ADDR", service.env("")["CONSUL_HTTP_ADDR"])
    with tf.workspace(hcl=PROVIDER + key("a"), env={"TF_LOG": "error"} if native else {}) as ws:
        monkeypatch.setenv("CONSUL_HTTP_TOKEN", "ours.first-key")
        ws.apply()
        monkeypatch.setenv("CONSUL_HTTP_TOKEN", "ours.second-key")
        ws.apply()
        monkeypatch.setenv("CONSUL_HTTP_TOKEN", "theirs")
        with pytest.raises(UsageError if native else TerraformError, match="CONSUL_HTTP_TOKEN"):
            ws.apply()
    assert (service.keys("ours"), service.keys("theirs")) == ({}, {})


ROLE = """
resource "aws_iam_role" "it" {
  name               = "deployer"
  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [] })
}
resource "aws_iam_role_policy" "it" {
  name   = "reads"
  role   = aws_iam_role.it.name
  policy = %r
}
resource "aws_cloudwatch_log_group" "it" { name = "ours" }
"""
POLICY = '{"Statement":[{"Action":"s3:GetObject","Effect":"Allow","Resource":"*"}],"Version":"2012-10-17"}'


@pytest.mark.slow
def test_aws_keys_of_another_account_delete_nothing_and_a_rotated_key_deletes_what_it_finds(project, aws):
    project.env.update({name: value for name, value in os.environ.items() if "AWS_" in name})
    project.write({"stack/main.tf": ROLE.replace("%r", f"jsonencode({POLICY})"), "test_it.py": APPLY})
    passed(project.pytest("--tfh-keep", "always"))
    theirs = aws("iam", account="222222222222")
    theirs.create_role(RoleName="deployer", AssumeRolePolicyDocument='{"Statement":[],"Version":"2012-10-17"}')
    theirs.put_role_policy(RoleName="deployer", PolicyName="reads", PolicyDocument=POLICY)
    other = aws("sts").assume_role(RoleArn="arn:aws:iam::222222222222:role/deploy", RoleSessionName="sweep")

    failed = project.tfharness("sweep", "--yes", env={"AWS_ACCESS_KEY_ID": other["Credentials"]["AccessKeyId"]})
    assert "aws_cloudwatch_log_group.it: its provider" in failed.stdout
    assert theirs.list_role_policies(RoleName="deployer")["PolicyNames"] == ["reads"]

    aws("logs").delete_log_group(logGroupName="ours")
    failed = project.tfharness("sweep", "--yes", env={"AWS_ACCESS_KEY_ID": "rotated"})
    assert "left 1 resource:\n  aws_cloudwatch_log_group.it: its provider does not find it" in failed.stdout
    assert aws("iam").list_roles()["Roles"] == []
    assert project.tfharness("sweep", "--yes").returncode == 0
