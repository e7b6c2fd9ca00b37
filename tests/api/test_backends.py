import pytest

from pytest_tfharness import TerraformError, UsageError
from tests.stack_texts import FILE, PET

pytestmark = [pytest.mark.compat, pytest.mark.slow]


@pytest.mark.parametrize(
    "block", ['backend "http" {\n address = "%s"\n}', 'cloud {\n hostname = "127.0.0.1:1" # %s\n}']
)
def test_the_stacks_own_backend_is_never_reached(tf, block):
    server = tf.state_server()
    ws = tf.workspace(hcl=PET + f"terraform {{\n{block % server.address}\n}}")
    ws.run("init")
    ws.apply()
    assert "random_pet" in (ws.path / "terraform.tfstate").read_text()
    assert server.requests == []


@pytest.mark.parametrize("how", ["keep", "settings", "type and settings"])
def test_a_real_backend_is_used_when_asked_for(tf, tmp_path, how):
    server = tf.state_server()
    settings = dict(server.settings)
    inline = "".join(f'{name} = "{value}"\n' for name, value in settings.items()) if how == "keep" else ""
    block = "" if how == "type and settings" else f'terraform {{\n backend "http" {{\n{inline}}}\n}}'
    backend = {"keep": "keep", "settings": settings, "type and settings": {"http": settings}}[how]
    with tf.workspace(hcl=FILE + block, vars={"path": tmp_path / "made"}, backend=backend) as ws:
        ws.apply()
        assert list(ws.state) == list(server.snapshots[-1]) == ["local_file.it"]
        assert ws.outputs["path"] == str(tmp_path / "made")
    assert list(server.snapshots[-1]) == []
    assert not (tmp_path / "made").exists()


def test_a_backend_that_holds_resources_is_refused_and_left_alone(tf, tmp_path):
    server = tf.state_server()
    tf.workspace(hcl=FILE, vars={"path": tmp_path / "theirs"}, backend=server).apply()
    with tf.workspace(hcl=PET, backend={"http": dict(server.settings)}) as ws:
        for command in (ws.plan, ws.apply, ws.destroy):
            with pytest.raises(UsageError, match=r"already holds 1 resource, such as local_file\.it"):
                command()
    assert (tmp_path / "theirs").exists()


def test_a_state_server_in_use_is_not_given_to_a_second_workspace(tf):
    server = tf.state_server()
    tf.workspace(hcl=PET, backend=server).apply()
    with pytest.raises(UsageError, match=r"twin\(\)"):
        tf.workspace(hcl=PET, backend=server).apply()


def test_the_state_server_keeps_a_history(tf):
    server = tf.state_server()
    ws = tf.workspace(hcl=PET, backend=server)
    ws.apply()
    ws.apply(vars={"length": 3})
    assert [state["random_pet.name"]["length"] for state in server.snapshots if state][-1] == 3
    assert [lock["Operation"] for lock in server.locks] == ["OperationTypeApply"] * 2
    assert server.lock is None
    server.assert_serials_rose()


@pytest.mark.parametrize("ours", [True, False], ids=["state server", "real backend"])
def test_a_state_that_the_backend_refused_is_still_destroyed(tf, tmp_path, ours):
    server = tf.state_server()
    backend = server if ours else {"http": dict(server.settings)}
    with tf.workspace(hcl=FILE, vars={"path": tmp_path / "made"}, backend=backend) as ws:
        ws.init()
        faults = [server.fail("POST", status=403) for _ in range(4)]
        with pytest.raises(TerraformError, match=r"Failed to (save|persist) state"):
            ws.apply()
        # How often a refused write is repeated depends on the engine.
        assert {fault.sprung for fault in faults} >= {True}
        for fault in faults:
            fault.release()
        assert (tmp_path / "made").exists()
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("ours", [True, False], ids=["state server", "real backend"])
@pytest.mark.parametrize("saved", [False, True], ids=["apply", "saved plan"])
def test_an_interrupt_during_the_very_first_create_loses_nothing(tf, tmp_path, ours, saved):
    server = tf.state_server()
    backend = server if ours else {"http": dict(server.settings)}
    with tf.workspace(hcl=FILE, vars={"path": tmp_path / "made"}, backend=backend) as ws:
        create = ws.provider("local").hold("create")
        apply = ws.start_apply(ws.plan() if saved else None)
        create.wait()
        assert apply.interrupt().unrecorded == []
        assert (tmp_path / "made").exists()
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("ours", [True, False], ids=["state server", "real backend"])
def test_teardown_releases_the_lock_of_a_command_that_was_killed(tf, tmp_path, ours):
    server = tf.state_server()
    backend = server if ours else {"http": dict(server.settings)}
    with tf.workspace(hcl=FILE, vars={"path": tmp_path / "made"}, backend=backend) as ws:
        ws.apply()
        read = ws.provider("local").hold("read")
        apply = ws.start_apply()
        read.wait()
        assert apply.kill().killed
        assert server.lock
    assert server.lock is None
    assert not (tmp_path / "made").exists()
