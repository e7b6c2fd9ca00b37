import pytest

from tests.project import passed
from tests.repositories import commit

TEST = 'def test_{0}(tf):\n    tf.workspace("{0}").apply()\n'
MODULE = 'resource "terraform_data" "it" {}\n'


@pytest.fixture
def repository(one_project):
    files = {"a/main.tf": MODULE, "b/main.tf": MODULE, "README.md": "", "sub/conftest.py": "", "empty/.keep": ""}
    one_project.write({**files, "test_a.py": TEST.format("a"), "sub/test_b.py": TEST.format("b")})
    commit(one_project.folder, "v1")
    return one_project


def test_only_the_affected_test_runs_and_the_summary_says_why(repository):
    repository.write({"a/main.tf": f"{MODULE}# edited\n"})
    passed(result := repository.pytest("--tfh-changed", "v1", "-v"))
    assert "1 passed, 1 deselected" in result.stdout
    assert "test_a.py::test_a: a/main.tf has changed\n" in result.stdout
    assert "1 file has changed since v1; left out 1 of 2 tests" in result.stdout


@pytest.mark.parametrize("workers", [[], ["-n2"]], ids=["alone", "xdist"])
def test_a_run_with_nothing_to_do_passes_and_says_so(repository, workers):
    repository.write({"README.md": "edited"})
    result = repository.pytest("--tfh-changed", "v1", "-p", "_hypothesis_pytestplugin", *workers)
    assert (result.returncode, "nothing to do" in result.stdout, " 2 deselected in" in result.stdout) == (0, True, True)


@pytest.mark.parametrize("args", [["-k", "typo"], ["empty"]], ids=" ".join)
def test_a_run_that_had_no_test_to_leave_out_does_not_pass(repository, args):
    result = repository.pytest("--tfh-changed", "v1", *args)
    assert (result.returncode, "nothing to do" in result.stdout) == (5, False)


def test_a_bad_ref_is_a_usage_error(repository):
    result = repository.pytest("--tfh-changed", "v9")
    assert (result.returncode, 'no branch, tag or commit "v9"' in result.stdout) == (4, True)


def test_a_conftest_counts_for_its_folder_unless_it_has_or_had_a_hook(repository):
    def selected(ref, conftest):
        repository.write({"sub/conftest.py": conftest})
        return repository.pytest("--tfh-changed", ref, "--co", "-q").stdout.count("::test_")

    assert selected("v1", "# edited") == 1
    repository.write({"sub/conftest.py": "def pytest_collection_modifyitems(): ..."})
    commit(repository.folder, "v2")
    assert selected("v2", "") == 2
