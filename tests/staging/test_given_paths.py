"""A `Path` that a test gives leads into the copy if it points into the project."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_tfharness.journal.path_record import as_commands_had_it
from pytest_tfharness.staging.checkout import check_out
from pytest_tfharness.staging.making import stage
from pytest_tfharness.staging.staged import Staged
from pytest_tfharness.staging.transfer import duplicate
from pytest_tfharness.workspace.working_copy import WorkingCopy
from tests.config.folders import ITEM, write
from tests.staging.projects import commit


@pytest.fixture
def repo(repo):
    write(repo.parent, {"outside/a": "outside"})
    (repo / "link").symlink_to(repo.parent / "outside")
    (repo.parent / "back").symlink_to(repo / "data/a")
    return write(repo, {"s/main.tf": ITEM, "data/a": "mine", ".venv/pyvenv.cfg": ""})


def working(staged, env=None, folders=()):
    return WorkingCopy(staged, None, env or {}, {}, folders)


@pytest.mark.parametrize(
    ("name", "content"), [("data/a", "mine"), ("s/../data/a", "mine"), ("../back", "mine"), ("link/a", "outside")]
)
@pytest.mark.parametrize("inline", [False, True])
def test_the_file_is_staged(repo, tree, name, content, inline):
    staged = stage(None if inline else repo / "s", tree, tofu=False, files={"main.tf": ITEM})
    led = working(staged, folders=[repo / "s"] * inline).led_in(repo / name)
    assert (led, led.read_text()) == (staged.copy_of(repo / name), content)


def test_a_folder_is_staged_whole_and_the_tests_changes_stay(repo, tree):
    copy = working(stage(repo / "s", tree, tofu=False, folder="prod"))
    copy.led_in(repo / "data/a").write_text("changed")
    assert copy.led_in(repo / "s/new") == copy.root / "new"
    assert [(copy.led_in(repo) / name).read_text() for name in ("data/a", "link/a")] == ["changed", "outside"]
    assert (repo / "data/a").read_text() == "mine"


def test_a_file_that_does_not_exist_yet_has_its_folder_and_is_staged_once_it_does(repo, tree):
    copy = working(stage(repo / "s", tree, tofu=False))
    assert os.listdir(copy.led_in(repo / "data/new").parent) == []
    write(repo, {"data/new": "late"})
    assert copy.led_in(repo / "data/new").read_text() == "late"


def test_any_other_value_stays(repo, home, monkeypatch):
    home = replace(home, runs=repo / "runs")
    monkeypatch.setattr(tempfile, "tempdir", str(repo / "tmp"))
    copy = working(stage(repo / "s", home.runs / "w/tree", tofu=False, home=home), folders=[Path("/")])
    paths = [repo / name for name in ("../outside/a", ".venv/bin/python", "tmp/a", "runs/other/tree")]
    values = [*paths, copy.root, Path("../data/a"), Path(os.devnull), str(repo / "data/a"), None]
    assert list(map(copy.led_in, values)) == values


def test_at_a_ref_a_file_is_as_it_was_then_unless_it_is_newer(tmp_path, tree):
    repo = commit(write(tmp_path / "repo", {"s/main.tf": ITEM, "data/old": "then"}))
    write(repo, {"data/old": "now", "data/new": "new"})
    copy = working(stage(check_out([repo / "s"], "v1", tree.with_name("git")), tree, tofu=False))
    led = [copy.led_in(repo / "data" / name) for name in ("old", "new")]
    assert {path: path.read_text() for path in led} == {
        copy.staged.copy_of(repo / "data/old"): "then",
        copy.staged.copy_of(repo / "data/new"): "new",
    }


def test_a_twin_a_borrower_and_a_sweep_get_the_same_path(repo, tree):
    env = {"AS_PATH": repo / "data/a", "AS_TEXT": str(repo / "data/a")}
    copy = working(stage(repo / "s", tree, tofu=False), env)
    twin = replace(copy, staged=duplicate(copy.staged, tree.with_name("twin")))
    borrower = working(Staged(tree, copy.root, repo), env)
    expected = {"AS_PATH": str(copy.staged.copy_of(repo / "data/a")), "AS_TEXT": env["AS_TEXT"]}
    for each in (twin, copy, borrower):
        assert {name: each.environment()[name] for name in env} == expected
    assert as_commands_had_it(tree.parent, dict.fromkeys(env, env["AS_TEXT"])) == expected
