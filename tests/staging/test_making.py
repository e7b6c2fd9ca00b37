import dataclasses
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_tfharness.config.overrides import set_backend
from pytest_tfharness.engine.home import Home
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging.making import stage
from pytest_tfharness.staging.transfer import carry_over, duplicate
from tests import tools
from tests.config.folders import ITEM, apply, call, contents, write
from tests.staging.projects import RUNS, many, output, shell, survey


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
    write(repo, {"s/main.tf": call("./mods/m") + RUNS, "mods/m/main.tf": ITEM} | dict.fromkeys(names, "original"))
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


def test_a_copy_has_the_modes_times_links_and_pipes_of_the_original(repo, tree):
    write(repo, {"s/main.tf": RUNS, "bin/run": "x", ".env": "", "a/b/c": "c", "node_modules/m/a.js": ""})
    shell(repo, "mkdir empty; mkfifo a/pipe; ln -s b/c a/link; ln a/b/c a/same; touch -hd 2001-01-01 a a/* empty")
    for name, mode in {"bin/run": 0o555, ".env": 0o400, "a/b/c": 0o666, "bin": 0o550}.items():
        (repo / name).chmod(mode)
    copy = stage(repo / "s", tree, tofu=False).root.parent
    assert survey(copy) == survey(repo)
    pack = "tar --sort=name -cf - . | cksum"
    assert shell(copy, pack) == shell(repo, pack)


def test_the_root_of_a_read_only_stack_is_writable(repo, tree):
    write(repo, {"main.tf": ITEM}).chmod(0o555)
    assert stage(repo, tree, tofu=False).root.stat().st_mode & 0o777 == 0o755


def test_what_cannot_be_read_stays_so_and_is_no_link(repo, tree, monkeypatch):
    write(repo, {"main.tf": RUNS, "secret": "12345", "vault/key": ""})

    def refusing(function):
        # The superuser can read anything.
        def call(path, *args, **keywords):
            if path in (str(repo / "secret"), str(repo / "vault")):
                raise PermissionError(path)
            return function(path, *args, **keywords)

        return call

    monkeypatch.setattr(os, "open", refusing(os.open))
    monkeypatch.setattr(os, "listdir", refusing(os.listdir))
    root = stage(repo, tree, tofu=False).root
    assert [stat.filemode((root / name).lstat().st_mode) for name in ("secret", "vault")] == ["-" * 10, "d" + "-" * 9]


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
        "state/own",
    ]
    write(repo, {"main.tf": main} | dict.fromkeys(kept + gone, ""))
    root = stage(repo, tree, tofu=False, files={".terraform/note": ""}).root
    assert [name for name in kept + gone if (root / name).exists()] == kept


def test_the_harness_home_is_not_staged(repo):
    write(repo, {"main.tf": RUNS, ".home/cache/provider": ""})
    home = Home(repo / ".home/runs", repo / ".home/cache")
    for name in ("one", "two"):
        root = stage(repo, home.runs / name / "tree", tofu=False, home=home).root
        assert sorted(survey(root)) == [".git", ".git/HEAD", ".home", "main.tf"]


def test_the_files_that_were_replaced_are_named(repo, tree):
    write(repo, {"main.tf": ITEM, "terraform.tfstate": "", "a.tfvars": ""})
    files = dict.fromkeys(["new.tf", "terraform.tfstate", "a.tfvars"], "") | {"main.tf": ITEM}
    assert stage(repo, tree, tofu=False, files=files, exclude=["a.tfvars"]).replaced == (repo / "main.tf",)


def test_a_duplicate_has_everything_but_the_state(repo, tree):
    write(repo, {"s/main.tf": RUNS, "a/b": "b"})
    shell(repo, "mkfifo a/pipe; ln -s b a/link; chmod 555 a")
    staged = stage(repo / "s", tree, tofu=False)
    set_backend(staged.root, "local", {})
    write(staged.root, dict.fromkeys(["terraform.tfstate", ".terraform/terraform.tfstate", ".terraform/p", "out"], ""))
    twin = duplicate(staged, tree.with_name("twin"))
    assert sorted(survey(twin.root)) == [".terraform", ".terraform/p", "main.tf", "out"]
    assert survey(twin.root / "../a") == survey(repo / "a")
    assert twin.origin(twin.root) == repo / "s"


def test_files_replace_add_and_lead_to_modules_without_touching_the_source(repo, tree, tmp_path):
    write(repo, {"s/main.tf": "{{{", "m/main.tf": ITEM, "data/a": "old"})
    script = write(tmp_path, {"run": "x"}) / "run"
    script.chmod(0o750)
    before = contents(repo)
    files = {"main.tf": call("../n"), "../n/main.tf": call("../m"), "../data/a": b"\xff", "bin/run": script}
    root = stage(repo / "s", tree, tofu=False, files=files | {"../../beyond": "x"}).root
    assert (root.parent / "m/main.tf").read_text() == ITEM
    assert (root / "../data/a").read_bytes() == b"\xff"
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
    staged = stage(None, tree, tofu=False, folder="net", files={"main.tf": ITEM, "../../m/main.tf": ITEM})
    assert (staged.root.name, staged.top) == ("net", None)
    assert (staged.root / "../../m/main.tf").resolve(strict=True).is_relative_to(tree)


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
        "from pytest_tfharness.staging.making import stage\n"
        "from pytest_tfharness.config import configuration, overrides\n"
        "s = stage(*map(pathlib.Path, sys.argv[1:]), tofu=False, files={'\\xe9.txt': '\\xe9'})\n"
        "overrides.set_backend(s.root, 'local', {'path': pathlib.Path(sys.argv[1], 'state')})\n"
        "assert '\\xe9' in configuration.read_configuration(s.root, tofu=False).words\n"
    )
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", script, repo / "s", tree], env=env, check=True)
    copy = tree / repo.relative_to("/")
    assert (copy / "s/é.txt").read_text() == "é"
    assert (copy / "modulé/main.tf").exists()


def test_only_what_the_stack_wrote_is_carried_over(repo, tree):
    write(repo, {"v1/main.tf": call("../m"), "v1/old.tf": "", "v2/main.tf": ITEM, "m/main.tf": ITEM})
    old = stage(repo / "v1", tree, tofu=False, files={"extra.tf": ""})
    set_backend(old.root, "local", {})
    engines = dict.fromkeys([".terraform/a", "terraform.tfstate", ".terraform.lock.hcl"], "")
    write(old.root, engines | {"out/a.txt": "a", "../m/b.txt": "b"})
    moved = tree.rename(tree.with_name("old"))
    before = contents(repo)
    new = stage(repo / "v2", tree, tofu=False)
    carry_over(dataclasses.replace(old, tree=moved, root=moved / old.root.relative_to(tree)), new)
    assert sorted(os.listdir(new.root)) == ["main.tf", "out"]
    assert [(new.root / name).read_text() for name in ("out/a.txt", "../m/b.txt")] == ["a", "b"]
    assert contents(repo) == before
