import json
import shutil

import pytest

from pytest_tfharness import CleanupFailed, Harness, TerraformError, UsageError
from tests.engine_turns import on_one_engine
from tests.stack_texts import BY_ID, FILE, PET, logged


@pytest.fixture
def made(tmp_path):
    return tmp_path / "made"


@on_one_engine
def test_workspaces_are_destroyed_in_reverse(tf, tmp_path):
    log = tmp_path / "log"
    with Harness(engine=tf.engine.path) as own:
        for name in "abc":
            logged(own, log, name).apply()
    assert log.read_text().split() == ["+a", "+b", "+c", "-c", "-b", "-a"]


@pytest.mark.compat
def test_teardown_lifts_prevent_destroy_and_destroy_honours_it(tf, made):
    hcl = FILE.replace("content  = var.content", "content = 1\n lifecycle {\n prevent_destroy = true\n }")
    with tf.workspace(hcl=hcl, vars={"path": made}) as ws:
        ws.apply()
        with pytest.raises(TerraformError, match="cannot be destroyed"):
            ws.destroy()
    assert not made.exists()


@pytest.mark.compat
@pytest.mark.parametrize("afterwards", ["bad variable", "bad edit", "bad source"])
def test_teardown_uses_what_made_the_resources(tf, made, tmp_path, afterwards):
    with tf.workspace(hcl=FILE, vars={"path": made}) as ws:
        ws.apply()
        if afterwards == "bad variable":
            ws.vars["content"] = "forbidden"
        elif afterwards == "bad edit":
            (ws.path / "more.tf").write_text('output "x" {\n value = nothing.here\n}')
        else:
            (tmp_path / "v2").mkdir()
            (tmp_path / "v2/main.tf").write_text(FILE + 'variable "required" {}')
            ws.use_source(tmp_path / "v2")
        assert not ws.apply(check=False).ok
    assert not made.exists()


def test_teardown_uses_the_environment_of_the_apply(tf, tmp_path, monkeypatch):
    hcl = """
    resource "terraform_data" "it" {
      provisioner "local-exec" {
        when    = destroy
        command = "touch $ENDPOINT/destroyed"
      }
    }
    """
    (tmp_path / "real").mkdir()
    with tf.workspace(hcl=hcl) as ws:
        monkeypatch.setenv("ENDPOINT", str(tmp_path))
        ws.apply()
        monkeypatch.setenv("ENDPOINT", str(tmp_path / "real"))
        ws.plan()
    assert [path.parent for path in tmp_path.rglob("destroyed")] == [tmp_path]


def test_a_tainted_resources_destroy_provisioner_runs(tf, tmp_path):
    with logged(tf, tmp_path / "log", "a", command="false") as ws:
        assert not ws.apply(check=False).ok
        assert ws.state["terraform_data.it"].tainted
    assert (tmp_path / "log").read_text() == "-a\n"


ADOPTING = """
variable "log" {}
resource "terraform_data" "theirs" {
  provisioner "local-exec" {
    when    = destroy
    command = "echo theirs >> $LOG"
  }
}
resource "terraform_data" "ours" {
  provisioner "local-exec" {
    when    = destroy
    command = "echo ours >> $LOG"
  }
}
"""
IMPORT = 'import {\n to = terraform_data.theirs\n id = "existing"\n}\n'


@pytest.mark.compat
@pytest.mark.tfharness(terraform=">=1.5")
@pytest.mark.parametrize("how", ["block", "saved plan", "run apply", "command", "then moved", "asked"])
def test_teardown_forgets_what_was_imported(tf, tmp_path, how):
    log = tmp_path / "log"
    hcl = ADOPTING + ("" if how == "command" else IMPORT)
    with tf.workspace(hcl=hcl, vars={"log": log}, env={"LOG": log}, destroy_imported=how == "asked") as ws:
        if how == "command":
            ws.run("import", "terraform_data.theirs", "existing")
        if how == "run apply":
            ws.run("apply", "-auto-approve")
        else:
            ws.apply(ws.plan() if how == "saved plan" else None)
        assert ws.state["terraform_data.theirs"]["id"] == "existing"
        if how == "then moved":
            moved = "moved {\n from = terraform_data.theirs\n to = terraform_data.renamed\n}"
            (ws.path / "main.tf").write_text(ADOPTING.replace('"theirs"', '"renamed"') + moved)
            ws.apply()
    assert sorted(log.read_text().split()) == (["ours", "theirs"] if how == "asked" else ["ours"])


def test_importing_our_own_resource_again_keeps_it_ours(tf, tmp_path):
    log = tmp_path / "log"
    with tf.workspace(hcl=ADOPTING, vars={"log": log}, env={"LOG": log}) as ws:
        ws.apply()
        known = ws.state["terraform_data.theirs"]["id"]
        ws.run("state", "rm", "terraform_data.theirs")
        ws.run("import", "terraform_data.theirs", known)
    assert sorted(log.read_text().split()) == ["ours", "theirs"]


@pytest.mark.compat
@pytest.mark.parametrize("served", [False, True], ids=["local", "http"])
def test_an_import_that_a_failed_replacement_deposed_is_forgotten(tf, monkeypatch, served):
    hcl = """
    variable "max" {}
    resource "random_integer" "it" {
      min = 1
      max = var.max
      lifecycle { create_before_destroy = true }
      provisioner "local-exec" { command = "false" }
    }
    """
    with tf.workspace(hcl=hcl, vars={"max": 99}, backend=tf.state_server() if served else None) as ws:
        ws.run("import", "random_integer.it", "5,1,9")
        assert not ws.apply(check=False).ok
        assert [theirs["max"] for theirs in ws.state["random_integer.it"].deposed] == [9]
        # A deposed object runs no provisioner, so the command that teardown reports is the only witness.
        listener, results = ws._runner.state.session.listener, []
        monkeypatch.setattr(listener, "finished", lambda stack, result, native: results.append(result))
    assert [event.action for event in results[-1].events if event.type == "apply_complete"] == ["delete"]


@pytest.mark.parametrize("edit", ["broken", "deleted"])
def test_teardown_uses_the_template_that_made_the_resources(tf, made, edit):
    hcl = FILE.replace("content  = var.content", 'content = templatefile("${path.module}/text/it.tftpl", { a = 1 })')
    with tf.workspace(hcl=hcl, files={"text/it.tftpl": "${a}"}, vars={"path": made}) as ws:
        ws.apply()
        template = ws.path / "text/it.tftpl"
        template.write_text("${b}") if edit == "broken" else template.unlink()
        assert not ws.plan(check=False).ok
    assert not made.exists()


@pytest.mark.parametrize("how", ["-var", "-var=", "-var-file", "saved plan"])
@pytest.mark.parametrize("destroyer", ["teardown", "destroy()"])
def test_a_destroy_gets_the_variables_that_flags_gave_to_the_apply(tf, tmp_path, how, destroyer):
    hcl = """
    variable "region" { default = "real" }
    variable "zones" { type = list(number) }
    resource "terraform_data" "it" {}
    data "external" "witness" {
      program = ["sh", "-c", "echo '${var.region} ${jsonencode(var.zones)}' >> $LOG; echo {}"]
    }
    """
    files = {"flags.tfvars": 'region = "007"\nzones = [1, 2]'}
    flags = {"-var=": ["-var=region=007", "-var=zones=[1, 2]"], "-var-file": ["-var-file", "flags.tfvars"]}.get(
        how, ["-var", "region=007", "-var", "zones=[1, 2]"]
    )
    with tf.workspace(hcl=hcl, files=files, env={"LOG": tmp_path / "log"}) as ws:
        if how == "saved plan":
            ws.run("plan", "-out=saved", *flags)
        ws.run("apply", "-auto-approve", *(["saved"] if how == "saved plan" else flags))
        (tmp_path / "log").unlink()
        if destroyer == "destroy()":
            ws.destroy()
    assert set((tmp_path / "log").read_text().splitlines()) == {"007 [1,2]"}


def test_a_flag_whose_value_teardown_could_not_repeat_is_refused(tf):
    ws = tf.workspace(hcl='variable "zones" { type = list(number) }')
    with pytest.raises(UsageError, match=r'"zones" is not a literal'):
        ws.run("apply", "-auto-approve", "-var", "zones=[1 + 1]")


@pytest.mark.parametrize("flags", [[], ["-json"]], ids=["text", "json"])
def test_a_resource_that_an_unlocked_twin_overwrote_fails_the_teardown(apart, tmp_path, flags):
    server, cloud = apart.state_server(), tmp_path / "cloud"
    cloud.mkdir()
    ws = apart.workspace(hcl=BY_ID, env={"CLOUD": cloud}, backend=server)
    twin, unlocked = ws.twin(), ["apply", "-auto-approve", "-lock=false", *flags]
    ws.init()
    save = server.hold("POST")

    def overtake():
        with save:
            save.wait()
            return twin.run(*unlocked)

    assert all(outcome.value.ok for outcome in apart.race(lambda: ws.run(*unlocked), overtake))
    with pytest.raises(CleanupFailed, match="overwrote that state") as failed, ws:
        pass
    (lost,) = cloud.iterdir()
    assert lost.name in str(failed.value)


def test_what_a_command_that_waited_for_the_lock_replaces_is_no_leak(tf, tmp_path):
    server = tf.state_server()
    with tf.workspace(hcl=BY_ID, env={"CLOUD": tmp_path}, backend=server) as ws:
        twin = ws.twin()
        with server.hold("LOCK") as lock:
            later = twin.start_apply(vars={"generation": 2}, refresh=False)
            lock.wait()
            ws.apply()
        assert later.wait().ok
    assert list(tmp_path.iterdir()) == []


def test_a_state_that_the_test_supplies_is_not_destroyed(tf, made):
    owner = tf.workspace(hcl=FILE, vars={"path": made})
    owner.apply()
    with tf.workspace(hcl=FILE, vars=owner.vars, files={"terraform.tfstate": owner.path / "terraform.tfstate"}) as ws:
        ws.apply()
        assert list(ws.state) == ["local_file.it"]
    assert made.exists()


def test_each_of_the_engines_own_workspaces_is_destroyed(tf, tmp_path):
    with tf.workspace(hcl=FILE, vars={"path": tmp_path / "default"}) as ws:
        ws.apply()
        ws.run("workspace", "new", "other")
        assert len(ws.state) == 0
        ws.apply(vars={"path": tmp_path / "other"})
        assert ws.outputs["path"] == str(tmp_path / "other")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("damage", ["deleted", "emptied of resources"])
def test_a_lost_state_does_not_make_teardown_a_no_op(tf, made, damage):
    with tf.workspace(hcl=FILE, vars={"path": made}) as ws:
        ws.apply()
        state = ws.path / "terraform.tfstate"
        state.unlink() if damage == "deleted" else state.write_text(json.dumps({**ws.state.raw, "resources": []}))
    assert not made.exists()


FLAKY = """
resource "terraform_data" "it" {
  provisioner "local-exec" {
    when    = destroy
    command = "echo try >> $LOG; test $(wc -l < $LOG) -ge $NEEDED"
  }
}
"""


def test_a_failed_destroy_is_tried_again_and_its_error_is_noted(project, tmp_path):
    project.write({"stack/main.tf": FLAKY, "test_it.py": "def test_it(tf): tf.workspace('stack').apply()"})
    result = project.pytest(env={"LOG": str(tmp_path / "log"), "NEEDED": "2"})
    assert result.returncode == 0, result.stdout
    assert (tmp_path / "log").read_text() == "try\ntry\n"
    assert "took 2 attempts. The first ended with: Error: local-exec provisioner error" in result.stdout


def test_what_cannot_be_destroyed_is_listed_and_kept_with_what_it_needs(apart, tmp_path, made):
    base = apart.workspace(hcl=FILE, vars={"path": made}, name="base")
    stuck = apart.workspace(hcl=FLAKY, env={"LOG": tmp_path / "log", "NEEDED": "99"}, needs=base, name="stuck")
    apart.apply_all(stuck)
    with pytest.raises(CleanupFailed, match="tfharness sweep --yes") as failed, base:
        pass
    assert failed.value.addresses == ["terraform_data.it", "local_file.it"]
    assert 'stack "stuck" still depends on it' in str(failed.value)
    assert list(stuck.state) == ["terraform_data.it"]
    assert made.exists()


@on_one_engine
def test_a_failed_teardown_holds_back_only_the_stack_whose_output_it_was_given_by_hand(apart, tmp_path):
    stack = FILE + 'output "file" { value = local_file.it.filename }'
    used, unused = (apart.workspace(hcl=stack, vars={"path": tmp_path / name}, name=name) for name in ("é", "other"))
    apart.apply_all(used, unused)
    env = {"LOG": tmp_path / "log", "NEEDED": "99", "GIVEN": used.outputs["file"]}
    stuck = apart.workspace(hcl=FLAKY, env=env, name="stuck")
    with pytest.raises(CleanupFailed, match='"stuck" still depends on it'), unused, used, stuck:
        stuck.apply()
    assert [(tmp_path / name).exists() for name in ("é", "other")] == [True, False]


def test_what_a_provisioner_prints_is_no_creation(tf):
    hcl = 'resource "terraform_data" "it" {\n provisioner "local-exec" { command = "echo Creating a bucket" }\n}'
    with tf.workspace(hcl=hcl) as ws:
        result = ws.run("apply", "-auto-approve")
        assert "(local-exec): Creating a bucket" in result.stdout
        assert result.unrecorded == []


def test_a_create_that_the_provider_refused_is_no_leak(tf):
    with tf.workspace(hcl=PET) as ws:
        ws.provider("random").fail("create")
        assert not ws.apply(check=False).ok
    assert not ws.path.exists()


def test_teardown_does_not_need_the_source(tf, tmp_path, made):
    source = tmp_path / "source"
    for name in ("stack", "assets"):
        (source / name).mkdir(parents=True)
    (source / "banner.txt").write_text("a")
    (source / "assets/footer.txt").write_text("b")
    reads = 'content = join("", [file("../banner.txt"), file("${path.module}/../assets/footer.txt")])'
    (source / "stack/main.tf").write_text(FILE.replace("content  = var.content", reads))
    with tf.workspace(source / "stack", vars={"path": made}) as ws:
        ws.apply()
        shutil.rmtree(source)
        ws.assert_idempotent()
    assert not made.exists()


def test_a_destroy_that_is_killed_is_tried_again(tf, made, tmp_path):
    killer = """
    resource "terraform_data" "killer" {
      depends_on = [local_file.it]
      provisioner "local-exec" {
        when    = destroy
        command = "if mkdir $ONCE; then kill -9 $PPID; fi"
      }
    }
    """
    with tf.workspace(hcl=FILE + killer, vars={"path": made}, env={"ONCE": tmp_path / "once"}) as ws:
        ws.apply()
    assert ((tmp_path / "once").exists(), made.exists()) == (True, False)


ROLLING = """
variable "release" {}
resource "terraform_data" "member" {
  for_each         = toset(["a"])
  input            = var.release
  triggers_replace = var.release
  lifecycle { create_before_destroy = true }
  provisioner "local-exec" {
    when    = destroy
    command = "echo ${each.key}-${self.input} >> $LOG"
  }
}
resource "terraform_data" "health" {
  triggers_replace = terraform_data.member["a"].id
  lifecycle { create_before_destroy = true }
  provisioner "local-exec" { command = "test ${var.release} = blue" }
}
"""


@pytest.mark.parametrize("served", [False, True], ids=["local", "http"])
def test_a_deposed_objects_destroy_provisioner_runs(tf, tmp_path, served):
    backend = tf.state_server() if served else None
    with tf.workspace(hcl=ROLLING, env={"LOG": tmp_path / "log"}, backend=backend) as ws:
        for release in ("blue", "green", "red"):
            ws.apply(vars={"release": release}, targets="terraform_data.health", check=False)
        assert ws.state['terraform_data.member["a"]'].deposed
    assert sorted((tmp_path / "log").read_text().split()) == ["a-blue", "a-green", "a-red"]


@pytest.mark.parametrize("folder", ["dist", "../build/dist"])
def test_a_file_that_was_read_and_then_deleted_does_not_stop_the_destroy(tf, tmp_path, made, folder):
    hcl = FILE.replace("content  = var.content", "content = jsondecode(file(local.bundle)).name")
    hcl += f'locals {{ bundle = "${{path.module}}/{folder}/${{var.content}}.json" }}'
    with tf.workspace(hcl=hcl, files={f"{folder}/made.json": '{"name": "it"}'}, vars={"path": made}) as ws:
        ws.apply()
        shutil.rmtree(ws.path / folder)
    assert not made.exists()


def test_each_named_workspace_is_destroyed_with_its_own_variables_and_environment(tf, tmp_path, monkeypatch):
    hcl = """
    variable "account" {}
    resource "terraform_data" "it" {}
    data "external" "witness" {
      program = ["sh", "-c", "echo ${terraform.workspace} ${var.account} $REGION >> $LOG; echo {}"]
    }
    """
    with tf.workspace(hcl=hcl, env={"LOG": tmp_path / "log"}) as ws:
        for name, account, region in [("trial", "1", "east"), ("live", "2", "west")]:
            monkeypatch.setenv("REGION", region)
            ws.run("workspace", "new", name)
            ws.apply(vars={"account": account})
        (tmp_path / "log").unlink()
    assert set((tmp_path / "log").read_text().splitlines()) == {"trial 1 east", "live 2 west"}
