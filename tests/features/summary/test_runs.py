"""`--tfh-summary` in real pytest runs."""

import pytest

from tests.features.summary.pages import Page

LEFT = "What may be left behind"
PASSES = "def test_it(): pass"
EVERY_RESULT = r"""
import pytest

@pytest.fixture
def no_setup(): raise OSError("no setup")

@pytest.fixture
def no_teardown(request):
    request.addfinalizer(lambda: 1 / 0)
    request.addfinalizer(lambda: {}["no key"])

def test_fails():
    try:
        int("first cause")
    except ValueError as error:
        raise AssertionError("\x1b[31m@team\x1b[0m\n```\n/merge") from error

def test_setup(no_setup): pass
def test_teardown(no_teardown): pass
def test_skips(): pytest.skip()

@pytest.mark.xfail
def test_upgrades(request):
    request.node.user_properties += [("upgrade_destroys", "replace  a.b\n  name"), ("upgrade_destroys", "delete  c.d")]
    request.node.user_properties.append(("other", "not shown"))
    assert False
"""


def summarised(project, files, *args):
    project.write(files)
    result = project.pytest("--tfh-summary=out/summary.md", *args)
    text = (project.folder / "out/summary.md").read_text()
    assert text.count("## tfharness") == 1, result.stdout
    return result, Page(text), text


def test_each_kind_of_result_is_counted_and_each_failure_has_its_cause(one_project):
    files = {"test_it.py": EVERY_RESULT, "test_broken.py": "import missing_module", "out/summary.md": "earlier"}
    result, page, _ = summarised(one_project, files, "--continue-on-collection-errors")
    assert "1 failed, 1 passed, 1 skipped, 1 xfailed, 3 errors" in result.stdout
    counts = "1 failed, 3 errors, 1 passed, 1 skipped, 1 xfailed. Exit status 1."
    assert page.prose[:3] == ["earlier", "tfharness: failed", counts]
    assert page.prose[-4:] == ["Not collected", "Failed", "Error in setup", "Error in teardown"]
    for cause in (
        "missing_module",
        "first cause",
        "@team\n```\n/merge",
        "no setup",
        "ZeroDivisionError",
        "no key",
        "test_it.py:16",
    ):
        assert cause in page["Failures"]
    assert page["What an upgrade would destroy"] == "test_it.py::test_upgrades\nreplace  a.b\n  name\ndelete  c.d"
    assert "Expected" in page.prose


LATE = "def pytest_unconfigure(): session.exitstatus = 7\ndef pytest_sessionstart(session): globals().update(locals())"
INTERRUPTS = "def test_a(): pass\ndef test_b(): raise KeyboardInterrupt('by hand')\ndef test_c(): pass"


@pytest.mark.parametrize(
    ("files", "args", "verdict", "said"),
    [
        ({"test_it.py": PASSES}, [], "passed", "1 passed.\n"),
        ({}, [], "failed, with no tests to run", "No tests ran. Exit status 5."),
        ({"test_it.py": INTERRUPTS}, [], "failed, and stopped early", "1 passed, 2 not run."),
        ({"test_it.py": PASSES, "conftest.py": LATE}, [], "failed", "Exit status 7."),
        ({"test_it.py": PASSES, "conftest.py": "def pytest_sessionfinish(): 1 / 0"}, [], "failed", "ZeroDivisionError"),
        ({}, ["test_missing.py"], "failed", "not found: test_missing.py"),
        (
            {"test_it.py": PASSES, "main.tf": 'resource "terraform_data" "it" {}'},
            ["--tfh-cov=.", "--tfh-cov-fail-under=50"],
            "failed",
            "### Coverage\n\n ```text\n FAIL: coverage of the configuration is 0.0%",
        ),
    ],
    ids=["passed", "no tests", "interrupted", "late status", "crash", "usage", "coverage"],
)
def test_only_a_run_that_exits_with_0_has_passed(one_project, files, args, verdict, said):
    result, page, text = summarised(one_project, files, *args)
    assert (page.prose[0], result.returncode == 0) == (f"tfharness: {verdict}", verdict == "passed")
    assert said in text


SECRETS = """
import os, pytest

@pytest.mark.parametrize("word", ["only-one-worker-knows"])
def test_learns(tf, word):
    if os.environ["PYTEST_XDIST_WORKER"] == "gw0":
        tf.workspace(hcl='variable "it" { sensitive = true }', vars={"it": word}).plan()
    raise ValueError(f"saw {word}")

@pytest.mark.parametrize("password", ["never-given-to-a-stack"])
def test_named(password):
    raise ValueError(f"saw {password}")
"""
HANDS_OVER = """
from pytest_tfharness.testrun.setup import setup_of

def pytest_collection_modifyitems(config):
    setup_of(config).add_to_summary("Left out", "3 tests")
"""


def test_workers_hand_over_their_parts_and_their_secrets(one_project):
    _, page, text = summarised(one_project, {"test_it.py": SECRETS, "conftest.py": HANDS_OVER}, "-n2", "--dist=each")
    assert page["Left out"] == "3 tests"
    assert page["Failures"].count("[(sensitive)]\nValueError: saw (sensitive)") == 4
    assert "worker-knows" not in text
    assert "never-given" not in text


def test_no_parameter_is_shown_once_a_worker_has_crashed_with_its_secrets(one_project):
    test = "import os, pytest\n@pytest.mark.parametrize('word', ['perhaps-secret'])\ndef test_it(word): os._exit(1)"
    _, page, text = summarised(one_project, {"test_it.py": test}, "-n1", "--max-worker-restart=0")
    assert "crashed while running test_it.py::test_it[...]" in page["Failures"]
    assert "perhaps-secret" not in text


STACKS = '''
import pytest

def test_skips(tf):
    tf.workspace(name="machine", mock="all", hcl="""
    resource "terraform_data" "it" {
      connection { host = "127.0.0.1" }
      provisioner "remote-exec" { inline = ["true"] }
    }""").apply()

@pytest.mark.xfail
def test_leaks(tf):
    tf.workspace(name="stuck", hcl="""
    resource "terraform_data" "stuck" {
      provisioner "local-exec" {
        when    = destroy
        command = "false"
      }
    }""").apply()
'''


def test_a_leak_and_a_skipped_provisioner_each_have_their_section(one_project):
    _, page, _ = summarised(one_project, {"test_it.py": STACKS}, "-n1")
    assert page.prose[0] == "tfharness: failed"
    assert "remote-exec provisioner of terraform_data.it is skipped" in page["What was approximated"]
    assert "terraform_data.stuck" in page[LEFT]
    assert page[LEFT].count('teardown of stack "stuck"') == 1

    (one_project.folder / "out/summary.md").unlink()
    keeps = """def test_it(tf): tf.workspace(name="mine", hcl='resource "terraform_data" "it" {}').apply()"""
    _, page, _ = summarised(one_project, {"test_it.py": keeps}, "--tfh-keep=always")
    assert "earlier runs left 1 workspace" in page[LEFT]
    assert '"mine"' in page[LEFT]


def test_what_the_file_already_holds_counts_towards_the_limit(one_project):
    files = {"test_it.py": "def test_it(): raise ValueError('long ' * 20_000)", "out/summary.md": "x" * 990_000}
    one_project.write(files)
    one_project.pytest("--tfh-summary=out/summary.md")
    written = (one_project.folder / "out/summary.md").read_bytes()
    assert len(written) <= 1_000_000
    assert "characters cut" in Page(written[990_000:].decode())["Failures"]


@pytest.mark.parametrize(
    ("file", "why"), [(".", "Is a directory"), ("pytest.ini/out.md", "is not a folder"), ("test_it.py", "like code")]
)
def test_a_file_that_cannot_take_it_is_refused_before_any_test(one_project, file, why):
    one_project.write({"test_it.py": PASSES})
    result = one_project.pytest("--tfh-summary", file)
    assert (result.returncode, why in result.stdout, "passed" in result.stdout) == (4, True, False), result.stdout
    assert (one_project.folder / "test_it.py").read_text() == PASSES


def test_a_summary_that_could_not_be_written_in_the_end_fails_the_run(one_project):
    one_project.write({"test_it.py": "import shutil\ndef test_it(): shutil.rmtree('out')"})
    result = one_project.pytest("--tfh-summary=out/summary.md")
    assert (result.returncode, "--tfh-summary: cannot write to" in result.stdout) == (1, True), result.stdout


@pytest.mark.parametrize("args", [["--tfh-summary="], ["--tfh-summary", ""], ["--tfh-summary"]])
def test_an_unset_variable_means_no_summary(one_project, args):
    one_project.write({"test_it.py": PASSES})
    assert one_project.pytest(*args).returncode == 0
    assert {path.name for path in one_project.folder.iterdir()} - {"__pycache__"} == {"pytest.ini", "test_it.py"}
