"""A destroy-time provisioner may be all that removes something, so one that fails or is skipped fails the run."""

import json

import pytest

from pytest_tfharness import CleanupFailed

SKIPPED, FAILED = "the engine skipped its destroy-time provisioner", "its destroy-time provisioner failed"


def resource(body="", cleanup='command = "true"'):
    provisioner = f'provisioner "local-exec" {{\n when = destroy\n {cleanup}\n}}'
    return f'resource "local_file" "it" {{\n filename = "it"\n content = "x"\n {body}\n {provisioner}\n}}\n'


def replace(ws):
    ws.apply(replace="local_file.it")


def taint(ws):
    ws.run("taint", "local_file.it")
    ws.run("apply", "-auto-approve")


def drop_the_block(ws):
    (ws.path / "main.tf").write_text("")
    ws.apply()


def delete_the_object(ws):
    (ws.path / "it").unlink()


@pytest.mark.parametrize(
    ("hcl", "step", "why"),
    [
        (resource("lifecycle { create_before_destroy = true }"), replace, SKIPPED),
        (resource(), taint, SKIPPED),
        (resource(), drop_the_block, SKIPPED),
        (resource(), delete_the_object, SKIPPED),
        (resource(cleanup='command = "false"\n on_failure = continue'), lambda ws: None, FAILED),
    ],
    ids=["create_before_destroy", "tainted", "block dropped", "object gone", "on_failure = continue"],
)
@pytest.mark.alternate
def test_the_run_fails_with_the_address(apart, hcl, step, why):
    ws = apart.workspace(hcl=hcl)
    ws.apply()
    step(ws)
    with pytest.raises(CleanupFailed, match=why) as failed, ws:
        pass
    assert failed.value.addresses == ["local_file.it"]


@pytest.mark.alternate
def test_one_that_ran_is_not_reported_nor_one_that_the_test_has_dealt_with(tf, tmp_path):
    counted = resource('provisioner "local-exec" { command = "true" }', f'command = "echo >> {tmp_path}/ran"')
    with tf.workspace(hcl=counted) as ws:
        ws.apply()
        taint(ws)
        ws.forget_unrecorded("local_file.it")
        replace(ws)
        ws.run("apply", "-auto-approve", "-replace=local_file.it")
    assert (tmp_path / "ran").read_text() == "\n" * 3


@pytest.mark.alternate
def test_a_half_made_object_goes_without_one_that_fails_and_is_named_whatever_that_printed(apart):
    hcl = resource('provisioner "local-exec" { command = "false" }', 'command = "echo no such host; false"')
    with pytest.raises(CleanupFailed, match=f"only half made, and {FAILED}"), apart.workspace(hcl=hcl) as ws:
        assert not ws.apply(check=False)
    assert not (ws.path / "it").exists()


def test_a_sweep_can_be_told_to_do_without_one_that_keeps_failing(one_project):
    test = "def test_it(tf): tf.workspace('stack').apply()"
    one_project.write({"stack/main.tf": resource(cleanup='command = "false"'), "test_it.py": test})
    assert "--forget-unrecorded" in one_project.pytest().stdout

    (row,) = json.loads(one_project.tfharness("sweep", "--yes", "--forget-unrecorded", "--json").stdout)

    assert (row["status"], one_project.workspaces()) == ("destroyed", [])
    assert "local_file.it was destroyed without its destroy-time provisioner" in row["message"]
