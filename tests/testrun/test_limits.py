"""pytest-timeout's limit for a test, and the deadline for a run."""

import datetime
import time
from xml.etree import ElementTree

import pytest

from pytest_tfharness.testrun.limits import deadline
from tests.project import passed, until
from tests.scene import Scene

pytestmark = [pytest.mark.slow, pytest.mark.alternate]

# The clock runs only in the test's body, and the fixture holds that back until the engine is where it should be.
TIMED = """
@pytest.fixture
def apply(tf):
    operation = tf.workspace("stack", vars=VARS).start_apply()
    operation.{ready}
    return operation

@pytest.mark.timeout(1.5, method="{method}", func_only=True)
def test_it(apply):
    {body}
"""
MID_APPLY = 'wait_for("apply_start", "local_file.slow")'


@pytest.mark.parametrize(
    ("method", "body"), [("signal", "assert apply.wait().ok"), ("thread", "time.sleep(600)")], ids=["signal", "thread"]
)
def test_a_timeout_during_an_apply_interrupts_it_and_names_the_resource(project, method, body):
    scene = Scene(project, TIMED.format(ready=MID_APPLY, method=method, body=body), hold="apply")
    scene.start()
    scene.reach("apply")
    scene.await_interrupt()
    scene.release("apply")
    result = scene.finish()

    assert result.returncode == 1, result.stdout
    assert "Timeout" in result.stdout
    assert 'apply of "stack"' in result.stdout
    assert "): local_file.slow" in result.stdout
    (scene.assert_clean if method == "signal" else scene.assert_clean_soon)()
    assert (scene.cloud / "late").is_dir()


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_a_timeout_in_the_tests_own_code_is_cleaned_up_after(project, method):
    scene = Scene(project, TIMED.format(ready="wait()", method=method, body="time.sleep(600)"))
    scene.start()
    result = scene.finish()

    assert result.returncode == 1, result.stdout
    assert "Timeout" in result.stdout
    (scene.assert_clean if method == "signal" else scene.assert_clean_soon)()
    assert (scene.cloud / "late").is_dir()


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_the_failure_of_a_blocking_command_names_the_resource(one_project, method):
    test = f"""
    @pytest.fixture
    def ws(tf):
        ws = tf.workspace("stack", vars=VARS)
        ws.apply(targets="local_file.first")
        return ws

    @pytest.mark.timeout(6, method="{method}", func_only=True)
    def test_it(ws):
        ws.apply()
    """
    scene = Scene(one_project, test, hold="apply")
    scene.start("--junitxml=junit.xml")
    scene.reach("apply")
    scene.await_interrupt()
    if method == "thread":
        # That method ends the process with no report, so it waits for an engine that is slow to stop.
        time.sleep(1.5)
    scene.release("apply")

    assert "1 failed" in scene.finish().stdout
    assert "local_file.slow" in ElementTree.parse(one_project.folder / "junit.xml").find(".//failure").text
    scene.assert_clean()


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_a_test_that_our_interrupt_would_let_pass_fails(one_project, method):
    test = f"""
    import pytest

    @pytest.fixture
    def apply(tf):
        ws = tf.workspace(hcl='resource "random_pet" "stuck" {{}}')
        create = ws.provider("random").hold("create")
        operation = ws.start_apply()
        create.wait()
        return operation

    @pytest.mark.timeout(1.5, method="{method}", func_only=True)
    def test_cut_short(apply):
        assert apply.wait().interrupted

    def test_next(tf):
        pass
    """
    one_project.write({"test_it.py": test})
    result = one_project.pytest()
    assert "1 failed, 1 passed" in result.stdout, result.stdout
    assert "Failed: the test's Timeout of 1.5s" in result.stdout


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_teardown_does_not_count_against_the_tests_limit(one_project, method):
    test = f"""
    @pytest.fixture(scope="module")
    def stack(tf):
        tf.workspace("stack", vars=VARS).apply()

    def test_that_sets_it_up(stack):
        pass

    @pytest.mark.timeout(1.5, method="{method}")
    def test_that_tears_it_down(stack):
        pass
    """
    scene = Scene(one_project, test, hold="destroy")
    scene.start()
    scene.reach("destroy")
    time.sleep(1.7)
    scene.release("destroy")

    passed(scene.finish(), 2)
    scene.assert_clean()


def test_a_teardown_that_outruns_its_own_budget_fails_with_a_command_that_finishes_it(one_project):
    scene = Scene(one_project, hold="destroy")
    scene.start("--tfh-cleanup-timeout=2s")
    result = scene.finish()

    assert result.returncode == 1, result.stdout
    assert "--tfh-cleanup-timeout" in result.stdout
    assert "local_file.first" in result.stdout
    scene.release("destroy")
    assert scene.run_printed(result.stdout, "sweep --yes").returncode == 0
    scene.assert_clean()


# The deadline is by the wall clock, which the project's own conftest puts forward when the test says so.
CLOCK = """
import os, time
real, jumped = time.time, os.path.join(os.path.dirname(__file__), "jumped")
time.time = lambda: real() + 7200 * os.path.exists(jumped)
"""
TWO_TESTS = """
def test_it(tf):
    tf.workspace("stack", vars=VARS).apply()
    pause()

def test_next():
    (ROOT / "ran").touch()
"""


def gitlab(age, limit):
    started = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=age)
    return {"CI_JOB_TIMEOUT": str(limit), "CI_JOB_STARTED_AT": started.strftime("%Y-%m-%dT%H:%M:%SZ")}


@pytest.mark.parametrize(
    ("moment", "args", "cause"),
    [
        ("apply", ["--tfh-deadline=1h45m"], "--tfh-deadline 1h45m"),
        ("test", [], "CI_JOB_TIMEOUT"),
        ("apply", ["--tfh-deadline=1h45m", "-n1"], "--tfh-deadline 1h45m"),
    ],
    ids=["apply", "gitlab", "xdist"],
)
def test_a_deadline_stops_the_run_and_still_writes_its_reports(one_project, moment, args, cause):
    scene = Scene(one_project, TWO_TESTS, hold=moment)
    one_project.write({"conftest.py": CLOCK})
    scene.start("--junitxml=junit.xml", "--tfh-report=report", *args, env=gitlab(0, 3600))
    scene.reach(moment)
    (one_project.folder / "jumped").touch()
    if moment == "apply":
        scene.await_interrupt()
        scene.release("apply")
    result = scene.finish()

    assert result.returncode != 0, result.stdout
    failure = ElementTree.parse(one_project.folder / "junit.xml").find(".//failure").text
    assert cause in failure
    assert "local_file.slow" in failure or moment == "test"
    assert not (one_project.folder / "ran").exists()
    assert list((one_project.folder / "report").glob("*.html"))
    scene.assert_clean()


@pytest.mark.parametrize("args", [[], ["-n1"]], ids=["alone", "xdist"])
def test_a_deadline_that_has_passed_starts_nothing_and_fails_the_run(one_project, args):
    scene = Scene(one_project, TWO_TESTS)
    scene.start(*args, env=gitlab(3590, 3600))
    result = scene.finish()

    assert result.returncode != 0, result.stdout
    assert "before CI_JOB_TIMEOUT, was reached" in result.stdout
    assert not scene.cloud.exists()
    assert not (one_project.folder / "ran").exists()


def test_a_deadline_during_the_last_teardown_lets_it_finish(one_project):
    scene = Scene(one_project, hold="destroy")
    one_project.write({"conftest.py": CLOCK})
    scene.start("--tfh-deadline=1h")
    scene.reach("destroy")
    (one_project.folder / "jumped").touch()
    until(lambda: "was reached" in scene.pytest.log.read_text(), "the deadline to be noticed")
    scene.release("destroy")

    assert scene.finish().returncode == 1
    assert (scene.gates / "destroys").read_text() == "\n"
    scene.assert_clean()


@pytest.mark.parametrize(("limit", "grace", "margin"), [(3600, 60, 450), (600, 60, 120), (600, 900, 300)])
def test_gitlabs_limit_leaves_a_margin(limit, grace, margin):
    env = {"CI_JOB_TIMEOUT": str(limit), "CI_JOB_STARTED_AT": "1970-01-01T01:00:00Z"}

    assert deadline(None, 0, grace, env)[0] == 3600 + limit - margin
    assert deadline("10s", 5, grace, env)[0] == 15
    assert deadline("none", 0, grace, env) is None


@pytest.mark.parametrize(
    ("limit", "started"),
    [("", ""), ("3600", "yesterday"), *((limit, "1970-01-01T01:00:00Z") for limit in ("1h", "0", "-5", "nan", "inf"))],
)
def test_gitlab_variables_that_make_no_sense_set_no_deadline(limit, started):
    assert deadline(None, 0, 60, {"CI_JOB_TIMEOUT": limit, "CI_JOB_STARTED_AT": started}) is None


@pytest.mark.parametrize(("for_script", "ends"), [("40m", 2100), ("2h", 3150), ("soon", 3150), ("0", 3150)])
def test_gitlabs_limit_for_the_script_comes_first(for_script, ends):
    env = {"CI_JOB_TIMEOUT": "3600", "CI_JOB_STARTED_AT": "1970-01-01T00:00:00Z", "RUNNER_SCRIPT_TIMEOUT": for_script}

    assert deadline(None, 0, 60, env)[0] == ends
