"""Providers are installed once for each distinct set, and no change to what decides that set is missed."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from pytest_tfharness import TerraformError, UsageError
from tests.engine.machine import HOSTS, PET, requiring

pytestmark = [pytest.mark.slow, pytest.mark.alternate]

CALL = 'module "child" {\n  source = "./child"\n}\n'


def test_each_distinct_set_is_installed_once_across_workspaces_and_runs(machine):
    machine.publish("1.0.0")
    machine.publish("1.0.0", name="null")
    for _ in range(2):
        with machine.harness() as tf:
            tf.workspace(hcl=PET).validate()
            tf.workspace(hcl='resource "random_uuid" "other" {}').validate()
            tf.workspace(hcl=PET + 'resource "null_resource" "b" {}').validate()
    assert machine.inits == 2


def test_local_modules_cost_no_further_init_until_their_calls_change(machine):
    machine.publish("1.0.0")
    with machine.harness() as tf:
        for _ in range(2):
            ws = tf.workspace(hcl=CALL, files={"child/main.tf": PET, "other/main.tf": PET.replace('"a"', '"b"')})
            assert list(ws.plan()) == ["module.child.random_pet.a"]
        assert machine.inits == 1
        for folder, name in (("other", "b"), ("child", "a")):
            (ws.path / "main.tf").write_text(CALL.replace("./child", f"./{folder}"))
            assert list(ws.plan()) == [f"module.child.random_pet.{name}"]


@pytest.mark.parametrize("packed", [False, True], ids=["unpacked", "packed"])
def test_cold_runs_at_the_same_time_install_once(machine, packed):
    machine.publish("1.0.0", packed=packed)
    with contextlib.ExitStack() as runs:
        harnesses = [runs.enter_context(machine.harness()) for _ in range(3)]
        workspaces = [tf.workspace(hcl=PET) for tf in harnesses for _ in range(2)]
        assert [outcome.error for outcome in harnesses[0].race(*(ws.apply for ws in workspaces))] == [None] * 6
    assert machine.inits == 1


def test_an_edit_to_the_stack_or_a_module_is_seen(machine):
    machine.publish("1.0.0")
    machine.publish("2.0.0")
    with machine.harness() as tf:
        ws = tf.workspace(hcl=PET, files={"child/main.tf": requiring("< 2")})
        assert machine.serving(ws) == "2.0.0"
        (ws.path / "main.tf").write_text(requiring("1.0.0"))
        assert machine.serving(ws) == "1.0.0"
        (ws.path / "main.tf").write_text(PET)
        assert machine.serving(ws) == "2.0.0"
        (ws.path / "main.tf").write_text(CALL)
        assert machine.serving(ws) == "1.0.0"
        (ws.path / "child/main.tf").write_text(requiring("> 1.5"))
        assert machine.serving(ws) == "2.0.0"


def test_the_lock_file_and_an_edit_to_it_are_obeyed(machine):
    def lock(version, hashes="[]"):
        return f'provider "{machine.host}/hashicorp/random" {{\n  version = "{version}"\n  hashes = {hashes}\n}}\n'

    machine.publish("1.0.0")
    machine.publish("2.0.0")
    with machine.harness() as tf:
        assert machine.serving(tf.workspace(hcl=PET)) == "2.0.0"
        ws = tf.workspace(hcl=PET, files={".terraform.lock.hcl": lock("1.0.0").replace("  hashes = []\n", "")})
        assert machine.serving(ws) == "1.0.0"
        (ws.path / ".terraform.lock.hcl").write_text(lock("2.0.0", f'["h1:{"A" * 43}="]'))
        with pytest.raises(TerraformError, match="checksums"):
            ws.plan()
        (ws.path / ".terraform.lock.hcl").unlink()
        assert machine.serving(ws) == "2.0.0"


@pytest.mark.parametrize("packed", [False, True], ids=["unpacked", "packed"])
def test_a_package_that_is_added_replaced_or_removed_is_seen(machine, packed):
    machine.publish("1.0.0", packed=packed)
    with machine.harness() as tf:
        assert machine.serving(tf.workspace(hcl=PET)) == "1.0.0"
        machine.publish("2.0.0", packed=packed)
        assert machine.serving(tf.workspace(hcl=PET)) == "2.0.0"
        machine.publish("2.0.0", packed=packed, mark="2.0.X")
        assert machine.serving(tf.workspace(hcl=PET)) == "2.0.X"
        [newest] = machine.mirror.glob("*/*/*/*2.0.0*")
        newest.unlink() if packed else shutil.rmtree(newest)
        assert machine.serving(tf.workspace(hcl=PET)) == "1.0.0"


def test_a_binary_that_no_longer_matches_the_lock_file_is_never_run(machine):
    machine.publish("1.0.0")
    with machine.harness() as tf:
        (first := tf.workspace(hcl=PET)).validate()
        ws = tf.workspace(hcl=PET, files={".terraform.lock.hcl": (first.path / ".terraform.lock.hcl").read_text()})
        assert machine.serving(ws) == "1.0.0"
        machine.publish("1.0.0", mark="1.0.X")
        assert machine.serving(ws) == "1.0.0"
        with pytest.raises(TerraformError, match="checksums"):
            tf.workspace(ws.path).plan()
    assert "1.0.X" not in (machine.folder / "launches").read_text()


def test_a_teardown_has_its_package_after_the_mirror_has_gone_and_an_init_has_failed(machine):
    machine.publish("1.0.0", name="local")
    file = machine.folder / "made"
    with machine.harness() as tf:
        ws = tf.workspace(hcl=f'resource "local_file" "it" {{\n  filename = "{file}"\n  content = ""\n}}\n')
        ws.apply()
        shutil.rmtree(machine.mirror)
        (ws.path / "more.tf").write_text(PET)
        with pytest.raises(TerraformError):
            ws.plan()
        assert file.exists()
    assert not file.exists()


def test_damage_to_the_unpacked_copy_is_repaired(machine):
    machine.publish("1.0.0", packed=True)
    with machine.harness() as tf:
        (ws := tf.workspace(hcl=PET)).validate()
        [stored] = ws.path.glob(".terraform/providers/*/*/*/*/*/terraform-provider-random")
        stored.write_text("#!/bin/sh\nexit 1\n")
        assert machine.serving(ws) == "1.0.0"


@pytest.mark.parametrize("packed", [False, True], ids=["unpacked", "packed"])
def test_a_mirror_of_the_other_engines_registry_serves(machine, packed):
    [other] = set(HOSTS) - {machine.host}
    machine.publish("1.0.0", host=other, packed=packed)
    with machine.harness() as tf:
        assert machine.serving(tf.workspace(hcl=PET)) == "1.0.0"


def test_a_provider_that_the_mirror_lacks_is_named_and_not_looked_for_elsewhere(machine):
    machine.publish("1.0.0", into=Path(os.environ["TFH_HOME"], "cache/toolchain/providers"))
    with machine.harness() as tf, pytest.raises(TerraformError, match="hashicorp/random"):
        tf.workspace(hcl=PET).plan()


def test_a_provider_that_only_a_backends_state_needs_comes_from_the_mirror_too(machine):
    machine.publish("1.0.0")
    with machine.harness() as tf:
        (other := tf.workspace(hcl=PET)).apply()
        state = shutil.copy(other.path / "terraform.tfstate", machine.folder)
        ws = tf.workspace(hcl='resource "terraform_data" "a" {}', backend={"local": {"path": state}})
        with pytest.raises(UsageError, match="already holds 1 resource"):
            ws.plan()


def test_without_a_mirror_the_users_choice_comes_before_installed_providers(machine):
    home = Path(os.environ["HOME"])
    machine.publish("9.0.0", into=Path(os.environ["TFH_HOME"], "cache/toolchain/providers"), mark="installed")
    with machine.harness(mirror=False) as tf:
        assert machine.serving(tf.workspace(hcl=PET)) == "installed"
        machine.publish("1.0.0", into=home / ".terraform.d/plugins", mark="implied")
        assert machine.serving(tf.workspace(hcl=PET)) == "implied"
        machine.publish("2.0.0", mark="configured")
        settings = f'provider_installation {{\n  filesystem_mirror {{\n    path = "{machine.mirror}"\n  }}\n}}\n'
        (home / ".terraformrc").write_text(settings)
        assert machine.serving(tf.workspace(hcl=PET)) == "configured"
        machine.publish("3.0.0", mark="added")
        assert machine.serving(tf.workspace(hcl=PET)) == "added"


def test_stacks_that_each_carry_a_provider_get_their_own(machine):
    with machine.harness(mirror=False) as tf:
        for name in ("one", "two"):
            machine.publish("1.0.0", into=machine.folder / name / "terraform.d/plugins", mark=name)
            assert machine.serving(tf.workspace(machine.folder / name, hcl=PET)) == name


def test_a_module_from_git_gets_its_provider_and_is_destroyed_despite_prevent_destroy(machine):
    machine.publish("1.0.0", name="local")
    repository, file = machine.folder / "repository", machine.folder / "resource"
    repository.mkdir()
    (repository / "main.tf").write_text(
        f'resource "local_file" "kept" {{\n  filename = "{file}"\n  content = "1"\n'
        "  lifecycle {\n    prevent_destroy = true\n  }\n}\n"
    )
    for args in (["init"], ["add", "."], ["-c", "user.name=A", "-c", "user.email=a@example.test", "commit", "-m", "A"]):
        subprocess.run(["git", *args], cwd=repository, check=True, capture_output=True)

    with machine.harness() as tf:
        for _ in range(2):
            with tf.workspace(hcl=f'module "remote" {{\n  source = "git::{repository.as_uri()}"\n}}\n') as ws:
                held = ws.provider("local").hold("update", "local_file")
                ws.apply()
                assert not held.sprung
                with pytest.raises(TerraformError, match="prevent_destroy"):
                    ws.destroy()
                assert file.exists()
            assert not file.exists()
