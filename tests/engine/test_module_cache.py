"""A pinned module is downloaded once, and nothing that can change is served from the cache."""

import functools
import http.server
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from pytest_tfharness import CommandTimeout, Harness, TerraformError
from tests.config.folders import write
from tests.engine.registry import REGISTRY, configured_registry, saying, serving
from tests.repositories import commit, script

pytestmark = [pytest.mark.slow, pytest.mark.alternate]


def calling(source, version=None, name="it"):
    constraint = f'  version = "{version}"\n' if version else ""
    outputs = "".join(f'output "{each}" {{ value = module.{name}.{each} }}\n' for each in ("said", "place"))
    return f'module "{name}" {{\n  source = "{source}"\n{constraint}}}\n{outputs}'


def git(repository, *args):
    return subprocess.run(["git", *args], cwd=repository, check=True, capture_output=True, text=True).stdout.strip()


def release(folder, tag, files):
    write(folder, files)
    return f"git::{commit(folder, tag).as_uri()}"


def applied(tf, hcl, **options):
    ws = tf.workspace(hcl=hcl, **options)
    ws.apply()
    return ws


def said(tf, hcl, **options):
    return applied(tf, hcl, **options).outputs["said"]


@pytest.fixture
def registry(tmp_path, monkeypatch):
    with configured_registry(tmp_path, monkeypatch) as found:
        yield found


@pytest.fixture
def clones(tmp_path, monkeypatch):
    """Counts them."""
    log = tmp_path / "git.log"
    log.touch()
    script(tmp_path / "bin/git", f'echo "$1" >> "{log}"\nexec "{shutil.which("git")}" "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return lambda: log.read_text().split().count("clone")


@pytest.fixture
def harness(tmp_path, engine_path, monkeypatch):
    """Starts a run. The cache is empty at first."""
    monkeypatch.setenv("TFH_HOME", str(tmp_path / "home"))
    return functools.partial(Harness, engine=engine_path)


@pytest.mark.parametrize("pin", ["commit", "tag"])
def test_a_pinned_git_module_is_cloned_once_whoever_calls_it(harness, clones, tmp_path, pin):
    files = {"outer/main.tf": calling("../inner"), "inner/main.tf": saying("one")}
    source = release(tmp_path / "repository", "v1.0.0", files)
    source += f"//outer?ref={git(tmp_path / 'repository', 'rev-parse', 'HEAD') if pin == 'commit' else 'v1.0.0'}"
    with harness() as tf:
        first, second = (dict(applied(tf, calling(source)).outputs) for _ in range(2))
        assert first == second == {"said": "one", "place": ".terraform/modules/it/inner"}
    with harness() as tf:
        assert said(tf, calling("./local/"), files={"local/main.tf": calling(source, name="other")}) == "one"
        ws = applied(tf, calling(source), env={"TF_DATA_DIR": "data"})
        assert ws.outputs["place"] == "data/modules/it/inner"
    assert clones() == 1


def test_a_moved_tag_a_remade_repository_and_a_deleted_tag_are_seen(harness, tmp_path):
    folder = tmp_path / "repository"
    hcl = calling(release(folder, "v1.0.0", {"main.tf": saying("one")}) + "?ref=v1.0.0")
    with harness() as tf:
        assert said(tf, hcl) == "one"
        git(folder, "tag", "-d", "v1.0.0")
        release(folder, "v1.0.0", {"main.tf": saying("moved")})
        assert said(tf, hcl) == "moved"
        shutil.rmtree(folder)
        release(folder, "v1.0.0", {"main.tf": saying("remade")})
        assert said(tf, hcl) == "remade"
        git(folder, "tag", "-d", "v1.0.0")
        with pytest.raises(TerraformError, match="Failed to download module"):
            said(tf, hcl)


def test_a_branch_is_fetched_afresh_even_below_a_cached_module(harness, clones, tmp_path):
    inner = release(tmp_path / "inner", "first", {"main.tf": saying("one")})
    git(tmp_path / "inner", "checkout", "-b", "v2")
    hcl = calling(release(tmp_path / "outer", "v1.0.0", {"main.tf": calling(f"{inner}?ref=v2")}) + "?ref=v1.0.0")
    with harness() as tf:
        assert said(tf, hcl) == "one"
        release(tmp_path / "inner", "second", {"main.tf": saying("two")})
        assert said(tf, hcl) == "two"
    assert clones() == 3


def test_an_exact_version_is_downloaded_once_and_a_range_each_time(harness, registry):
    registry.versions.update({"1.0.0": saying("one"), "0.1.0": calling(REGISTRY, "1.0.0")})
    with harness() as tf:
        assert [said(tf, calling(REGISTRY, version)) for version in ("0.1.0", "0.1.0", "1.0.0")] == ["one"] * 3
        assert said(tf, calling(REGISTRY, ">= 1.0.0")) == "one"
        registry.versions["1.1.0"] = saying("two")
        assert said(tf, calling(REGISTRY, ">= 1.0.0")) == "two"
    assert registry.downloads == ["0.1.0", "1.0.0", "1.0.0", "1.1.0"]


def test_what_an_unpinned_module_pins_is_downloaded_once_until_it_is_pinned_no_more(harness, registry, tmp_path):
    registry.versions.update({"1.0.0": saying("one"), "1.1.0": saying("two")})
    files = {"main.tf": calling("./inner"), "inner/main.tf": calling(REGISTRY, "1.0.0")}
    hcl = calling(release(tmp_path / "repository", "first", files))
    with harness() as tf:
        assert [said(tf, hcl) for _ in range(2)] == ["one", "one"]
        release(tmp_path / "repository", "second", {"inner/main.tf": calling(REGISTRY, ">= 1.0.0")})
        assert said(tf, hcl) == "two"
    assert registry.downloads == ["1.0.0", "1.1.0"]


def test_a_range_is_looked_up_each_time_though_what_it_pins_is_not(harness, registry):
    registry.versions.update({"1.0.0": saying("one"), "2.0.0": calling(REGISTRY, "1.0.0")})
    with harness() as tf:
        assert [said(tf, calling(REGISTRY, "~> 2.0")) for _ in range(2)] == ["one", "one"]
        registry.versions["2.1.0"] = saying("new")
        assert said(tf, calling(REGISTRY, "~> 2.0")) == "new"
    assert registry.downloads == ["2.0.0", "1.0.0", "2.0.0", "2.1.0"]


def test_a_variable_in_a_source_gets_the_module_that_it_names(harness, clones, tmp_path, engine_path):
    for tag in ("v1", "v2"):
        source = release(tmp_path / "repository", tag, {"main.tf": saying(tag)})
    const = "" if engine_path.name == "tofu" else "  const = true\n"
    hcl = f'variable "ref" {{\n  type = string\n{const}}}\n' + calling(source + "?ref=${var.ref}")
    with harness() as tf:
        assert [said(tf, hcl, vars={"ref": tag}) for tag in ("v1", "v2", "v1", "v2")] == ["v1", "v2", "v1", "v2"]
    assert clones() == 2


def test_neither_a_workspaces_edits_nor_damage_to_the_cache_reach_the_next(harness, registry, tmp_path):
    registry.versions["1.0.0"] = saying("one")
    with harness() as tf:
        for _ in range(3):
            ws = applied(tf, calling(REGISTRY, "1.0.0"))
            assert ws.outputs["said"] == "one"
            (ws.path / ".terraform/modules/it/main.tf").write_text(saying("own"))
        [kept] = (tmp_path / "home/cache").rglob("main.tf")
        kept.unlink()
        assert [said(tf, calling(REGISTRY, "1.0.0")) for _ in range(2)] == ["one", "one"]
    assert len(registry.downloads) == 2


def test_cold_runs_at_the_same_time_download_once(harness, registry):
    registry.versions["1.0.0"] = saying("one")
    with harness() as one, harness() as other:
        workspaces = [tf.workspace(hcl=calling(REGISTRY, "1.0.0")) for tf in (one, one, other, other)]
        assert [outcome.error for outcome in one.race(*(ws.apply for ws in workspaces))] == [None] * 4
    assert registry.downloads == ["1.0.0"]


def test_a_wait_can_be_stopped_and_a_download_that_was_stopped_is_not_kept(harness, registry):
    registry.versions["1.0.0"] = saying("one")
    registry.open.clear()
    hcl = calling(REGISTRY, "1.0.0")
    with harness(grace=0.1) as first, harness() as second:
        downloading = threading.Thread(target=first.workspace(hcl=hcl).apply, kwargs={"check": False})
        downloading.start()
        assert registry.asked.wait(60)
        with pytest.raises(CommandTimeout):
            second.workspace(hcl=hcl).apply(timeout=0.5)
        assert len(registry.downloads) == 1
        first.close()
        downloading.join()
        registry.open.set()
        assert said(second, hcl) == "one"
    assert len(registry.downloads) == 2


def test_a_password_in_a_source_is_nowhere_in_the_cache(harness, clones, tmp_path):
    release(tmp_path / "repository", "v1.0.0", {"main.tf": saying("one")})
    git(tmp_path / "repository", "update-server-info")
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "repository")
    with serving(files) as address, harness() as tf:
        hcl = calling(f"git::http://me:planted-password@{address}/.git?ref=v1.0.0")
        assert [said(tf, hcl) for _ in range(2)] == ["one", "one"]
    assert clones() == 1
    for path in Path(tmp_path, "home/cache").rglob("*"):
        assert "planted" not in path.name
        assert path.is_dir() or b"planted" not in path.read_bytes()
