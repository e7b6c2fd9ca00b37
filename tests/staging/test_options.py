import json
import os

import pytest

from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging.making import stage
from pytest_tfharness.staging.widening import widen
from tests.config.folders import ITEM, apply, call, write
from tests.staging.projects import RUNS, output, survey

GIT = "git::https://example.test/org/net.git"


@pytest.mark.parametrize(
    ("exclude", "gone"),
    [
        ("terraform.tfvars", {"s/terraform.tfvars"}),
        (["*.log"], {"s/a.log", "s/sub/b.log"}),
        (["./*.log"], {"s/a.log"}),
        (["*.log", "!b.log"], {"s/a.log"}),
        (["sub/"], {"s/sub", "s/sub/b.log"}),
        (["../**/*.log"], {"s/a.log", "s/sub/b.log", "data/c.log"}),
        (["../data"], {"data", "data/c.log"}),
    ],
)
def test_exclude_leaves_out_what_it_matches(repo, tree, exclude, gone):
    names = ["s/terraform.tfvars", "s/a.log", "s/sub/b.log", "data/c.log"]
    write(repo, dict.fromkeys(names, "") | {"s/main.tf": RUNS})
    copy = stage(repo / "s", tree, tofu=False, exclude=exclude).root.parent
    assert survey(repo).keys() - survey(copy).keys() == gone


def test_an_excluded_file_is_never_read_or_brought_back(repo, tree):
    write(repo, {"main.tf": ITEM, "broken.tf": "{{{"})
    staged = widen(stage(repo, tree, tofu=False, exclude=["broken.tf"]), [".."])
    assert sorted(os.listdir(staged.root)) == [".git", "main.tf"]


@pytest.mark.parametrize("stack", [".", "envs/dev"])
def test_folder_names_the_root(repo, tree, engine_path, stack):
    own = (repo / stack).name
    main = call("./m") + output("o", f'[basename(path.cwd), file("../{own}/a"), module.m.where]')
    write(repo / stack, {"main.tf": main, "a": "a", "m/main.tf": output("where", "path.module"), "../prod/b": ""})
    staged = stage(repo / stack, tree, tofu=False, folder="prod")
    assert apply(engine_path, staged.root) == {"o": ["prod", "a", "m"]}
    assert not (staged.root / "b").exists()
    assert staged.origin(staged.root / "a") == repo / stack / "a"
    assert staged.in_users_terms(f"in {staged.root}/a") == f"in {repo / stack}/a"


@pytest.mark.parametrize(
    ("key", "source", "leads_to"),
    [
        ("org/net/aws", "org/net/aws", "."),
        ("org/net/aws", "registry.terraform.io/org/net/aws//modules/vpc", "modules/vpc"),
        (GIT, f"{GIT}?ref=v1", "."),
        (GIT, f"{GIT}//modules/vpc?ref=v1", "modules/vpc"),
        (f"{GIT}?ref=v1", f"{GIT}//modules/vpc?depth=1&ref=v1", "modules/vpc"),
        (f"{GIT}//modules", f"{GIT}//modules/vpc", "vpc"),
        ("https://example.test/org/", f"{GIT}//modules/vpc", "net/modules/vpc"),
    ],
)
def test_module_sources_lead_to_a_copy_of_the_folder(tmp_path, tree, key, source, leads_to):
    local = write(tmp_path / "local", {f"{leads_to}/main.tf": ITEM})
    staged = stage(None, tree, tofu=False, files={"main.tf": call(source)}, module_sources={key: local})
    called = staged.root / (staged.root / "main.tf").read_text().split('"')[-2]
    assert called.resolve(strict=True) == staged.copy_of(local / leads_to)
    assert not staged.plan.reach.reason


def test_module_sources_rewrite_both_syntaxes_at_any_depth_and_keep_the_lines(repo, tree, tmp_path, engine_path):
    native = 'module "m" {\n  version = "1.0"\n  source = "org/net/aws"\n}\n' + output("o", "module.m.o")
    body = {"module": {"m": {"source": "org/leaf/aws", "version": "2"}}, "output": {"o": {"value": "${module.m.o}"}}}
    override = 'module "m" { version = "1.1" }\n'
    write(repo, {"s/main.tf": native, "s/override.tf": override})
    write(
        tmp_path, {"net/main.tf.json": json.dumps(body, indent=1), "leaf/main.tf": output("o", "abspath(path.module)")}
    )
    folders = {"org/net/aws": tmp_path / "net", "org/leaf/aws": tmp_path / "leaf"}
    staged = stage(repo / "s", tree, tofu=False, module_sources=folders)
    assert apply(engine_path, staged.root) == {"o": str(staged.copy_of(tmp_path / "leaf"))}
    for path in (repo / "s/main.tf", tmp_path / "net/main.tf.json"):
        assert staged.copy_of(path).read_text().count("\n") == path.read_text().count("\n")
    assert (repo / "s/main.tf").read_text() == native


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"module_sources": {"org/nte/aws": "m"}}, 'Did you mean "org/net/aws"'),
        ({"module_sources": {"org/ne": "m"}}, 'no module of the stack has the source "org/ne"'),
        ({"module_sources": {"org/net/aws": "missing"}}, "is not a folder"),
        ({"module_sources": {"org": "m"}}, "m/net/aws, which holds no configuration"),
        ({"folder": "a/b"}, "the name of one folder"),
        ({"folder": "m"}, "which the stack uses"),
        ({"exclude": [1]}, "takes patterns"),
        ({"exclude": [".."]}, "names nothing"),
        ({"exclude": ["*.tf"]}, "exclude= leaves out all the configuration"),
    ],
)
def test_bad_options_are_explained(repo, tree, monkeypatch, options, message):
    monkeypatch.chdir(write(repo, {"s/main.tf": call("org/net/aws") + call("../m", "n"), "m/main.tf": ITEM}))
    with pytest.raises(UsageError, match=message):
        stage(repo / "s", tree, tofu=False, **options)
    assert not tree.exists()
