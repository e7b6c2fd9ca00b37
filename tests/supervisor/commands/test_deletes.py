"""No command of a test deletes or replaces an object without proof that the workspace created it."""

import pytest

from pytest_tfharness import Harness, TerraformError
from tests.stack_texts import FILE

REFUSED = r"(?s)refused to delete or replace random_integer 7.*destroy_imported=True"
NUMBER = """
variable "most" { default = 9 }
resource "random_integer" "theirs" {
  min = 1
  max = var.most
  %s
}
"""
IMPORT = 'import {\n to = random_integer.theirs\n id = "7,1,9"\n}\n'
IMPORTED = IMPORT + NUMBER % ""


def replace(ws):
    ws.apply(vars={"most": 99})


def apply_saved(ws):
    ws.apply(ws.plan(vars={"most": 99}))


def apply_another_workspaces_plan(ws):
    ws.run("plan", "-var=most=99", "-out=saved")
    (ws.path / "saved").rename(ws.path / "unknown")
    ws.run("apply", "unknown")


def drop_the_block(ws):
    ws.apply()
    (ws.path / "main.tf").write_text(NUMBER.replace("theirs", "other") % "")
    ws.apply()


def import_by_command(ws):
    (ws.path / "main.tf").write_text(NUMBER % "")
    ws.run("import", "random_integer.theirs", "7,1,9")
    ws.run("apply", "-auto-approve", "-replace=random_integer.theirs")


def move_and_replace(ws):
    ws.apply()
    moved = "moved {\n from = random_integer.theirs\n to = random_integer.other\n}"
    (ws.path / "main.tf").write_text(NUMBER.replace("theirs", "other") % "" + moved)
    ws.apply(vars={"most": 99})


def apply_a_destroy_plan(ws):
    ws.apply()
    ws.apply(ws.plan(destroy=True))


WAYS = [
    replace,
    apply_saved,
    apply_another_workspaces_plan,
    drop_the_block,
    import_by_command,
    move_and_replace,
    apply_a_destroy_plan,
]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.alternate
def test_the_delete_of_an_import_never_reaches_the_provider(tf, way):
    ws = tf.workspace(hcl=IMPORTED)
    with pytest.raises(TerraformError, match=REFUSED) as caught:
        way(ws)
    assert not [e for e in caught.value.result.events if (e.type, e.action) == ("apply_complete", "delete")]


@pytest.mark.parametrize("way", [replace, drop_the_block, import_by_command])
@pytest.mark.alternate
def test_with_native_providers_the_plan_is_checked_first(tf, way):
    with Harness(engine=tf.engine.path, providers="native") as native:
        ws = native.workspace(hcl=IMPORTED)
        with pytest.raises(TerraformError, match=REFUSED) as caught:
            way(ws)
        assert not [event for event in caught.value.result.events if event.type == "apply_start"]


@pytest.mark.alternate
def test_the_provisioner_of_an_import_does_not_run_and_our_own_objects_are_still_replaced(tf, tmp_path):
    provisioner = f'provisioner "local-exec" {{\n when = destroy\n command = "touch {tmp_path}/ran"\n}}'
    with tf.workspace(hcl=IMPORT + NUMBER % provisioner + FILE, vars={"path": tmp_path / "first"}) as ws:
        ws.apply()
        assert not ws.apply(vars={"most": 99, "path": tmp_path / "second"}, check=False)
        assert [path.name for path in tmp_path.iterdir()] == ["first"]
        ws.apply(vars={"path": tmp_path / "second"})
        assert [path.name for path in tmp_path.iterdir()] == ["second"]
        with ws.expect_failure("number is required"):
            ws.apply(vars={"most": "many"})
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("asks", ["destroy_imported", "destroy()", "neither"])
@pytest.mark.alternate
def test_an_object_of_a_supplied_state_is_deleted_only_if_the_test_asks(tf, tmp_path, asks):
    owner = tf.workspace(hcl=FILE, vars={"path": tmp_path / "theirs"})
    owner.apply()
    files = {"terraform.tfstate": owner.path / "terraform.tfstate"}
    ws = tf.workspace(
        hcl=FILE, files=files, vars={"path": tmp_path / "ours"}, destroy_imported=asks == "destroy_imported"
    )
    result = ws.destroy() if asks == "destroy()" else ws.apply(check=False)
    assert (result.ok, (tmp_path / "theirs").exists()) == (asks != "neither", asks == "neither")


@pytest.mark.alternate
def test_our_own_namesake_of_a_supplied_object_can_be_replaced(tf, tmp_path):
    owner = tf.workspace(hcl=FILE, vars={"path": tmp_path / "theirs"})
    owner.apply()
    twin = 'variable "n" {}\nresource "local_file" "ours" {\n filename = "${var.path}-${var.n}"\n content = "%s"\n}'
    (theirs,) = owner.state.values()
    files = {"terraform.tfstate": owner.path / "terraform.tfstate"}
    with tf.workspace(hcl=FILE + twin % theirs["content"], files=files, vars={"path": tmp_path / "theirs"}) as ws:
        ws.apply(vars={"n": 1})
        ws.apply(vars={"n": 2})
        assert len({found["id"] for found in ws.state.values()}) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["theirs"]


@pytest.mark.alternate
def test_what_another_party_adds_while_we_wait_for_the_lock_is_not_deleted(tf, tmp_path):
    server = tf.state_server()
    ours = tf.workspace(hcl=FILE, vars={"path": tmp_path / "ours"}, backend={"http": dict(server.settings)})
    ours.init()
    with server.hold("LOCK") as lock:
        apply = ours.start_apply()
        lock.wait()
        tf.workspace(hcl=FILE, vars={"path": tmp_path / "theirs"}, backend={"http": dict(server.settings)}).apply()
    assert "refused to delete or replace local_file" in apply.wait().errors[0].summary
    assert (tmp_path / "theirs").exists()
