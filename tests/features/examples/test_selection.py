"""`--tfh-examples` and `--tfh-baseline` in a plain pytest run. No engine runs here."""

import pytest

from tests.features.examples.modules import MODULE, example, git, outcomes, released
from tests.repositories import commit

TWO = {"examples/other/main.tf": example("../../modules/inner"), "modules/inner/main.tf": MODULE}


@pytest.mark.parametrize(
    ("ini", "args", "folders"),
    [
        ("testpaths = tests", ["--tfh-examples=examples/*"], {"tests", ".", "modules/inner", "basic", "other"}),
        ("", ["tests", "--tfh-examples=examples/b*"], {"tests", ".", "basic"}),
        ("tfh_examples = examples/*", ["tests"], {"tests"}),
        ("tfh_examples = examples/*", ["examples/other"], {"modules/inner", "other"}),
        ("tfh_examples = examples/*", ["modules/inner::interface"], {"modules/inner"}),
        ("", ["--tfh-examples=examples/*", "--tfh-baseline=none", "-k", "upgrades or interface or test_a"], {"tests"}),
    ],
)
def test_paths_narrow_the_examples(one_project, ini, args, folders):
    released(one_project, {**TWO, "tests/test_a.py": "def test_a(): pass", "pytest.ini": f"[pytest]\n{ini}"})
    lines = one_project.pytest("--co", "-q", *args).stdout.splitlines()
    found = {line.partition("::")[0] for line in lines if "::" in line}
    assert {name.removeprefix("examples/").removesuffix("/test_a.py") for name in found} == folders


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--tfh-examples=exmaples/*"], '"exmaples/*" matches no folder with a .tf file'),
        (["--tfh-examples=examples"], "For the folders in it, write 'examples/*'"),
        (["--tfh-examples", "examples/basic", "examples/other"], "so that the shell leaves it alone"),
        (["--tfh-examples=examples/*", "examples/basic::upgrade"], 'Did you mean "upgrades"?'),
        (["--tfh-module-sources=acme/vpc/aws=nowhere"], 'given for "acme/vpc/aws", is not a folder'),
    ],
)
def test_a_mistake_that_would_test_less_is_refused(one_project, args, message):
    result = released(one_project, TWO).pytest(*args)
    assert result.returncode == 4
    assert message in result.stdout


def compare(project, *args):
    return project.pytest("-v", "-rs", "--tfh-examples=examples/*", "-k", "interface or (other and upgrades)", *args)


def test_what_is_new_since_the_baseline_is_skipped(one_project):
    released(one_project).write(TWO)
    result = compare(one_project)
    skipped = dict.fromkeys(["modules/inner::interface", "examples/other::upgrades"], "SKIPPED")
    assert outcomes(result) == {".::interface": "PASSED", **skipped}
    assert "it is new since v1.0.0" in result.stdout


def test_the_baseline_is_the_newest_tag_that_head_can_reach(one_project):
    released(one_project).write({"main.tf": MODULE + 'variable "zone" {}'})
    commit(one_project.folder, "v2.0.0")
    one_project.write({"main.tf": MODULE + 'variable "rack" {}'})
    commit(one_project.folder, "v3.0.0")
    git(one_project.folder, "checkout", "v2.0.0")
    assert outcomes(compare(one_project)) == {".::interface": "PASSED"}
    assert 'variable "zone" is new and required' in compare(one_project, "--tfh-baseline=v1.0.0").stdout
    assert 'the baseline "v9" is not in the repository' in compare(one_project, "--tfh-baseline=v9").stdout


def test_a_later_tag_that_is_no_release_of_the_module_hides_nothing(one_project):
    released(one_project, TWO).write({"main.tf": MODULE + 'variable "zone" {}'})
    commit(one_project.folder, "inner/v1.1.0")
    one_project.write({"modules/inner/main.tf": MODULE + 'variable "rack" {}'})
    commit(one_project.folder, "nightly")
    result = one_project.pytest("--tfh-examples=examples/*", "-k", "interface")
    assert 'since v1.0.0, 1 change would break a caller:\n  variable "zone"' in result.stdout
    assert 'since inner/v1.1.0, 1 change would break a caller:\n  variable "rack"' in result.stdout


def test_a_module_that_is_deleted_with_its_example_is_a_break(one_project):
    git(released(one_project, TWO).folder, "rm", "-r", "modules", "examples/other")
    result = one_project.pytest("-v", "--tfh-examples=examples/*", "-k", "interface")
    assert outcomes(result) == {".::interface": "PASSED", "modules/inner::interface": "FAILED"}
    assert "the module is gone" in result.stdout
    assert "examples/other" not in one_project.pytest("--co", "-q", "--tfh-examples=examples/b*").stdout


def test_what_a_sparse_checkout_lacks_is_not_deleted(one_project):
    git(released(one_project, TWO).folder, "sparse-checkout", "set", "examples/basic")
    assert outcomes(compare(one_project)) == {".::interface": "PASSED"}


def test_no_tag_skips_but_a_shallow_clone_cannot_tell_and_fails(one_project):
    released(one_project)
    git(one_project.folder, "tag", "--delete", "v1.0.0")
    assert outcomes(compare(one_project)) == {".::interface": "SKIPPED"}
    one_project.write({"README.md": "More."})
    commit(one_project.folder, "v2")
    git(one_project.home, "clone", "--depth=1", "--no-tags", one_project.folder.as_uri(), "clone")
    one_project.folder = one_project.home / "clone"
    result = compare(one_project)
    assert outcomes(result) == {".::interface": "FAILED"}
    assert "git fetch --unshallow --tags" in result.stdout
