"""A module that is called by an absolute path is a local module."""

import json
import shutil

import pytest

from pytest_tfharness.config.configuration import read_configuration
from pytest_tfharness.staging.checkout import check_out
from pytest_tfharness.staging.linked_modules import copy_linked_modules
from pytest_tfharness.staging.making import stage
from pytest_tfharness.staging.transfer import duplicate
from tests.config.folders import ITEM, call, run, write
from tests.staging.projects import commit, survey


def modules_of(staged):
    configuration = read_configuration(staged.root, tofu=False)
    assert not configuration.has_remote_modules
    return [folder.resolve() for folder in configuration.folders[1:]]


@pytest.mark.parametrize("source", ["%s/m", "%s//m", "%s/m/?ref=v1", "file://%s//m", "file::%s/m", "%s/link"])
@pytest.mark.parametrize("name", ["main.tf", "main.tf.json", "tests/a.tftest.hcl"])
def test_it_is_copied_with_all_that_it_calls(tmp_path, tree, source, name):
    lib = write(tmp_path / "lib", {"m/main.tf": call("../near") + call(tmp_path / "far", "n"), "near/main.tf": ITEM})
    write(tmp_path, {"far/main.tf": ITEM})
    (lib / "link").symlink_to("m")
    texts = {
        "main.tf": call(source % lib),
        "main.tf.json": json.dumps({"module": {"m": {"source": source % lib}}}),
        "tests/a.tftest.hcl": f'run "a" {{\n  module {{ source = "{source % lib}" }}\n}}',
    }
    staged = stage(None, tree, tofu=False, files={"other.tf": ITEM, name: texts[name]})
    for copy in (staged, duplicate(staged, tree.with_name("twin"))):
        assert modules_of(copy) == [copy.copy_of(path) for path in (lib / "m", lib / "near", tmp_path / "far")]
    assert not staged.plan.reach.reason


def test_at_a_ref_it_is_as_it_was_then_unless_it_is_newer(tmp_path, tree):
    repo = tmp_path / "repo"
    commit(write(repo, {"s/main.tf": call(repo / "old") + call(repo / "new", "n"), "old/main.tf": "# then"}))
    write(repo, {"old/main.tf": "# now", "new/main.tf": "# new"})
    staged = stage(check_out([repo / "s"], "v1", tree.with_name("git")), tree, tofu=False)
    assert [(folder / "main.tf").read_text() for folder in modules_of(staged)] == ["# then", "# new"]


@pytest.mark.parametrize("source", ["%s/missing", "%s/m.zip", "git::%s/m", "%s/.terraform/m"])
def test_a_source_that_is_no_local_folder_is_left_to_the_engine(tmp_path, tree, source):
    lib = write(tmp_path / "lib", {"m/main.tf": ITEM, "m.zip": "", ".terraform/m/main.tf": ITEM})
    root = stage(None, tree, tofu=False, files={"main.tf": call(source % lib)}).root
    assert (root / "main.tf").read_text() == call(source % lib)


@pytest.mark.alternate
def test_a_link_that_the_engine_has_made_comes_to_lead_to_a_copy(tmp_path, home, engine_path):
    lib = write(tmp_path / "lib", {"m/main.tf": call("../near"), "near/main.tf": ITEM, "data": "mine"})
    root, before = write(tmp_path / "s", {"main.tf": call(f"{lib}//m")}), survey(lib)
    run(engine_path, root, "get")
    for _ in range(2):
        copy_linked_modules(root, root / ".terraform", home)
        with (root / ".terraform/modules/m/data").open("a") as file:
            file.write("!")
    assert (root / ".terraform/modules/m/data").read_text() == "mine!!"
    assert survey(lib) == before
    shutil.rmtree(lib)
    run(engine_path, root, "get")
    assert "1 to add" in run(engine_path, root, "plan").stdout
