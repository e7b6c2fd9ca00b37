import shlex

import pytest

from pytest_tfharness import TerraformError
from pytest_tfharness.config.overrides import set_backend
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import Home
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.staging.checkout import check_out
from pytest_tfharness.staging.making import stage
from pytest_tfharness.staging.widening import widen
from tests.config.folders import ITEM, call, write
from tests.staging.projects import RUNS, commit, output, provisioner, shell, survey

LOOK = (
    "git describe --dirty; git status --short --branch; git diff-index HEAD; basename $(git rev-parse --show-toplevel)"
)
WRECK = """
cd "$(git rev-parse --show-toplevel)"
echo changed > a; git commit -qam more; git tag more; git gc -q --prune=now; git worktree repair
git worktree list --porcelain | sed -n 's/^worktree //p' | while read -r path; do rm -f "$path/a"; done
git clean -qfdx; git rm -qrf .
"""


@pytest.fixture
def main(tmp_path):
    return commit(write(tmp_path / "all/main", {"s/main.tf": RUNS, "a": "a"}))


def test_a_stack_sees_a_clean_checkout_with_its_own_name(tf, tmp_path):
    files = {"main.tf": provisioner("git describe --dirty > ../seen; git status --short >> ../seen"), "README": ""}
    repo = commit(write(tmp_path / "billing-api", files | {"name.tf": output("name", "basename(abspath(path.root))")}))
    ws = tf.workspace(repo)
    ws.apply()
    assert (ws.outputs["name"], (ws.path / "../seen").read_text()) == ("billing-api", "v1\n")


@pytest.mark.parametrize(
    ("setup", "stack"),
    [
        ("true", "main/s"),
        ("echo dirty > a; touch new", "main/s"),
        ("git worktree add -q ../linked", "linked/s"),
        ("git worktree add -q inside; git worktree add -q ../linked", "main/s"),
        ("git init -q --separate-git-dir ../store; git config core.worktree $PWD", "main/s"),
        ("git clone -q --shared . ../borrower", "borrower/s"),
        ("git init -q ../top; cd ../top; git -c protocol.file.allow=always submodule -q add ../main", "top/main/s"),
        (
            "mkdir hooks; echo 'touch $(dirname $0)/ran' > hooks/pre-commit; chmod +x hooks/*;"
            " git config core.hooksPath $PWD/hooks",
            "main/s",
        ),
    ],
)
@pytest.mark.parametrize("later", [False, True], ids=["at once", "widened"])
def test_git_reads_the_copy_as_the_original_and_changes_only_the_copy(main, tree, setup, stack, later):
    shell(main, setup)
    source = main.parent / stack
    if later:
        write(source, {"main.tf": ITEM})
    expected = shell(source, LOOK)
    before = survey(main.parent)
    root = widen(stage(source, tree, tofu=False), [".."] if later else []).root
    assert shell(root, LOOK) == expected
    shell(root, WRECK)
    assert survey(main.parent) == before


def test_what_staging_and_the_engine_do_does_not_show(main, tree):
    names = ["s/.terraform.lock.hcl", "s/terraform.tfstate", "s/terraform.tfvars", "big/a"]
    write(main, dict.fromkeys(names, "") | {"s/call.tf": call("x/y/z"), "m/main.tf": ITEM})
    (main / "absolute").symlink_to(main / "a")
    commit(main, "v2")
    options = {"exclude": ["*.tfvars", "../big"], "module_sources": {"x/y/z": main / "m"}}
    for folder in (None, "other"):
        root = stage(main / "s", tree / str(folder), tofu=False, folder=folder, **options).root
        set_backend(root, "local", {})
        write(root, dict.fromkeys([".terraform.lock.hcl", "terraform.tfstate", ".terraform/a"], "ours"))
        assert shell(root, "git describe --dirty; git status --short") == "v2"


def test_git_never_finds_the_repository_that_holds_the_workspaces(main):
    home = Home(main / ".home/runs", main / ".home/cache")
    root = stage(None, home.runs / "w/tree", tofu=False, files={"main.tf": RUNS}, home=home).root
    assert shell(root, "git rev-parse --show-toplevel; git describe", check=False) == ""
    assert "refs/tags/v1" in shell(root, f"git ls-remote {main}")


@pytest.mark.parametrize(("ref", "branch"), [("v1", "HEAD"), ("old", "old")])
def test_a_stack_at_a_ref_reads_as_a_checkout(main, tree, ref, branch):
    shell(main, "git branch old; git remote add origin ../elsewhere; git mv s t; echo new > a")
    commit(main, "v2")
    before = survey(main)
    staged = stage(check_out([main / "s"], ref, tree.with_name("git")), tree, tofu=False)
    script = "git describe --dirty; git rev-parse --abbrev-ref HEAD; git remote; git status --short; cat ../a"
    assert shell(staged.root, script).split() == ["v1", branch, "origin", "a"]
    assert (staged.root, staged.origin(staged.root)) == (staged.copy_of(main / "s"), main / "s")
    shell(staged.root, WRECK)
    assert survey(main) == before


def test_a_stack_at_a_ref_has_its_submodules_and_can_call_the_work_tree(main, tree):
    commit(write(main.parent / "lib", {"main.tf": ITEM}))
    write(main, {"s/main.tf": call("../lib") + call("x/y/z", "n"), "m/main.tf": "# then"})
    shell(main, "git -c protocol.file.allow=always submodule -q add ../lib")
    write(commit(main, "v2"), {"m/main.tf": "# now", "lib/main.tf": "# now"})
    checkout = check_out([main / "s"], "v2", tree.with_name("git"))
    root = stage(checkout, tree, tofu=False, module_sources={"x/y/z": main / "m"}).root
    called = (root / "main.tf").read_text().split('"')[-2]
    assert [(root / path / "main.tf").read_text() for path in ("../lib", called)] == [ITEM, "# now"]


@pytest.mark.parametrize(("stack", "ref", "message"), [("s", "v9", 'no ref "v9"'), ("t", "v1", "has no folder t")])
def test_a_stack_that_is_not_at_the_ref_is_explained(main, tree, stack, ref, message):
    with pytest.raises(UsageError, match=message):
        check_out([main / stack], ref, tree)


@pytest.fixture
def remote(main):
    shell(main, "git clone -q --bare . ../remote.git; git remote add origin $(dirname $PWD)/remote.git")
    return main.parent / "remote.git"


def with_settings(script, ambient={}, given={}):  # noqa: B006
    """The script, with the settings that the engine's environment has for git."""
    settings = engine_environment(ambient, given).get("GIT_CONFIG_PARAMETERS", "")
    return f"export GIT_CONFIG_PARAMETERS={shlex.quote(settings)}; {script}"


@pytest.mark.parametrize(
    ("setup", "stack", "push"),
    [
        ("true", "main/s", "push --no-verify origin"),
        ("git remote set-url --push origin {remote}", "main/s", "push origin"),
        ("git config url.{remote}.pushInsteadOf short:", "main/s", "push short:"),
        ("git config alias.publish push", "main/s", "publish file://{remote}/"),
        ("true", "main/s", "-c push.recurseSubmodules=no push {main}"),
        ("true", "main/s", "send-pack {remote}"),
        ("git worktree add -q ../linked", "linked/s", "push origin"),
        (
            "git init -q ../top; cd ../top; git -c protocol.file.allow=always submodule -q add ../main",
            "top/main/s",
            "push origin",
        ),
    ],
)
def test_the_copy_of_a_repository_cannot_push(main, remote, tree, setup, stack, push):
    shell(main, setup.format(remote=remote))
    script = f"git {push.format(remote=remote, main=main)} HEAD:refs/tags/pushed"
    root = stage(main.parent / stack, tree, tofu=False).root
    before = survey(main.parent)
    assert "push." in shell(root, f"{script} 2>&1", check=False)
    assert survey(main.parent) == before
    shell(main.parent / stack, script)
    assert shell(main, f"git tag; git -C {remote} tag").split().count("pushed") == 1


def test_a_copy_that_cannot_push_still_reads_and_fetches_its_remotes(main, remote, tree):
    script = "git remote -v; git remote get-url origin; git config --get remote.origin.url; git ls-remote origin"
    script += "; git fetch -q origin; git pull -q origin main; git submodule update; git rev-parse origin/main"
    assert shell(stage(main / "s", tree, tofu=False).root, with_settings(script)) == shell(main, script)


def test_a_repository_that_a_stack_clones_can_push_only_if_the_test_says_so(remote, tmp_path):
    shell(tmp_path, with_settings(f"git clone -q {remote} clone"))
    push, ambient = "git -C clone push -q origin HEAD:refs/tags/$(git config my.tag) 2>&1", "'my.tag=pushed'"
    refused = with_settings(f"git config my.tag; {push}", {"GIT_CONFIG_PARAMETERS": ambient})
    assert shell(tmp_path, refused, check=False).startswith("pushed\nfatal: ")
    assert shell(remote, "git tag") == "v1"
    shell(tmp_path, with_settings(push, given={"GIT_CONFIG_PARAMETERS": ambient}))
    assert shell(remote, "git tag") == "pushed\nv1"


@pytest.mark.alternate
def test_a_module_is_fetched_through_git_and_cannot_push_back(tf, tmp_path):
    pushes = provisioner("git push origin HEAD:refs/tags/pushed", "working_dir = path.module")
    module = commit(write(tmp_path / "module", {"main.tf": pushes}))
    with pytest.raises(TerraformError, match="tfharness does not let a test push"):
        tf.workspace(hcl=call(f"git::file://{module}")).apply()
    assert shell(module, "git tag") == "v1"
