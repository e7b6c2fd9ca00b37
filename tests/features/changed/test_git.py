import os

import pytest

from pytest_tfharness import UsageError
from pytest_tfharness.features.changed.git_changes import changes_since
from pytest_tfharness.features.changed.inputs import Inputs
from tests.config.folders import write
from tests.features.changed.random_edits import git
from tests.repositories import commit


@pytest.fixture
def top(tmp_path):
    names = ("committed", "staged", "unstaged", "deleted", "renamed", "theirs", "same")
    return commit(write(tmp_path / "top", {**{name: name for name in names}, ".gitignore": "ignored"}), "v1")


def changed(ref, top, outputs=()):
    return {os.path.relpath(path, top): flag for path, flag in changes_since(ref, top, outputs).paths.items()}


def test_every_kind_of_change_since_the_merge_base_counts(top):
    git(top, "checkout", "-qb", "other")
    commit(write(top, {"theirs": "new"}), "v2")
    git(top, "checkout", "-q", "v1")
    commit(write(top, {"committed": "new"}), "v3")
    git(write(top, {"staged": "new"}), "add", "staged")
    git(top, "mv", "renamed", "new name é")
    (top / "deleted").unlink()
    write(top, {"unstaged": "new", "same": "same", "deep/untracked": "", "ignored": ""})
    write(top, {"deep/__pycache__/x.pyc": "", "out/report.html": ""})
    assert changed("other", top, [str(top / "out")]) == {
        **dict.fromkeys(("committed", "staged", "unstaged"), False),
        **dict.fromkeys(("deleted", "renamed", "new name é", "deep/untracked"), True),
    }


def test_an_edit_inside_a_submodule_changes_all_that_is_in_it(top):
    inner = commit(write(top / "vendor", {"module/main.tf": ""}), "v1")
    commit(write(top, {".gitmodules": '[submodule "v"]\npath = vendor\nurl = ./v\nignore = all\n'}), "v2")
    assert changed("v2", top) == {}
    write(inner, {"module/new.tf": ""})
    assert changed("v2", top) == {"vendor": True}
    (inputs := Inputs()).add_module(str(inner / "module"))
    assert inputs.include(str(inner), came_or_went=True)


def test_each_link_on_the_way_to_a_file_is_an_input(top):
    write(top, {"real/data": ""})
    (top / "second").symlink_to("real")
    (top / "first").symlink_to(top / "second")
    (inputs := Inputs()).add_file(str(top / "first/data"))
    assert inputs.files == {str(top / name) for name in ("first", "second", "real/data")}


def test_what_stops_the_comparison_comes_with_its_cure(top, tmp_path, monkeypatch):
    git(top, "branch", "trunk")
    git(top, "checkout", "-qb", "work")
    commit(write(top, {"committed": "new"}), "v2")
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", top.as_uri(), "shallow")
    git(top, "checkout", "-q", "--orphan", "apart")
    commit(top, "v3")
    for ref, folder, cure in [
        ("nope", top, "git fetch origin nope:refs/remotes/origin/nope"),
        ("--all", top, 'no branch, tag or commit "--all"'),
        ("trunk", top, "no commit in common"),
        ("trunk", tmp_path / "shallow", 'Did you mean "origin/trunk"'),
        ("origin/trunk", tmp_path / "shallow", "too shallow .*\n.*git fetch --unshallow"),
        ("trunk", tmp_path, "not in a git repository"),
    ]:
        with pytest.raises(UsageError, match=cure):
            changes_since(ref, folder)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match="Install git"):
        changes_since("trunk", top)
