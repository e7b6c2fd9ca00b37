"""`tfharness list`, `sweep` and `exec`, on what real runs left."""

import json
import os
import pty
import shutil
import signal
import stat
import subprocess
import sys

import pytest

from pytest_tfharness.journal.entry import FORMAT
from tests import tools
from tests.project import passed, until
from tests.scene import Scene

pytestmark = [pytest.mark.slow, pytest.mark.alternate]


def test_an_abandoned_workspace_is_listed_mentioned_and_swept_only_when_asked(one_project):
    scene = Scene(one_project).abandon()
    one_project.write({"test_other.py": "def test_other(): pass"})

    (row,) = scene.listed()
    assert (row["status"], row["name"], row["test"]) == ("abandoned", "stack", "test_it.py::test_it")
    assert row["resources"] == ["local_file.first", "local_file.slow", "terraform_data.last"]
    assert f"{row['id']}  abandoned  stack" in one_project.tfharness("list").stdout
    assert "earlier runs left 1 workspace that" in one_project.pytest("test_other.py").stdout

    rehearsal = one_project.tfharness("sweep", "--dry-run", "--json")
    assert (rehearsal.returncode, json.loads(rehearsal.stdout)[0]["status"]) == (0, "would-destroy")
    unconfirmed = one_project.tfharness("sweep")
    assert (unconfirmed.returncode, "Pass --yes" in unconfirmed.stdout) == (2, True)
    assert f'Did you mean "{row["id"]}"' in one_project.tfharness("sweep", "--yes", row["id"][:-1]).stdout
    assert answer(one_project, b"n\n") == 1
    assert scene.resources() == ["first", "slow"]

    assert answer(one_project, b"y\n") == 0
    scene.assert_clean_soon()
    assert one_project.tfharness("list").stdout == "Nothing is left.\n"
    assert one_project.tfharness("sweep").stdout == "Nothing to sweep.\n"


def answer(project, typed):
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        keys.write(typed)
        command = [sys.executable, "-m", "pytest_tfharness", "sweep"]
        return subprocess.run(command, env=project.env, stdin=stdin, capture_output=True).returncode


def test_a_live_run_is_left_alone(one_project):
    scene = Scene(one_project, hold="test")
    one_project.write({"test_other.py": "def test_other(): pass"})
    scene.start("test_it.py")
    scene.reach("test")

    swept = one_project.tfharness("sweep", "--yes", "--json")

    (row,) = json.loads(swept.stdout)
    assert (swept.returncode, row["status"]) == (0, "running")
    assert "still going" in one_project.tfharness("exec", row["id"], "--", "show").stdout
    assert "earlier runs" not in one_project.pytest("test_other.py").stdout
    assert scene.resources() == ["first", "slow"]
    scene.release("test")
    passed(scene.finish())
    scene.assert_clean()


AIMED = """
def test_it(tf, monkeypatch):
    os.umask(0)
    monkeypatch.setenv("AWS_ENDPOINT_URL", "".join(["http://127.0.0.1:9/", "emu", "lator"]))
    tf.workspace("stack", vars=VARS, env={"SHOP_TOKEN": "".join(["hun", "ter2-value"])}).apply()
    pause()
"""


def test_sweep_needs_the_tests_environment_and_no_value_of_it_is_on_disk(one_project):
    scene = Scene(one_project, AIMED).abandon(env={"UNRELATED": "ambient-value"})
    runs = one_project.home / "runs"
    for path in (path for path in runs.rglob("*") if path.is_file() and not path.is_symlink()):
        for value in (b"9/emulator", b"hunter2-value", b"ambient-value"):
            assert value not in path.read_bytes(), path
    (entry,) = one_project.workspaces()
    assert {stat.S_IMODE(folder.stat().st_mode) for folder in (runs, entry.parent.parent, entry.parent)} == {0o700}
    assert stat.S_IMODE(entry.stat().st_mode) == 0o600
    same = {"AWS_ENDPOINT_URL": "http://127.0.0.1:9/emulator", "SHOP_TOKEN": "rotated"}

    for args, change, complaint in [
        (["sweep", "--yes"], {"AWS_ENDPOINT_URL": None}, "AWS_ENDPOINT_URL is missing"),
        (["sweep", "--yes"], {"AWS_ENDPOINT_URL": "http://127.0.0.1:9/other"}, "AWS_ENDPOINT_URL has changed"),
        (["sweep", "--dry-run"], {"SHOP_TOKEN": None}, "SHOP_TOKEN is missing"),
        (["exec", entry.parent.name, "--", "destroy"], {"AWS_PROFILE": "production"}, "AWS_PROFILE was not set then"),
    ]:
        refused = one_project.tfharness(*args, env={**same, **change})
        assert refused.returncode != 0
        assert complaint in refused.stdout
    assert scene.resources() == ["first", "slow"]
    assert one_project.tfharness("sweep", "--dry-run", "--ignore-environment").returncode == 0

    assert one_project.tfharness("sweep", "--yes", env=same).returncode == 0
    scene.assert_clean_soon()


DEPENDENT = """
APP = '''
variable "cloud" {}
variable "net" {}
data "terraform_remote_state" "net" {
  backend = var.net.backend
  config  = var.net.config
}
data "terraform_remote_state" "beside" {
  count   = var.net.backend == "local" ? 1 : 0
  backend = "local"
  config  = { path = "../stack/terraform.tfstate" }
}
resource "local_file" "app" {
  filename = "${var.cloud}/app"
  content  = data.terraform_remote_state.net.outputs.first
  provisioner "local-exec" {
    when        = destroy
    command     = "test -e \\\\"$NET\\\\""
    environment = { NET = self.content }
  }
}
'''
(ROOT / "app").mkdir()
(ROOT / "app/main.tf").write_text(APP)
(ROOT / "stack/outputs.tf").write_text('output "first" { value = local_file.first.filename }')

def test_it(tf):
    net = tf.workspace("stack", vars=VARS, backend=%s)
    tf.apply_all(tf.workspace("app", vars={"cloud": VARS["cloud"], "net": net.remote_state}, needs=net))
    pause()
"""


@pytest.mark.parametrize("backend", ["None", "tf.state_server()"], ids=["local", "server"])
def test_a_home_carried_elsewhere_is_swept_there_in_order(project, tmp_path, backend):
    project.home = project.home.rename(tmp_path / "prémier job")
    project.env["TFH_HOME"] = str(project.home)
    scene = Scene(project, DEPENDENT % backend).abandon()
    assert scene.resources() == ["app", "first", "slow"]
    # Only the journal travels: the other job has neither this one's cache nor its processes.
    project.close()
    old, project.home = project.home, tmp_path / "deuxième job"
    project.home.mkdir()
    subprocess.run(["tar", "-C", old, "-cf", tmp_path / "runs.tar", "runs"], check=True)
    subprocess.run(["tar", "-C", project.home, "-xf", tmp_path / "runs.tar"], check=True)
    shutil.rmtree(old)
    project.env["TFH_HOME"] = str(project.home)

    swept = project.tfharness("sweep", "--yes", "--json")

    assert [(row["status"], row["message"]) for row in json.loads(swept.stdout)] == [("destroyed", "")] * 2
    scene.assert_clean()
    assert not old.exists()


def test_sweeping_one_stack_takes_its_dependents_but_not_what_it_needs(one_project):
    scene = Scene(one_project, DEPENDENT % "tf.state_server()").abandon()
    ids = {row["name"]: row["id"] for row in scene.listed()}

    rehearsed = json.loads(one_project.tfharness("sweep", "--dry-run", "--json", ids["stack"]).stdout)
    assert {row["name"] for row in rehearsed} == {"app", "stack"}
    (row,) = json.loads(one_project.tfharness("sweep", "--yes", "--json", ids["app"]).stdout)
    assert (row["status"], row["message"]) == ("destroyed", "")
    assert scene.resources() == ["first", "slow"]

    assert one_project.tfharness("sweep", "--yes").returncode == 0
    scene.assert_clean_soon()


def test_damaged_and_newer_entries_are_reported_and_kept_while_the_rest_is_swept(one_project):
    scene = Scene(one_project).abandon()
    (good,) = one_project.workspaces()
    fields = json.loads(good.read_bytes())
    bad = {
        "torn": good.read_text()[:100],
        "newer": json.dumps({**fields, "id": "newer", "version": 99}),
        "odd": json.dumps({**fields, "id": "odd", "created": "yesterday"}),
    }
    for name, text in bad.items():
        (good.parent.parent / name).mkdir()
        (good.parent.parent / name / "entry.json").write_text(text)
    (good.parent.parent / "processes").mkdir(exist_ok=True)
    (good.parent.parent / "processes/1").write_text("[]")

    assert sorted(row["id"] for row in scene.listed() if row["status"] == "damaged") == sorted(bad)
    refusal = f"it is in format 99, and this release reads formats 1 to {FORMAT}"
    assert refusal in one_project.tfharness("sweep", "newer").stdout
    swept = one_project.tfharness("sweep", "--yes")

    assert swept.returncode == 1
    assert swept.stdout.count("skipped the damaged journal entry") == 2
    assert "A newer release of pytest-tfharness wrote it" in swept.stdout
    assert scene.resources() == []
    assert {path.parent.name: path.read_text() for path in one_project.workspaces()} == bad


def test_the_printed_command_finishes_a_teardown_that_failed(project):
    scene = Scene(project)
    (scene.gates / "destroy").unlink()
    # As when pytest is run from a virtual environment that was never activated.
    project.env["PATH"] = os.defpath
    scene.start()
    result = scene.finish()

    assert result.returncode == 1
    assert "CleanupFailed" in result.stdout
    assert "local_file.first" in result.stdout
    assert (scene.gates / "destroys").read_text() == "\n" * 3
    assert scene.listed()[0]["status"] == "failed"
    scene.release("destroy")
    assert scene.run_printed(result.stdout, "sweep --yes").returncode == 0
    scene.assert_clean()


def test_an_interrupted_sweep_keeps_what_it_did_not_destroy(one_project):
    scene = Scene(one_project).abandon()
    scene.hold("destroy")
    scene.start("sweep", "--yes", module="pytest_tfharness")
    scene.reach("destroy")
    assert json.loads(one_project.tfharness("sweep", "--yes", "--json").stdout)[0]["status"] == "running"
    os.killpg(scene.pytest.pid, signal.SIGINT)

    assert scene.finish().returncode == 1
    until(lambda: not one_project.processes(), "the sweep's processes to end")
    scene.release("destroy")
    assert one_project.tfharness("sweep", "--yes").returncode == 0
    scene.assert_clean()


KEPT = """
def test_passes(tf):
    tf.workspace("stack", vars={**VARS, "cloud": VARS["cloud"] + "/passes"}).apply()

def test_fails(tf):
    tf.workspace("stack", vars=VARS, backend=tf.state_server()).apply()
    assert False
"""


def test_keep_failed_leaves_a_workspace_to_run_the_engine_in(project):
    scene = Scene(project, KEPT)
    scene.start("--tfh-keep=failed")
    said = scene.finish().stdout

    (row,) = scene.listed()
    assert (row["status"], row["test"]) == ("kept", "test_it.py::test_fails")
    assert scene.resources() == ["first", "slow"]
    assert "billed by the hour" in scene.run_printed(said, "exec").stdout
    (scene.cloud / "first").unlink()
    assert project.tfharness("exec", row["id"], "--", "plan", "-detailed-exitcode").returncode == 2
    assert project.tfharness("exec", row["id"], "--", "apply", "-auto-approve").returncode == 0
    assert scene.resources() == ["first", "slow"]
    assert scene.run_printed(said, "sweep --yes").returncode == 0
    scene.assert_clean()


def test_what_was_imported_by_hand_into_a_kept_workspace_is_not_destroyed(one_project):
    test = """
    HCL = '''
    resource "terraform_data" "ours" {}
    resource "terraform_data" "theirs" {
      provisioner "local-exec" {
        when    = destroy
        command = "touch '%s/destroyed'"
      }
    }
    '''

    def test_it(tf):
        tf.workspace(hcl=HCL % ROOT).apply(targets="terraform_data.ours")
    """
    scene = Scene(one_project, test)
    scene.start("--tfh-keep=always")
    passed(scene.finish())
    (row,) = scene.listed()

    imported = one_project.tfharness("exec", row["id"], "--", "import", "terraform_data.theirs", "real")

    assert imported.returncode == 0, imported.stdout
    assert one_project.tfharness("sweep", "--yes").returncode == 0
    assert not (one_project.folder / "destroyed").exists()
    scene.assert_clean()


def test_a_kept_workspace_is_not_swept_along_with_one_that_it_only_seems_to_need(one_project):
    test = """
    HCL = '''
    variable "region" {}
    resource "terraform_data" "it" {}
    output "region" { value = var.region }
    '''

    def test_it(tf):
        for name in ("first", "second"):
            tf.workspace(hcl=HCL, vars={"region": "eu-central-1"}, name=name).apply()
    """
    scene = Scene(one_project, test)
    scene.start("--tfh-keep=always")
    passed(scene.finish())
    ids = {row["name"]: row["id"] for row in scene.listed()}

    refused = one_project.tfharness("sweep", "--yes", ids["first"])

    assert refused.returncode == 2
    assert 'stack "second" is kept, and seems to have been given an output of "first"' in refused.stdout
    assert len(scene.listed()) == 2
    assert scene.run_printed(refused.stdout, "sweep --yes").returncode == 0
    assert scene.listed() == []


def test_sweep_says_which_engine_it_lacks_and_takes_another(one_project, tmp_path):
    engine = tmp_path / "terraform"
    engine.write_text(f'#!/bin/sh\nexec "{tools.TERRAFORM}" "$@"\n')
    engine.chmod(0o755)
    scene = Scene(one_project).abandon(env={"TFH_ENGINE": str(engine)})
    engine.unlink()

    refused = one_project.tfharness("sweep", "--yes", "--engine", engine)
    assert (refused.returncode, str(engine) in refused.stdout) == (1, True)

    assert one_project.tfharness("sweep", "--yes").returncode == 0
    scene.assert_clean_soon()


DATABASE = r"""
output "password" {
  value     = format("hun%s\"pass-word", "ter2")
  sensitive = true
}
"""
APPLICATION = """
variable "given" {}
%s
resource "terraform_data" "client" {
  triggers_replace = %s
  provisioner "local-exec" {
    when    = destroy
    command = "false # --password ${self.triggers_replace} --force"
  }
}
"""
READER = """
data "terraform_remote_state" "db" {
  backend = var.given.backend
  config  = var.given.config
}
"""


@pytest.mark.parametrize(
    ("given", "reader", "value"),
    [
        ('db.ref("password")', "", "var.given"),
        ('"postgres://me:" + db.outputs["password"]', "", "var.given"),
        ("db.remote_state", READER, "nonsensitive(sensitive(data.terraform_remote_state.db.outputs.password))"),
    ],
    ids=["by-reference", "by-hand", "by-remote-state"],
)
def test_a_sweep_masks_a_secret_that_another_stack_passed_on(project, given, reader, value):
    test = f"""
        def test_it(tf):
            db = tf.workspace("db")
            db.apply()
            tf.workspace("app", vars={{"given": {given}}}).apply()
        """
    project.write({"db/main.tf": DATABASE, "app/main.tf": APPLICATION % (reader, value), "test_it.py": test})
    passed(project.pytest("--tfh-keep=always"))
    (app,) = (row["id"] for row in json.loads(project.tfharness("list", "--json").stdout) if row["name"] == "app")

    said = project.tfharness("sweep", "--yes", app).stdout

    assert "(sensitive) --force" in said
    assert "hunter2" not in said
