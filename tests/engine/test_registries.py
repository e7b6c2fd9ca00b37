"""Providers and modules that come over the network, as most users' do."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_tfharness import TerraformError
from pytest_tfharness.engine.home import Home, file_identity
from tests.config.folders import run, write
from tests.engine.machine import HOSTS, PET, PLATFORM, requiring
from tests.engine.registries import FOREIGN
from tests.project import Project, passed

LOCK = ".terraform.lock.hcl"
NULL = 'resource "null_resource" "a" {}\n'


@pytest.fixture
def engine_path(tf):
    """The engines that the run is given, since the oldest treat a plugin cache differently."""
    return tf.engine.path


@pytest.fixture(autouse=True)
def releases(machine, registries):
    for name in ("random", "null", "local"):
        registries.publish(name, "1.0.0", machine.program(name, "1.0.0"))


@pytest.fixture
def plugin_cache(tmp_path, monkeypatch):
    (folder := tmp_path / "plugin-cache").mkdir()
    monkeypatch.setenv("TF_PLUGIN_CACHE_DIR", str(folder))
    return folder


def a_file(path):
    return f'resource "local_file" "it" {{\n  filename = "{path}"\n  content = ""\n}}\n'


def unmatched_lock(host, name):
    return f'provider "{host}/hashicorp/{name}" {{\n  version = "1.0.0"\n  hashes = ["zh:{"0" * 64}"]\n}}\n'


def by_hand(machine, registries, hcl, *words):
    """The lock file that the plain engine makes."""
    folder = write(machine.folder / "by-hand", {"main.tf": hcl})
    kept = {name: os.environ[name] for name in ("TF_CLI_CONFIG_FILE", "TF_PLUGIN_CACHE_DIR") if name in os.environ}
    run(machine.engine, folder, *words, **kept)
    registries.downloads.clear()
    return (folder / LOCK).read_text()


def let_a_day_pass():
    for path in (Home.locate().cache / "providers").glob("*.json"):
        selection = json.loads(path.read_text())
        path.write_text(json.dumps({**selection, "made": selection["made"] - 24 * 3600}))


def files_of(folder):
    return [file_identity(path) for path in sorted(folder.rglob("terraform-provider-*"))]


@pytest.mark.parametrize(
    "mirror", [pytest.param(None, marks=pytest.mark.compat), "approved"], ids=["registry", "network-mirror"]
)
def test_the_main_job_downloads_each_release_once(machine, registries, plugin_cache, tmp_path, mirror):
    registries.configure(mirror=mirror)
    registries.modules.versions["1.0.0"] = PET + a_file(made := tmp_path / "made")
    hcl = f'module "it" {{\n  source = "{registries.module}"\n  version = "1.0.0"\n}}\n'
    with machine.harness(mirror=False) as tf:
        (first := tf.workspace(hcl=PET)).apply()
        ws = tf.workspace(hcl=hcl)
        ws.apply()
        assert (made.exists(), ws.plan().empty, first.plan().empty) == (True, True, True)
    assert not made.exists()

    shutil.rmtree(plugin_cache)
    let_a_day_pass()
    registries.configure(mirror=mirror, token="second")
    with machine.harness(mirror=False) as tf:
        tf.workspace(hcl=hcl).validate()
    assert (sorted(registries.downloads), registries.modules.downloads) == (["local 1.0.0", "random 1.0.0"], ["1.0.0"])


@pytest.mark.alternate
def test_workers_with_different_stacks_wait_for_one_download(machine, registries):
    with machine.harness(mirror=False) as one, machine.harness(mirror=False) as other:
        workspaces = [one.workspace(hcl=PET), other.workspace(hcl=PET + NULL), other.workspace(hcl=requiring("~> 1.0"))]
        assert [outcome.error for outcome in one.race(*(ws.validate for ws in workspaces))] == [None] * 3
    assert sorted(registries.downloads) == ["null 1.0.0", "random 1.0.0"]


@pytest.mark.alternate
def test_a_newer_release_is_seen_the_next_day_and_another_mirrors_build_at_once(machine, registries):
    with machine.harness(mirror=False) as tf:
        assert machine.serving(tf.workspace(hcl=PET)) == "1.0.0"
        registries.publish("random", "2.0.0", machine.program("random", "2.0.0"))
        assert machine.serving(tf.workspace(hcl=PET)) == "1.0.0"
        let_a_day_pass()
        assert machine.serving(tf.workspace(hcl=PET)) == "2.0.0"
        registries.publish("random", "2.0.0", machine.program("random", "patched"))
        registries.configure(mirror="patched")
        assert machine.serving(tf.workspace(hcl=PET)) == "patched"


@pytest.mark.alternate
@pytest.mark.parametrize("first", ["locked", "unlocked"])
def test_a_lock_file_from_another_platform_costs_no_second_download(machine, registries, first):
    lock = by_hand(machine, registries, PET, "providers", "lock", f"-platform={FOREIGN}")
    assert (lock.count('"h1:'), lock.count('"zh:')) == (1, 2)
    with machine.harness(mirror=False) as tf:
        tf.workspace(hcl=PET, files={LOCK: lock} if first == "locked" else {}).validate()
        tf.workspace(hcl=PET + NULL, files={LOCK: lock}).validate()
        registries.requests.clear()
        # With native providers, the engine itself checks the package against the lock file.
        ws = tf.workspace(hcl=requiring("~> 1.0"), files={LOCK: lock}, env={"TF_LOG": "error"})
        assert (list(ws.plan()), registries.requests) == (["random_pet.a"], [])
    assert registries.downloads == ["random 1.0.0", "null 1.0.0"]


@pytest.mark.alternate
def test_a_stored_release_does_not_pass_for_one_with_other_hashes(machine, registries):
    with machine.harness(mirror=False) as tf:
        tf.workspace(hcl=PET).validate()
        stored = files_of(Home.locate().cache)
        with pytest.raises(TerraformError, match="checksums"):
            tf.workspace(hcl=PET, files={LOCK: unmatched_lock(machine.host, "random")}).validate()
    assert files_of(Home.locate().cache) == stored


@pytest.mark.alternate
def test_while_the_registry_is_down_a_stored_release_serves_and_the_run_says_so(machine, registries, tmp_path):
    with machine.harness(mirror=False) as tf:
        tf.workspace(hcl=PET).validate()
    registries.up = False
    (tmp_path / "user").mkdir()
    with contextlib.closing(Project(tmp_path / "user", machine.engine)) as project:
        project.write({"fits/main.tf": requiring("~> 1.0"), "needs-more/main.tf": requiring(">= 2")})
        test = """
            import pytest
            from pytest_tfharness import TerraformError

            def test_it(tf):
                tf.workspace("fits").apply()
                with pytest.raises(TerraformError, match="could not connect|503|request failed|bad response"):
                    tf.workspace("needs-more").validate()
        """
        project.write({"test_it.py": test})
        env = {name: os.environ[name] for name in ("TF_CLI_CONFIG_FILE", "TFH_HOME")}
        passed(result := project.pytest(env={**env, "TFH_MIRROR": None}))
    assert f"releases on this machine were used: {machine.host}/hashicorp/random 1.0.0" in result.stdout


@pytest.mark.alternate
@pytest.mark.parametrize("refusal", ["withdrawn", "missing", "token", "checksum"])
def test_a_stored_release_hides_no_refusal(machine, registries, refusal):
    with machine.harness(mirror=False) as tf:
        tf.workspace(hcl=PET).validate()
        registries.publish("random", "2.0.0", machine.program("random", "2.0.0"))
        if refusal == "withdrawn":
            registries.withdraw("random", "1.0.0")
        elif refusal == "checksum":
            registries.statuses[f"/releases/random/2.0.0/{PLATFORM}.zip"] = 200
        else:
            registries.statuses["/providers/"] = 404 if refusal == "missing" else 401
        with pytest.raises(TerraformError, match="hashicorp/random"):
            tf.workspace(hcl=requiring("1.0.0" if refusal == "withdrawn" else ">= 1")).validate()


@pytest.mark.alternate
def test_one_providers_outage_hides_no_refusal_of_another(machine, registries):
    with machine.harness(mirror=False) as tf:
        tf.workspace(hcl=PET + NULL).validate()
        registries.statuses["/providers/hashicorp/random"] = 503
        assert list(tf.workspace(hcl=requiring(">= 1") + NULL).plan()) == ["null_resource.a", "random_pet.a"]
        registries.statuses["/providers/hashicorp/null"] = 404
        with pytest.raises(TerraformError, match="hashicorp/null"):
            tf.workspace(hcl=requiring("~> 1.0") + NULL).validate()


@pytest.mark.alternate
@pytest.mark.parametrize("locked", [False, True], ids=["unlocked", "locked"])
def test_a_plugin_cache_is_used_and_gets_only_what_it_lacks(machine, registries, plugin_cache, monkeypatch, locked):
    files = {LOCK: by_hand(machine, registries, PET, "init")}
    before = files_of(plugin_cache)
    if locked:
        monkeypatch.delenv("TF_PLUGIN_CACHE_DIR")
        registries.configure(more='plugin_cache_dir = "$HOME/../plugin-cache"\n')
    with machine.harness(mirror=False) as tf:
        tf.workspace(hcl=PET + NULL, files=files if locked else {}).validate()
        assert tf.workspace(hcl=PET + NULL).run("init", "-upgrade").ok
    assert registries.downloads == ["null 1.0.0"]
    assert [Path(file[0]).name for file in files_of(plugin_cache) if file not in before] == [
        "terraform-provider-null_v1.0.0"
    ]
    assert os.listdir(plugin_cache) == [machine.host]


@pytest.mark.alternate
def test_a_cached_package_that_the_lock_file_refuses_is_neither_run_nor_replaced(machine, registries, plugin_cache):
    lock = by_hand(machine, registries, PET, "init")
    [program] = plugin_cache.rglob("terraform-provider-*")
    program.write_text(theirs := machine.program("random", "theirs"))
    with machine.harness(mirror=False) as tf:
        assert machine.serving(tf.workspace(hcl=PET, files={LOCK: lock})) == "1.0.0"
    assert program.read_text() == theirs


@pytest.mark.alternate
def test_a_teardown_needs_neither_the_plugin_cache_nor_the_registry(machine, registries, plugin_cache, tmp_path):
    by_hand(machine, registries, hcl := a_file(made := tmp_path / "made"), "init")
    with machine.harness(mirror=False) as tf:
        tf.workspace(hcl=hcl).apply()
        [program] = plugin_cache.rglob("terraform-provider-*")
        program.write_text("#!/bin/sh\nexit 1\n")
        registries.up = False
        assert made.exists()
    assert not made.exists()


@pytest.mark.alternate
def test_a_sweep_without_the_store_downloads_the_release_that_made_the_objects(machine, registries, tmp_path):
    with machine.harness(mirror=False, keep="always") as tf:
        tf.workspace(hcl=a_file(made := tmp_path / "made")).apply()
    shutil.rmtree(Home.locate().cache)
    registries.publish("local", "2.0.0", machine.program("local", "2.0.0"))
    assert made.exists()
    subprocess.run([sys.executable, "-m", "pytest_tfharness", "sweep", "--yes"], check=True)
    assert (made.exists(), machine.last_launched) == (False, "1.0.0")


@pytest.mark.alternate
def test_a_download_outlives_the_init_that_failed_after_it(machine, registries):
    with machine.harness(mirror=False) as tf:
        with pytest.raises(TerraformError, match="hashicorp/null"):
            tf.workspace(hcl=PET + NULL, files={LOCK: unmatched_lock(machine.host, "null")}).validate()
        tf.workspace(hcl=PET).validate()
    assert registries.downloads.count("random 1.0.0") == 1


@pytest.mark.alternate
def test_tox_has_the_engine_download_a_provider_that_has_no_build(machine, registries, tmp_path):
    channel = write(tmp_path / "channel", {"noarch/repodata.json": '{"info": {"subdir": "noarch"}, "packages": {}}'})
    script = Path(__file__).parents[2] / "scripts/install_toolchain.py"
    env = {**os.environ, "TFH_CHANNEL": str(channel), "PATH": f"{machine.folder}{os.pathsep}{os.defpath}"}
    for _ in range(2):
        subprocess.run([sys.executable, script, "random@1.0.0"], env=env, check=True)
    mirror = Home.locate().installed_providers
    assert [str(path.parent.relative_to(mirror)) for path in sorted(mirror.rglob("terraform-provider-*"))] == [
        f"{host}/hashicorp/random/1.0.0/{PLATFORM}" for host in sorted(HOSTS)
    ]
    assert registries.downloads == ["random 1.0.0"]
