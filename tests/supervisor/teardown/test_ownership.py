"""Teardown destroys only what it can prove that we made."""

import json
import subprocess
from pathlib import Path

import pytest

from pytest_tfharness import CleanupFailed, Harness, StateLocked, UsageError
from tests import tools
from tests.config.folders import write
from tests.project import passed
from tests.stack_texts import ENCRYPTED, FILE, PASSPHRASE

pytestmark = pytest.mark.slow


def witnessed(name, body=""):
    """A resource that logs its own destruction."""
    provisioner = f'provisioner "local-exec" {{\nwhen = destroy\ncommand = "echo {name} >> $LOG"\n}}'
    return f'resource "terraform_data" "{name}" {{\n{body}\n{provisioner}\n}}\n'


IMPORT = 'import {\n to = terraform_data.theirs\n id = "existing"\n}\n'
BOTH = IMPORT + witnessed("theirs") + witnessed("ours")


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").touch()
    return tmp_path / "log"


@pytest.mark.parametrize("served", [False, True], ids=["local", "http"])
@pytest.mark.parametrize(
    "commands",
    [
        pytest.param([["plan", "-out=saved"], ["apply", "-json", "saved"]], id="saved plan"),
        pytest.param([["refresh"], ["apply", "-auto-approve"]], id="refresh"),
        pytest.param([["apply", "-auto-approve", "-concise"]], id="concise"),
        pytest.param([["plan", "-out=saved"], ["apply", "-concise", "saved"]], id="concise saved plan"),
    ],
)
def test_an_import_block_is_spared_however_it_is_carried_out(tf, log, commands, served):
    if tf.engine.name == "terraform":
        commands = [[word for word in words if word != "-concise"] for words in commands]
    with tf.workspace(hcl=BOTH, env={"LOG": log}, backend=tf.state_server() if served else None) as ws:
        for words in commands:
            ws.run(*words)
        assert ws.state["terraform_data.theirs"]["id"] == "existing"
    assert log.read_text().split() == ["ours"]


def test_an_import_that_depends_on_what_we_made_is_spared(tf, log):
    hcl = IMPORT + witnessed("theirs", "input = terraform_data.ours.id") + witnessed("ours")
    with tf.workspace(hcl=hcl, env={"LOG": log}) as ws:
        ws.apply()
    assert log.read_text().split() == ["ours"]


def test_a_real_backend_is_left_empty_of_imports(tf, log):
    server = tf.state_server()
    with tf.workspace(hcl=BOTH, env={"LOG": log}, backend={"http": dict(server.settings)}) as ws:
        ws.apply()
    assert (log.read_text().split(), list(server.snapshots[-1])) == (["ours"], [])


LOG_GROUPS = """
provider "aws" {}
resource "aws_cloudwatch_log_group" "ours" { name = "app" }
import {
  to = aws_cloudwatch_log_group.theirs
  %s
}
resource "aws_cloudwatch_log_group" "theirs" {
  name   = "app"
  region = "eu-west-1"
}
"""


@pytest.mark.parametrize("by", ['id = "app@eu-west-1"', 'identity = { name = "app", region = "eu-west-1" }'])
def test_an_import_whose_namesake_we_made_is_spared(aws, tf, by):
    if "identity" in by and tf.engine.name == "opentofu":
        pytest.skip("OpenTofu 1.11 has no import by identity")
    aws("logs", "eu-west-1").create_log_group(logGroupName="app")
    with tf.workspace(hcl=LOG_GROUPS % by) as ws:
        ws.apply()
    assert [len(aws("logs", region).describe_log_groups()["logGroups"]) for region in ("us-east-1", "eu-west-1")] == [
        0,
        1,
    ]


FED_BY_AN_IMPORT = """
resource "terraform_data" "first" {}
import {
  to = random_string.account
  id = "333333333333"
}
resource "random_string" "account" {
  length     = 12
  depends_on = [%s]
}
provider "aws" {
  assume_role { role_arn = "arn:aws:iam::${random_string.account.result}:role/deploy" }
}
resource "aws_ssm_parameter" "inside" {
  name  = "inside"
  type  = "String"
  value = "on"
}
"""


@pytest.mark.parametrize("needs", ["", "terraform_data.first"], ids=["alone", "between two of ours"])
@pytest.mark.alternate
def test_a_provider_block_still_reads_an_import_that_is_spared(aws, tf, needs):
    ssm = aws("ssm", account="333333333333")
    with tf.workspace(hcl=FED_BY_AN_IMPORT % needs) as ws:
        ws.apply()
        assert len(ssm.describe_parameters()["Parameters"]) == 1
    assert ssm.describe_parameters()["Parameters"] == []


def on_backend(state):
    return FILE + f'terraform {{\n backend "local" {{ path = "{state}" }}\n}}\n'


def by_hand(tf, folder, *words):
    if not (folder / ".terraform").exists():
        subprocess.run(
            [tf.engine.path, "init", f"-plugin-dir={tools.MIRROR}"], cwd=folder, check=True, capture_output=True
        )
    return subprocess.Popen([tf.engine.path, *words], cwd=folder, stdout=subprocess.DEVNULL)


def test_a_state_that_a_new_named_workspace_starts_from_is_not_destroyed(tf, log):
    owner = tf.workspace(hcl=witnessed("theirs"), env={"LOG": str(log)})
    owner.apply()
    with tf.workspace(hcl=witnessed("theirs") + witnessed("ours"), env={"LOG": str(log)}) as ws:
        ws.run("workspace", "new", f"-state={owner.path / 'terraform.tfstate'}", "copied")
        ws.apply()
        assert not ws.run("workspace", "new", f"-state={owner.path / 'terraform.tfstate'}", "copied", check=False)
    assert log.read_text().split() == ["ours"]


def test_an_object_that_was_renamed_by_command_gets_its_destroy_provisioner(tf, log):
    with tf.workspace(hcl=witnessed("old"), env={"LOG": str(log)}) as ws:
        ws.apply()
        (ws.path / "main.tf").write_text(witnessed("new"))
        ws.run("state", "mv", "terraform_data.old", "terraform_data.new")
    assert log.read_text().split() == ["new"]


def test_an_object_that_was_moved_away_from_its_block_gets_its_destroy_provisioner(tf, log):
    with tf.workspace(hcl=witnessed("old", "count = 1"), env={"LOG": str(log)}) as ws:
        ws.apply()
        ws.run("state", "mv", "terraform_data.old[0]", "module.elsewhere.terraform_data.new")
    assert log.read_text().split() == ["old"]


def test_the_loser_of_a_lock_destroys_nothing(tf, tmp_path):
    theirs, entered, gate = tmp_path / "theirs", tmp_path / "entered", tmp_path / "gate"
    wait = f"touch {entered}; until [ -e {gate} ]; do sleep 0.05; done; echo {{}}"
    slow = f'data "external" "gate" {{ program = ["sh", "-c", "{wait}"] }}\n'
    stack = write(tmp_path / "stack", {"main.tf": on_backend(tmp_path / "real.tfstate") + slow})
    with by_hand(tf, stack, "apply", "-auto-approve", f"-var=path={theirs}") as deploy:
        try:
            tf.eventually(entered.exists, timeout=60)
            with tf.workspace(stack, vars={"path": tmp_path / "ours"}, backend="keep") as ws:
                with pytest.raises(StateLocked):
                    ws.apply()
                gate.touch()
                assert deploy.wait() == 0
                with pytest.raises(UsageError, match="already holds 1 resource"):
                    ws.apply()
        finally:
            gate.touch()
    assert theirs.exists()


@pytest.mark.parametrize("how", ["use_source", "an edit", "a named workspace"])
def test_a_change_to_an_occupied_state_is_refused(tf, tmp_path, how):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    old = (
        on_backend(tmp_path / "old.tfstate")
        .replace('.tfstate" }', f'.tfstate"\n workspace_dir = "{tmp_path}/named"\n }}')
        .replace("{ path", "{\n path")
    )
    new = old if how == "a named workspace" else on_backend(tmp_path / "live.tfstate")
    write(tmp_path, {"v1/main.tf": old, "v2/main.tf": new})
    if how == "a named workspace":
        assert by_hand(tf, tmp_path / "v2", "workspace", "new", "live").wait() == 0
    assert by_hand(tf, tmp_path / "v2", "apply", "-auto-approve", f"-var=path={theirs}").wait() == 0

    with tf.workspace(tmp_path / "v1", vars={"path": ours}, backend="keep") as ws:
        ws.apply()
        if how == "use_source":
            ws.use_source(tmp_path / "v2")
        elif how == "an edit":
            (ws.path / "main.tf").write_text(new)
        else:
            ws.run("workspace", "select", "live")
        with pytest.raises(UsageError, match="already holds"):
            ws.apply()
    assert (theirs.exists(), ours.exists()) == (True, False)


def test_both_states_are_emptied_when_the_backend_changes(tf, tmp_path):
    write(tmp_path, {f"{name}/main.tf": on_backend(tmp_path / f"{name}.tfstate") for name in ("v1", "v2")})
    with tf.workspace(tmp_path / "v1", backend="keep") as ws:
        ws.apply(vars={"path": tmp_path / "cloud/one"})
        ws.use_source(tmp_path / "v2")
        ws.apply(vars={"path": tmp_path / "cloud/two"})
        assert len(list(tmp_path.glob("cloud/*"))) == 2
    assert list(tmp_path.glob("cloud/*")) == []


def test_what_another_party_adds_to_our_state_stays_there(tf, tmp_path):
    text = on_backend(tmp_path / "real.tfstate")
    more = f'resource "local_file" "theirs" {{\n filename = "{tmp_path}/theirs"\n content = "x"\n}}'
    write(tmp_path, {"ours/main.tf": text, "other/main.tf": text + more})
    with tf.workspace(tmp_path / "ours", vars={"path": tmp_path / "made"}, backend="keep") as ws:
        ws.apply()
        assert by_hand(tf, tmp_path / "other", "apply", "-auto-approve", f"-var=path={tmp_path}/made").wait() == 0
    assert ((tmp_path / "theirs").exists(), (tmp_path / "made").exists()) == (True, False)
    assert [block["name"] for block in json.loads((tmp_path / "real.tfstate").read_text())["resources"]] == ["theirs"]


@pytest.mark.tfharness(terraform=False)
def test_an_encrypted_state_that_the_test_supplies_is_not_destroyed(tf, tmp_path):
    given = {"path": tmp_path / "theirs", **PASSPHRASE}
    owner = tf.workspace(hcl=FILE + ENCRYPTED, vars=given)
    owner.apply()
    with tf.workspace(
        hcl=FILE + ENCRYPTED, vars=given, files={"terraform.tfstate": owner.path / "terraform.tfstate"}
    ) as ws:
        ws.apply()
    assert (tmp_path / "theirs").exists()


@pytest.mark.tfharness(terraform=False)
@pytest.mark.parametrize("providers", ["relay", "native"])
def test_an_encrypted_state_that_the_backend_refused_is_still_destroyed(tf, tmp_path, providers):
    with Harness(engine=tf.engine.path, providers=providers) as own:
        server = own.state_server()
        ws = own.workspace(hcl=FILE + ENCRYPTED, vars={"path": tmp_path / "made", **PASSPHRASE}, backend=server)
        server.fail("POST")
        assert not ws.apply(check=False)
        assert (ws.path / "errored.tfstate").exists()
    assert not (tmp_path / "made").exists()


def test_an_object_that_was_written_into_the_state_is_left_and_named(apart, log):
    ws = apart.workspace(hcl=witnessed("ours") + witnessed("planted"), env={"LOG": log})
    ws.apply(targets="terraform_data.ours")
    state = json.loads((ws.path / "terraform.tfstate").read_text())
    instances = [{"schema_version": 0, "attributes": {"id": "someone's"}}]
    state["resources"].append({**state["resources"][0], "name": "planted", "instances": instances})
    (ws.path / "terraform.tfstate").write_text(json.dumps(state))
    with pytest.raises(CleanupFailed, match="nothing proves that we created it") as failed, ws:
        pass
    assert (failed.value.addresses, log.read_text().split()) == (["terraform_data.planted"], ["ours"])


@pytest.mark.parametrize(
    ("through_exec", "words"),
    [(True, "apply -auto-approve"), (False, "apply -auto-approve"), (False, "import terraform_data.later live")],
)
@pytest.mark.alternate
def test_what_a_kept_workspace_gains_is_destroyed_only_if_exec_created_it(tf, project, log, through_exec, words):
    project.env["LOG"] = str(log)
    test = "def test_it(tf):\n    tf.workspace('stack').apply(targets='terraform_data.first')"
    project.write({"stack/main.tf": witnessed("first") + witnessed("later"), "test_it.py": test})
    passed(project.pytest("--tfh-keep=always"))
    (row,) = json.loads(project.tfharness("list", "--json").stdout)
    if through_exec:
        assert project.tfharness("exec", row["id"], "--", *words.split()).returncode == 0
    else:
        subprocess.run([tf.engine.path, *words.split()], cwd=row["path"], check=True, capture_output=True)

    swept = project.tfharness("sweep", "--yes")

    named = "terraform_data.later: nothing proves that we created it" in swept.stdout
    assert (swept.returncode, named) == ((0, False) if through_exec else (1, True)), swept.stdout
    assert sorted(log.read_text().split()) == ["first", *["later"] * through_exec]


def test_what_was_imported_by_hand_in_a_kept_workspace_is_not_destroyed(tf, project, log):
    project.env["LOG"] = str(log)
    test = "def test_it(tf):\n    tf.workspace('stack').apply(targets='terraform_data.first')"
    project.write({"stack/main.tf": witnessed("first") + witnessed("theirs"), "test_it.py": test})
    passed(project.pytest("--tfh-keep=always"))
    (row,) = json.loads(project.tfharness("list", "--json").stdout)
    write(Path(row["path"]), {"adopt.tf": 'import {\n to = terraform_data.theirs\n id = "live"\n}\n'})
    subprocess.run([tf.engine.path, "apply", "-auto-approve"], cwd=row["path"], check=True, capture_output=True)

    swept = project.tfharness("sweep", "--yes")

    assert swept.returncode == 0, swept.stdout
    assert log.read_text().split() == ["first"]


def test_named_workspaces_from_two_environments_are_swept_one_at_a_time(one_project, log):
    one_project.env["LOG"] = str(log)
    test = """
    def test_it(tf, monkeypatch):
        ws = tf.workspace("stack")
        for region in ("east", "west"):
            monkeypatch.setenv("AWS_REGION", region)
            ws.run("workspace", "new", region)
            ws.apply()
    """
    one_project.write({"stack/main.tf": witnessed("it").replace("echo it", "echo $AWS_REGION"), "test_it.py": test})
    passed(one_project.pytest("--tfh-keep=always"))

    first = one_project.tfharness("sweep", "--yes", env={"AWS_REGION": "east"})
    assert (first.returncode, "AWS_REGION has changed" in first.stdout, log.read_text()) == (1, True, "east\n")
    second = one_project.tfharness("sweep", "--yes", env={"AWS_REGION": "west"})
    assert (second.returncode, log.read_text()) == (0, "east\nwest\n"), second.stdout
