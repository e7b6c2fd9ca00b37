"""Engines as people have them: behind a version manager's shim, or inside a wrapper."""

import pytest

from pytest_tfharness import Harness, UsageError
from tests import tools
from tests.config.folders import write
from tests.repositories import commit, script
from tests.stack_texts import PET

SHIM = """
here=$(pwd -P)
while [ -n "$here" ]; do
  [ -f "$here/.pin" ] && PINNED_BY="$here" exec "$(cat "$here/.pin")" "$@"
  here=${here%/*}
done
"""
PINNED_BY = """
data "external" "it" { program = ["sh", "-c", "printf '{\\"by\\": \\"%s\\"}' $PINNED_BY"] }
output "by" { value = data.external.it.result.by }
"""


def engine_of(result):
    return "opentofu" if "tofu" in result.events[0] else "terraform"


@pytest.mark.parametrize("default", ["exit 126", f'exec {tools.TERRAFORM} "$@"'], ids=["no default", "a default"])
def test_a_shim_picks_what_it_would_in_the_users_folder(tmp_path, monkeypatch, default):
    files = {".pin": str(tools.TOFU), "app/main.tf": PET, "old/main.tf": PET, "old/.pin": str(tools.TERRAFORM)}
    project = commit(write(tmp_path / "project", files), "v1")
    monkeypatch.chdir(project)
    with Harness(engine=script(tmp_path / "shims/terraform", SHIM + default)) as own:
        assert engine_of(own.workspace("app").apply()) == "opentofu"
        assert engine_of(own.workspace("old").apply()) == "terraform"
        inline = own.workspace(hcl=PINNED_BY)
        assert engine_of(inline.apply()) == "opentofu"
        assert inline.outputs["by"] == str(project)


@pytest.fixture
def wrapped(tf, tmp_path):
    text = f"""echo '{{"wrapper": "starting"}}'\n"{tf.engine.path}" "$@"\ncode=$?\necho "::notice::done"\nexit $code"""
    with Harness(engine=script(tmp_path / "terraform", text)) as own:
        yield own


def test_a_wrappers_own_lines_are_passed_over(wrapped):
    ws = wrapped.workspace(hcl=PET, backend={"http": dict(wrapped.state_server().settings)})
    assert ws.plan().actions == {"random_pet.name": "create"}
    ws.apply()
    assert list(ws.state) == ["random_pet.name"]
    (error,) = wrapped.workspace(hcl='output "x" { value = var.absent }').validate(check=False).errors
    assert error.line == 1


def test_an_interrupt_reaches_the_engine_behind_a_wrapper(wrapped):
    apply = wrapped.workspace(hcl='resource "time_sleep" "slow" { create_duration = "1h" }').start_apply()
    apply.wait_for("apply_start")
    result = apply.interrupt()
    assert (result.interrupted, result.killed) == (True, False)


def test_a_wrapper_that_changes_the_output_is_named(tf, tmp_path):
    text = f"""[ $1 = show ] || exec "{tf.engine.path}" "$@"\n"{tf.engine.path}" "$@" | sed 's/^/> /'"""
    wrapper = script(tmp_path / "terraform", text)
    with Harness(engine=wrapper) as own, pytest.raises(UsageError, match=f"{wrapper} did not print"):
        own.workspace(hcl=PET).plan()
