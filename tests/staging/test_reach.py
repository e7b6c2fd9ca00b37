import json
import os
import shutil
import socket
import sys
import tempfile

import pytest

from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.staging import copy_plan
from pytest_tfharness.staging.listing import Size
from pytest_tfharness.staging.making import stage
from pytest_tfharness.staging.reach import given_texts
from pytest_tfharness.staging.widening import widen
from tests.config.folders import ITEM, call, write
from tests.engine_turns import on_one_engine
from tests.staging.projects import RUNS, many, output, provisioner, shell, survey

FILE = 'resource "local_file" "it" {\n content = "test"\n filename = %s\n}\n'
ZIP = 'data "archive_file" "it" {\n type = "zip"\n source_dir = "${path.module}/../src"\n output_path = "%s"\n}\n'
TOP = 'locals { top = "${path.module}/.." }\n'
NAME = 'variable "name" { default = "api" }\n'

WRITERS = {
    "top in a local": TOP + FILE % '"${local.top}/build/api.zip"',
    "archive through a local": TOP + ZIP % "${local.top}/build/api.zip",
    "dirname": FILE % '"${dirname(abspath(path.root))}/build/api.zip"',
    "computed name": NAME + ZIP % "${path.module}/../${var.name}.zip",
    "computed suffix": NAME + FILE % '"../kubeconfig_${var.name}"',
    "space in a literal": FILE % '"../My Docs/out.txt"',
    "working_dir": provisioner("rm build/*.zip", 'working_dir = "${path.module}/.."'),
    "cd": provisioner("cd .. && echo new > build/api.zip"),
    "literal in a large folder": ZIP % "../build/api.zip",
}
TARGETS = {"computed name": "api.zip", "computed suffix": "kubeconfig_api", "space in a literal": "My Docs/out.txt"}


@pytest.mark.parametrize("case", WRITERS)
@on_one_engine
def test_a_stack_that_writes_beside_itself_changes_only_the_copy(tf, repo, case):
    names = ["src/app.py", "build/api.zip", "api.zip", "kubeconfig_api", "My Docs/out.txt"]
    write(repo, dict.fromkeys(names, "theirs") | many("build/deps", 600) | {"infra/main.tf": WRITERS[case]})
    before, target = survey(repo), TARGETS.get(case, "build/api.zip")
    with tf.workspace(repo / "infra") as ws:
        ws.apply()
        copied = survey(ws.path.parent)
        assert copied.get(target) != before[target]
        assert os.path.dirname(target) in ("", *copied)
    assert survey(repo) == before


def test_a_large_sibling_can_be_listed_copied_and_packed(tf, repo):
    command = "find ../src -type f | wc -l > count; cp -r ../src package; touch package/stamp"
    command += "; tar --sort=name -cf - -C .. src | cksum > sum"
    write(repo, many("src/lib", 600) | {"infra/main.tf": provisioner(command)})
    ws = tf.workspace(repo / "infra")
    ws.apply()
    assert int((ws.path / "count").read_text()) == 600
    assert (ws.path / "sum").read_text().strip() == shell(repo, "tar --sort=name -cf - src | cksum")
    assert not (repo / "src/stamp").exists()


def test_a_variable_given_later_reaches_a_copy(tf, repo):
    write(repo, {"s/main.tf": ITEM, "data/a": "theirs"})
    ws = tf.workspace(repo / "s")
    write(ws.path, {"more.tf": NAME + output("o", "file(var.name)")})
    ws.apply(vars={"name": "../data/a"})
    assert ws.outputs["o"] == "theirs"


@pytest.mark.parametrize(
    "files",
    [
        {"main.tf": RUNS},
        {"main.tf": call("../m"), "../m/main.tf": RUNS},
        {"main.tf": call("example/net/aws")},
        {"main.tf": 'data "external" "e" { program = ["make"] }'},
        {"main.tf": 'resource "shell_script" "s" {}'},
        {"main.tf": 'terraform {\n required_providers { aws = { source = "someone/aws" } }\n}'},
        {"main.tf": 'provider "kubernetes" {\n exec { api_version = "v1" }\n}'},
        {"main.tf": FILE % "var.name"},
        {"main.tf": FILE % 'format("%s%s/x", ".", ".")'},
        {"main.tf": 'resource "aws_x" "x" { key = replace(path.cwd, "a", "b") }'},
        {"main.tf": output("o", "file(local.name)")},
        {"main.tf": output("o", 'file("${path.module}/${var.name}")')},
        {"main.tf": output("o", 'file("${path.module}x")')},
        {"main.tf": output("o", 'fileset(path.module, "../*")')},
        {"main.tf": output("o", "fileset(path.module, var.pattern)")},
        {"main.tf": output("o", 'templatefile("t", {})'), "t": '${file("x")}'},
        {"main.tf": ITEM, "a.auto.tfvars": 'x = "../x"'},
        {"main.tf": ITEM, "tests/a.tftest.hcl": 'run "a" {\n module { source = "./m" }\n}', "m/main.tf": RUNS},
        {"main.tf.json": json.dumps({"resource": {"terraform_data": {"a": {"provisioner": {"local-exec": {}}}}}})},
        {"main.tf.json": json.dumps({"resource": {"local_file": {"a": {"filename": "${var.x}"}}}})},
    ],
)
def test_a_stack_that_may_reach_out_gets_its_whole_repository(repo, tree, files):
    write(write(repo, {"far/a": ""}) / "s", files)
    staged = stage(repo / "s", tree, tofu=False)
    assert staged.plan.reach.reason
    assert survey(staged.root.parent) == survey(repo)


@pytest.mark.parametrize(
    "main",
    [
        output("o", 'file("${path.module}/../near/a")'),
        output("o", 'fileset("../near", "*")'),
        output("o", 'templatefile("../near/a", { name = basename(path.cwd) })'),
        FILE % '"${path.root}/../near/a"' + 'variable "v" { description = "See ../far" }',
        'terraform {\n backend "consul" { ca_file = "../near/a" }\n}',
    ],
)
def test_a_confined_stack_gets_only_what_it_names(repo, tree, main):
    write(repo, {"s/main.tf": main, "s/sub/b": "", "near/a": "", "far/a": ""})
    staged = stage(repo / "s", tree, tofu=False)
    assert sorted(survey(staged.root.parent)) == ["near", "near/a", "s", "s/main.tf", "s/sub", "s/sub/b"]
    assert widen(staged, ["apply", "-json", "plain"]) is staged


def test_a_confined_module_at_the_top_goes_without_the_rest_of_a_large_repository(repo, tree):
    files = {"main.tf": output("o", 'file("${path.module}/used/a")'), "examples/a/main.tf": call("../..")}
    write(repo, files | {"used/a": "", "README": "", "env/pyvenv.cfg": ""} | many("unused", 600))
    staged = stage(repo / "examples/a", tree, tofu=False)
    assert sorted(os.listdir(staged.copy_of(repo))) == ["README", "examples", "main.tf", "used"]


@pytest.mark.parametrize(
    "given",
    [
        given_texts({"a": {"b": ["../far/a"]}}),
        given_texts(env={"TF_VAR_a": "x/../../far/a"}),
        given_texts(env={"TF_CLI_ARGS_plan": "-var-file=../far/a"}),
        given_texts(args=["-var", "a=.."]),
    ],
)
def test_widening_adds_the_rest_and_keeps_what_was_done(repo, tree, given):
    write(repo, {"s/main.tf": ITEM, "s/edited": "", "s/deleted": "", "far/a": ""})
    staged = stage(repo / "s", tree, tofu=False)
    shell(staged.root, "rm deleted; echo new | tee edited made")
    done = survey(staged.root)
    wider = widen(staged, given)
    assert survey(wider.root) == done
    assert survey(wider.root / "../far") == survey(repo / "far")
    assert wider.copy_of(repo).stat().st_mtime_ns == repo.stat().st_mtime_ns
    assert os.listdir(tree.parent) == ["tree"]


def test_widening_follows_a_new_call_to_the_modules_behind_it(repo, tree):
    write(repo, {"s/main.tf": ITEM, "a/main.tf": call("../b"), "b/main.tf": output("o", 'file("../c")'), "c": ""})
    staged = stage(repo / "s", tree, tofu=False)
    write(staged.root, {"more.tf": call("../a")})
    assert sorted(os.listdir(widen(staged).root.parent)) == ["a", "b", "c", "s"]


@pytest.mark.parametrize("script", ["cd ../.. && make", 'cd "$(dirname "$0")/../.."', "cd ..; cd .."])
def test_without_a_repository_the_copy_goes_as_high_as_the_scripts_climb(tmp_path, tree, script):
    files = {"p/envs/s/main.tf": provisioner("sh go.sh"), "p/envs/s/go.sh": script, "p/a": "", "other": ""}
    staged = stage(write(tmp_path / "all", files) / "p/envs/s", tree, tofu=False)
    assert survey(staged.root / "../..") == survey(tmp_path / "all/p")
    assert not staged.copy_of(tmp_path / "all/other").exists()


@pytest.mark.parametrize(
    ("kind", "copied"),
    [("no repository", True), ("confined", False), ("in a repository", False), ("home", False), ("elsewhere", False)],
)
def test_without_a_repository_the_project_is_the_rootdir(tmp_path, tree, monkeypatch, kind, copied):
    main = ITEM if kind == "confined" else provisioner("./compiled")
    top = write(tmp_path / "top", {"envs/s/main.tf": main, "policies/a.json": "{}"})
    if kind == "in a repository":
        write(top, {"envs/.git/HEAD": ""})
    if kind == "home":
        monkeypatch.setenv("HOME", str(top))
    staged = stage(top / "envs/s", tree, tofu=False, roots=[top / "policies" if kind == "elsewhere" else top])
    assert (staged.root / "../../policies/a.json").exists() == copied


@pytest.mark.parametrize("kind", ["home", "home in git", "temporary"])
def test_a_stack_in_a_common_folder_gets_only_the_neighbours_that_it_names(tmp_path, tree, monkeypatch, kind):
    common = write(tmp_path / "common", {"s/main.tf": provisioner("cd ..; cat ../data/a"), "data/a": "", "mail/a": ""})
    if kind == "temporary":
        monkeypatch.setattr(tempfile, "tempdir", str(common))
    else:
        monkeypatch.setenv("HOME", str(common))
    if kind == "home in git":
        shell(common, "git init -q; git add mail")
    assert sorted(os.listdir(stage(common / "s", tree, tofu=False).root.parent)) == ["data", "s"]


def test_the_only_links_out_are_to_sockets_and_programs_and_a_changed_program_is_noticed(repo, tree, tmp_path):
    write(repo, {"main.tf": RUNS, "env/pyvenv.cfg": "", "env/lib/a.py": ""})
    program = shutil.copy(os.path.realpath(sys.executable), tmp_path / "python")
    (repo / "env/python").symlink_to(program)
    with socket.socket(socket.AF_UNIX) as listener, pytest.MonkeyPatch.context() as patch:
        patch.chdir(repo)
        listener.bind("sock")
    staged = stage(repo, tree, tofu=False)
    outward = [name for name in survey(tree) if not (tree / name).resolve().is_relative_to(tree)]
    assert sorted(map(os.path.basename, outward)) == ["python", "sock"]
    staged.check_links()
    (staged.root / "env/python").write_text("overwritten")
    with pytest.raises(HarnessError, match=f"{program} changed while the stack ran"):
        staged.check_links()
    staged.check_links()


def test_too_many_bytes_are_refused_before_anything_is_copied(repo, tree):
    write(repo, {"s/main.tf": RUNS, "data/raw/dump": "", "disk.img": ""})
    os.truncate(repo / "data/raw/dump", 30 * 10**9)
    os.truncate(repo / "disk.img", 10**9)
    message = r'(?s)hold 31 GB.*runs a program.*30 GB  \.\./data\n +1 GB  \.\./disk.img.*exclude=\["\.\./data"\]'
    with pytest.raises(UsageError, match=message):
        stage(repo / "s", tree, tofu=False)
    assert not tree.exists()
    staged = stage(repo / "s", tree, tofu=False, exclude=["../data", "../*.img"])
    assert sorted(os.listdir(staged.root.parent)) == [".git", "s"]


def test_too_many_files_are_refused(repo, tree, monkeypatch):
    monkeypatch.setattr(copy_plan, "LIMIT", Size(100, 10**9))
    write(repo, {"s/main.tf": RUNS} | many("few", 3) | many("vendor/flat", 200))
    with pytest.raises(UsageError, match=r'(?s)over 100 files.*201 files  \.\./vendor.*exclude=\["\.\./vendor"\]'):
        stage(repo / "s", tree, tofu=False)
