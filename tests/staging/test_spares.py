import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_tfharness.staging import spares
from pytest_tfharness.staging.making import stage
from pytest_tfharness.staging.spares import prune, recycle
from pytest_tfharness.staging.widening import widen
from tests.config.folders import ITEM, write
from tests.staging.projects import RUNS, let_settle, many, shell, survey

CHANGES = """
echo secret > a/0.txt; echo secret > new; mkdir -p made/deep; echo secret > made/deep/x; chmod 500 made/deep
cp -p a/1.txt ../was; echo secret | dd of=same conv=notrunc 2>/dev/null; touch -r ../was same
rm a/2.txt; chmod 700 a/3.txt b; mv c d; ln -s d c; rm link; ln -s a link; rm a/4.txt; mkdir a/4.txt
"""


@pytest.fixture
def large(repo):
    files = {"s/main.tf": RUNS, "same": "public\n", "b/x": "", "c/y": "", "other/terraform.tfstate": "secret"}
    write(repo, files | many("a", 1000))
    (repo / "link").symlink_to("b")
    shell(repo, "touch -r a/1.txt same")
    let_settle()
    return repo


@pytest.fixture
def copy(large, home):
    def make(name, **options):
        return stage(large / "s", home.runs / name / "tree", tofu=False, home=home, **options)

    return make


def identity(staged):
    status = (staged.root / "../a/999.txt").stat()
    return status.st_ino, status.st_ctime_ns


def shelved(home):
    return list(home.cache.glob("copies/*"))


def test_a_reused_copy_carries_nothing_that_a_test_wrote(large, home, copy):
    first = copy("one", files={"given.tfvars": "secret"})
    kept = identity(first)
    shell(first.root.parent, CHANGES + "echo secret > s/terraform.tfstate")
    recycle(first.tree.rename(first.tree.with_name("tree-0")), home)
    assert not [name for name, (*_, content) in survey(home.cache).items() if "secret" in repr(content)]
    second = copy("two")
    assert identity(second) == kept
    assert survey(second.root.parent) == survey(large)


def test_a_reused_copy_follows_the_source(large, home, copy):
    first = copy("one")
    kept = identity(first)
    recycle(first.tree, home)
    shell(large, CHANGES + "rm -r other")
    second = copy("two", exclude=["../b"])
    assert identity(second) == kept
    assert survey(second.root.parent) == {name: seen for name, seen in survey(large).items() if name[0] != "b"}


def test_widening_starts_from_a_spare_and_leaves_one(large, home, copy):
    kept = identity(first := copy("one"))
    recycle(first.tree, home)
    for name in ("two", "three"):
        staged = widen(copy(name, files={"main.tf": ITEM}), [".."])
        assert identity(staged) == kept
        recycle(staged.tree, home)


@pytest.mark.parametrize(
    "damage", [f"echo x > {spares.RECORDS_FILE}", f"rm {spares.RECORDS_FILE}", "find . -name 7.txt -delete"]
)
def test_a_damaged_spare_still_gives_a_true_copy(large, home, copy, damage):
    recycle(copy("one").tree, home)
    shell(*shelved(home), damage)
    assert survey(copy("two").root.parent) == survey(large)


def test_a_spare_goes_to_one_taker(large, home, copy):
    kept = identity(first := copy("first"))
    recycle(first.tree, home)
    with ThreadPoolExecutor() as pool:
        copies = list(pool.map(copy, "abc"))
    assert [identity(staged) for staged in copies].count(kept) == 1
    assert all(survey(staged.root.parent) == survey(large) for staged in copies)


def test_a_copy_in_which_a_program_still_runs_is_not_kept(home, copy):
    staged = copy("one")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=staged.root):
        recycle(staged.tree, home)
    assert (staged.tree.exists(), shelved(home)) == (False, [])


def test_spares_are_few_and_expire(home, copy, monkeypatch):
    monkeypatch.setattr(spares, "_MOST_SPARES", 2)
    write(home.cache, {"copies/left-by-a-kill.deleted/a": ""})
    for staged in [copy(name) for name in "abc"]:
        recycle(staged.tree, home)
    assert len(shelved(home)) == 2
    later = time.time() + 2 * 24 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    prune(home)
    assert shelved(home) == []


def test_a_small_copy_is_deleted(repo, tree, home):
    recycle(stage(write(repo, {"main.tf": RUNS}), tree, tofu=False, home=home).tree, home)
    assert (tree.exists(), shelved(home)) == (False, [])
