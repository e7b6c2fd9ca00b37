import json

import pytest

from pytest_tfharness.config.configuration import read_configuration
from pytest_tfharness.config.overrides import prepare_for_teardown, restore, set_backend, snapshot
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging.making import stage
from tests.config.folders import ITEM, apply, call, contents, run, write

GUARDED = """resource "terraform_data" "kept" {
  lifecycle {
    prevent_destroy = (
      true
    )
    ignore_changes = [input]
  }
}
"""
GUARDED_JSON = '{"resource": {"terraform_data": {"json": {"lifecycle": {"prevent_destroy": true}}}}}'


def staged_copy(tmp_path, files):
    staged = stage(write(tmp_path / "source", files), tmp_path / "tree", tofu=False)
    return staged, read_configuration(staged.root, tofu=False)


def test_our_backend_beats_the_users_and_keeps_text_literal(tmp_path, engine_path):
    files = {
        "main.tf": ITEM + 'terraform {\n  cloud { hostname = "127.0.0.1:1" }\n}\n',
        "zzz_override.tf": 'terraform {\n  backend "local" { path = "theirs" }\n}\n',
    }
    write(tmp_path, files)
    state = tmp_path / 'é ${x} $${y} %{z} "q" \\n.tfstate'
    set_backend(tmp_path, "http", {"address": "http://127.0.0.1:1", "retry_max": 0})
    set_backend(tmp_path, "local", {"path": state})
    apply(engine_path, tmp_path)
    assert json.loads(state.read_text())["resources"]
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("*tfharness*")] == [0o600]


def test_the_declared_backend_is_still_reported(tmp_path):
    set_backend(write(tmp_path, {"main.tf": 'terraform {\n  backend "s3" {}\n}'}), "local", {})
    assert read_configuration(tmp_path, tofu=False).backend == "s3"


@pytest.mark.parametrize("settings", [{"a = 1\nb": 1}, {"a": object()}, {"a": float("nan")}, {"a": "\ud800"}])
def test_a_setting_that_hcl_cannot_carry_is_refused(tmp_path, settings):
    with pytest.raises(UsageError, match="setting"):
        set_backend(tmp_path, "local", settings)


def test_teardown_gets_past_guards_and_imports(tmp_path, engine_path):
    outside = write(tmp_path / "outside", {"main.tf": GUARDED})
    files = {
        "main.tf": "\ufeff" + (GUARDED + call("./m") + call(outside, "far")).replace("\n", "\r\n"),
        "m/main.tf.json": GUARDED_JSON,
    }
    staged, _ = staged_copy(tmp_path, files)
    apply(engine_path, staged.root)
    assert "prevent_destroy" in run(engine_path, staged.root, "destroy", "-auto-approve", check=False).stderr
    imports = {
        "import.tf": 'import {\n  to = terraform_data.a\n  id = "a"\n}\n',
        "import.tf.json": '{"import": [\n{"to": "terraform_data.b", "id": "b"},\n{"to": "x.c", "id": "c"}]}',
    }
    write(staged.root, imports)
    originals = contents(outside), contents(tmp_path / "source")
    prepare_for_teardown(read_configuration(staged.root, tofu=False), staged.tree)
    assert "3 destroyed" in run(engine_path, staged.root, "destroy", "-auto-approve").stdout
    assert (contents(outside), contents(tmp_path / "source")) == originals
    for name, text in (files | imports).items():
        assert (staged.root / name).read_text().count("\n") == text.count("\n")
    assert "ignore_changes" in (staged.root / "main.tf").read_text()
    configuration = read_configuration(staged.root, tofu=False)
    assert configuration.imports == {}
    once = contents(staged.root)
    prepare_for_teardown(configuration, staged.tree)
    assert contents(staged.root) == once


def test_a_snapshot_restores_exact_bytes_and_drops_later_files(tmp_path):
    files = {"main.tf": call("./m").encode() + b"# \xff\r\n", "m/main.tf": ITEM, "a.auto.tfvars": ""}
    staged, configuration = staged_copy(tmp_path, files)
    saved = json.loads(json.dumps(snapshot(configuration, staged.tree)))
    set_backend(staged.root, "local", {})
    write(staged.root, {".terraform.lock.hcl": "", "written.txt": "x"})
    before = contents(staged.root)
    assert not restore(saved, staged.tree)
    write(staged.root, {"main.tf": "{", "m/more.tf": "{", "terraform.tfvars": "{"})
    (staged.root / "a.auto.tfvars").unlink()
    assert restore(saved, staged.tree)
    assert contents(staged.root) == before


def test_restoring_never_writes_outside_the_tree(tmp_path):
    theirs = write(tmp_path / "theirs", {"main.tf": "mine", "more.tf": "mine"})
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/m").symlink_to(theirs)
    before = contents(theirs)
    assert restore({"m/main.tf": "saved"}, tmp_path / "tree")
    with pytest.raises(UsageError, match="outside"):
        restore({"../theirs/main.tf": "saved"}, tmp_path / "tree")
    assert contents(theirs) == before
