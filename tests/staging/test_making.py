import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_tfharness.config.overrides import set_backend
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging import carry_over, stage
from tests import tools
from tests.config.folders import ITEM, apply, call, contents, write


@pytest.fixture
def repo(tmp_path):
    return write(tmp_path / "my repo é", {".git/HEAD": ""})


@pytest.fixture
def tree(tmp_path):
    return tmp_path / "work/tree"


def output(name, value):
    return f'output "{name}" {{\n  value = {value}\n}}\n'


def many(folder, count):
    return {f"{folder}/{number}.txt": "" for number in range(count)}


def test_the_copy_gives_the_outputs_of_the_original(repo, tree, engine_path):
    main = (
        call("./linked")
        + call("../../alias/leaf", "n")
        + output("modules", "[module.m.where, module.n.where, local.shared]")
        + output("folder", "basename(path.cwd)")
        + output("rules", 'fileset(join("/", [path.module, "..", "..", "rules"]), "**")')
        + output("all", 'fileset(path.module, "**/*.dat")')
        + output("above", 'file("${path.module}/../../../above.txt")')
    )
    files = {
        "envs/dev/main.tf": main,
        "lib/wrapper/main.tf": call("../leaf") + output("where", "module.m.where"),
        "lib/leaf/main.tf": output("where", "path.module"),
        "shared/locals.tf": "locals { shared = 1 }",
        "rules/a/b.txt": "",
        "envs/dev/big/x.dat": "",
        "../above.txt": "above",
    }
    write(repo, files | many("envs/dev/big", 450))
    (repo / "alias").symlink_to("lib")
    (repo / "envs/dev/linked").symlink_to("../../lib/wrapper")
    (repo / "envs/dev/locals.tf").symlink_to("../../shared/locals.tf")
    before = contents(repo)
    staged = stage(repo / "envs/dev", tree, tofu=engine_path.name == "tofu")
    copied = apply(engine_path, staged.root)
    assert contents(repo) == before
    assert copied == apply(engine_path, repo / "envs/dev")
    assert not (staged.root / "locals.tf").is_symlink()
    assert staged.origin(staged.root / "../../lib/leaf/main.tf") == repo / "lib/leaf/main.tf"


def test_writes_in_the_stack_and_its_modules_stay_in_the_copy(repo, tree, tmp_path):
    names = [
        "s/a.txt",
        "s/sub/deep/a.txt",
        "mods/m/out/a.txt",
        "mods/a.txt",
        "data/a.txt",
        "b.txt",
        "../far/a",
    ]
    write(repo, {"s/main.tf": call("./mods/m"), "mods/m/main.tf": ITEM} | dict.fromkeys(names, "original"))
    links = {
        "mods": "../mods",
        "data": "../data",
        "b": repo / "b.txt",
        "far": tmp_path / "far",
        "dangling": "../other/new.txt",
        "up": "..",
        "loop": "loop",
    }
    (repo / "other").mkdir()
    for name, target in links.items():
        (repo / "s" / name).symlink_to(target)
    before = contents(repo), contents(tmp_path / "far")
    root = stage(repo / "s", tree, tofu=False).root
    for name in ["a.txt", "sub/deep/a.txt", "mods/m/out/a.txt", "mods/a.txt", "data/a.txt", "b", "far/a"]:
        assert (root / name).read_text() == "original"
        (root / name).write_text("changed")
    for name in ["new", "sub/new", "data/new", "far/new", "dangling", "up/new", "up/b.txt"]:
        (root / name).write_text("new")
    assert (contents(repo), contents(tmp_path / "far")) == before


def test_modes_are_kept_and_made_writable(repo, tree):
    write(repo, {"main.tf": ITEM, "bin/run": "", ".env": ""})
    for name, mode in {"bin/run": 0o555, ".env": 0o400, "bin": 0o550}.items():
        (repo / name).chmod(mode)
    root = stage(repo, tree, tofu=False).root
    assert [(root / name).stat().st_mode & 0o777 for name in ("bin/run", ".env", "bin")] == [
        0o755,
        0o600,
        0o750,
    ]


def test_state_is_left_out_but_fixtures_are_not(repo, tree):
    main = 'terraform {\n  backend "local" { path = "state/own" }\n}\n' + output("o", 'file("net.tfstate")')
    kept = ["net.tfstate", "fixtures/terraform.tfstate", ".terraform.lock.hcl", "terraform.tfvars"]
    gone = [
        *("terraform.tfstate", "terraform.tfstate.backup", "terraform.tfstate.17.backup", "errored.tfstate"),
        *(
            ".terraform.tfstate.lock.info",
            "terraform.tfstate.d/a/terraform.tfstate",
            ".terraform/environment",
        ),
        *("prod.tfstate", "state/own"),
    ]
    write(repo, {"main.tf": main} | dict.fromkeys(kept + gone, ""))
    root = stage(repo, tree, tofu=False, files={".terraform/note": ""}).root
    assert [name for name in kept + gone if (root / name).exists()] == kept


def test_a_module_at_the_repository_root_links_what_is_large_and_unmentioned(repo, tree):
    files = {"main.tf": output("o", '"${path.module}/used/1.txt"'), "examples/a/main.tf": call("../..")}
    small = dict.fromkeys(["node_modules/a", "env/pyvenv.cfg", "small/a"], "")
    write(repo, files | small | many("used", 450) | many("unused", 450))
    os.mkfifo(repo / "pipe.tf")
    staged = stage(repo / "examples/a", tree, tofu=False)
    assert staged.top == repo
    linked = {path.name for path in tree.iterdir() if path.is_symlink()}
    assert linked == {".git", "node_modules", "env", "unused", "pipe.tf"}


@pytest.mark.parametrize(
    ("value", "complete"),
    [
        ('file("${path.module}/../7.txt")', False),
        ('file("${path.module}/../${var.n}.txt")', True),
        ('fileset("..", "*")', True),
        ('"${path.module}/../*.txt"', True),
        ("file(var.path)", True),
    ],
)
def test_a_crowded_ancestor_is_linked_in_full_only_for_computed_paths(repo, tree, value, complete):
    write(repo, {"s/main.tf": output("o", value), "sibling/a": ""} | many(".", 1001))
    root = stage(repo / "s", tree, tofu=False).root
    assert [(root / ".." / name).exists() for name in ("7.txt", "sibling/a", "8.txt")] == [
        True,
        True,
        complete,
    ]


def test_the_entries_of_the_file_systems_root_are_never_linked(repo, tree):
    write(repo, {"main.tf": output("o", f'"{"../" * 40}x"')})
    assert stage(repo, tree, tofu=False).top == Path("/")
    assert os.listdir(tree) == [repo.parts[1]]


def test_without_a_repository_a_few_levels_are_mirrored(tmp_path, tree):
    write(tmp_path, {"a/b/c/main.tf": ITEM, "x.txt": "x"})
    assert (stage(tmp_path / "a/b/c", tree, tofu=False).root / "../../../x.txt").read_text() == "x"


def test_trees_inside_the_source_are_not_staged(repo):
    write(repo, {"main.tf": ITEM})
    for name in ("one", "two"):
        root = stage(repo, repo / ".home/work" / name / "tree", tofu=False).root
        assert sorted(os.listdir(root)) == [".git", "main.tf"]


def test_files_replace_add_and_lead_to_modules_without_touching_the_source(repo, tree, tmp_path):
    write(repo, {"s/main.tf": "{{{", "m/main.tf": ITEM, "data/a": "old", "data/b": "b"})
    script = write(tmp_path, {"run": "x"}) / "run"
    script.chmod(0o750)
    before = contents(repo)
    files = {"main.tf": call("../n"), "../n/main.tf": call("../m"), "../data/a": b"\xff", "bin/run": script}
    root = stage(repo / "s", tree, tofu=False, files=files | {"../../beyond": "x"}).root
    assert not (root.parent / "m").is_symlink()
    assert [(root / "../data" / name).read_bytes() for name in "ab"] == [b"\xff", b"b"]
    assert (root / "bin/run").stat().st_mode & 0o777 == 0o750
    assert (root / "../../beyond").resolve().is_relative_to(tree)
    assert contents(repo) == before


@pytest.mark.parametrize(
    "files",
    [
        {"/a": ""},
        {"..": ""},
        {"../" * 50 + "a": ""},
        {"a": 1},
        {"sub": ""},
        {"main.tf/a": ""},
        {"main.tf/a/b": ""},
    ],
)
def test_bad_files_are_refused_and_leave_no_tree(repo, tree, files):
    with pytest.raises(UsageError, match=r"^files: "):
        stage(write(repo, {"main.tf": ITEM, "sub/a": ""}), tree, tofu=False, files=files)
    assert not tree.exists()


def test_an_inline_stack_has_room_for_its_siblings(tree):
    staged = stage(None, tree, tofu=False, name="net", files={"main.tf": ITEM, "../../m/main.tf": ITEM})
    assert (staged.root.name, staged.top) == ("net", None)
    assert (staged.root / "../../m/main.tf").resolve() == tree / "m/main.tf"


def test_a_megabyte_of_inline_data_is_staged(repo, tree):
    main = output("o", f'"{"A" * 1_000_000}"')
    assert (stage(write(repo, {"main.tf": main}), tree, tofu=False).root / "main.tf").read_text() == main


def test_a_computed_source_is_copied_too(repo, tree):
    main = 'variable "kind" { default = "a" }\n' + call("../mods/${var.kind}") + output("o", "module.m.where")
    write(repo, {"s/main.tf": main, "mods/a/main.tf": output("where", "abspath(path.module)")})
    root = stage(repo / "s", tree, tofu=True).root
    assert Path(apply(tools.TOFU, root)["o"]).resolve().is_relative_to(tree)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"main.tofu": ITEM}, "only OpenTofu reads"),
        ({"envs/dev/main.tf": ITEM}, "subfolders hold one: envs/dev"),
        ({"main.tf": call("./m"), "m/x.tf": "\n}"}, "my repo é/m/x.tf:2: invalid HCL"),
    ],
)
def test_a_folder_that_cannot_be_run_is_explained(repo, tree, files, message):
    with pytest.raises(UsageError, match=message):
        stage(write(repo, files), tree, tofu=False)


def test_accents_work_under_an_ascii_locale(repo, tree):
    write(repo, {"s/main.tf": call("../modulé"), "modulé/main.tf": 'variable "é" {}'})
    script = (
        "import sys, pathlib\n"
        "from pytest_tfharness.config import configuration, overrides, staging\n"
        "s = staging.stage(*map(pathlib.Path, sys.argv[1:]), tofu=False, files={'\\xe9.txt': '\\xe9'})\n"
        "overrides.set_backend(s.root, 'local', {'path': pathlib.Path(sys.argv[1], 'state')})\n"
        "assert '\\xe9' in configuration.read_configuration(s.root, tofu=False).words\n"
    )
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", script, repo / "s", tree], env=env, check=True)
    assert (tree / "s/é.txt").read_text() == "é"
    assert not (tree / "modulé").is_symlink()


def test_only_what_the_stack_wrote_is_carried_over(repo, tree):
    write(repo, {"v1/main.tf": call("../m"), "v1/old.tf": "", "v2/main.tf": ITEM, "m/main.tf": ITEM})
    old = stage(repo / "v1", tree, tofu=False, files={"extra.tf": ""})
    set_backend(old.root, "local", {})
    engines = dict.fromkeys([".terraform/a", "terraform.tfstate", ".terraform.lock.hcl"], "")
    write(old.root, engines | {"out/a.txt": "a", "../m/b.txt": "b"})
    moved = tree.rename(tree.with_name("old"))
    before = contents(repo)
    new = stage(repo / "v2", tree, tofu=False)
    carry_over(dataclasses.replace(old, tree=moved, root=moved / "v1"), new)
    assert sorted(os.listdir(new.root)) == ["main.tf", "out"]
    assert [(new.root / name).read_text() for name in ("out/a.txt", "../m/b.txt")] == ["a", "b"]
    assert contents(repo) == before
