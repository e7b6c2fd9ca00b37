"""The engine holds a test's state in memory, so only receipts can make up for a file that is cut short."""

import contextlib
import json
import os
import re
import signal

import psutil
import pytest

from pytest_tfharness import Harness, UsageError
from tests.features.tftest.suites import Logging, run
from tests.project import until
from tests.service import PROVIDER, UNDELETABLE, key, serving

pytestmark = pytest.mark.slow

FILE = "tests/a.tftest.hcl"
NEEDS_SEED = """
provider "tls" {
  proxy { url = file("seed.txt") }
}
resource "tls_private_key" "it" { algorithm = "ED25519" }
"""
FOREVER = "exec tail -f /dev/null"


def cut_short(project, then):
    return Logging(project, {FILE: run("first") + run("second", then=then) + run("third")})


def test_a_killed_engine_leaves_nothing_and_its_runs_do_not_pass(project):
    suite = cut_short(project, "kill -9 $PPID")
    result = project.pytest(f"{FILE}::second", f"{FILE}::third")
    assert "1 failed, 1 skipped" in result.stdout
    assert "was killed" in result.stdout
    assert (suite.applied, suite.left) == (["first", "second"], [])


def test_a_killed_pytest_leaves_nothing(project):
    suite = cut_short(project, FOREVER)
    running = project.start("pytest", FILE, "--tfh-grace=0.2")
    until(lambda: "second" in suite.applied, "the second run")
    os.kill(running.pid, signal.SIGKILL)
    project.finish(running)
    until(lambda: not project.processes(), "the supervisor to finish")
    assert (suite.applied, suite.left) == (["first", "second"], [])


@pytest.mark.parametrize("syntax", ["hcl", "json"])
def test_a_sweep_gets_the_providers_settings_and_the_variables_from_the_file(project, syntax):
    runs = {"empty": {}, "last": {"variables": {"name": "last", "then": FOREVER}}}
    texts = {
        "hcl": 'variables { needed = "x" }\nrun "empty" {}\n' + run("last", then=FOREVER),
        "json": json.dumps({"variables": {"needed": "x"}, "run": runs}),
    }
    suite = Logging(project, {f"a.tftest.{syntax}": texts[syntax], "more.tf": 'variable "needed" {}'})
    running = project.start("pytest", "--tfh-tftest")
    until(lambda: "last" in suite.applied, "the last run")
    (supervisor,) = psutil.Process(running.pid).children()
    running.send_signal(signal.SIGSTOP)
    supervisor.kill()
    running.kill()
    for process in project.processes():
        with contextlib.suppress(psutil.Error):
            process.kill()
    until(lambda: not project.processes(), "the last process to end")
    swept = project.tfharness("sweep", "--yes")
    assert (suite.applied, suite.left) == (["it", "last"], []), swept.stdout


def test_an_interrupt_from_elsewhere_does_not_pass_although_the_engine_may_exit_with_0(project):
    seen = 'until grep -qs "Interrupt received" $TFH_HOME/runs/*/*/commands/*.out; do :; done'
    suite = cut_short(project, f"kill -INT $PPID; {seen}")
    result = project.pytest(f"{FILE}::second", f"{FILE}::third")
    assert "1 failed, 1 skipped" in result.stdout
    assert (suite.applied, suite.left) == (["first", "second"], [])


@pytest.mark.parametrize(
    ("limit", "cause"), [("--timeout=6", "pytest-timeout"), ("--tfh-deadline=8", "--tfh-deadline")]
)
def test_a_time_limit_stops_the_file(project, limit, cause):
    suite = Logging(project, {FILE: run("first", then=FOREVER) + run("second")})
    result = project.pytest(FILE, limit, "--tfh-grace=0.2")
    assert (result.returncode, cause in result.stdout, " passed" in result.stdout) == (1, True, False), result.stdout
    assert suite.left == []


def test_the_first_failure_can_stop_the_file(one_project):
    suite = Logging(one_project, {FILE: run("first", expect="other") + run("second", then=FOREVER) + run("third")})
    result = one_project.pytest(FILE, "-x", "--tfh-grace=0.2")
    assert "1 failed in" in result.stdout
    assert ("third" in suite.applied, suite.left) == (False, [])


def test_what_the_engine_fails_to_destroy_is_an_error_and_is_deleted(project):
    removing = 'run "only" {\nmodule { source = "./remover" }\n}\n'
    remover = 'resource "terraform_data" "it" {\nprovisioner "local-exec" { command = "rm seed.txt" }\n}\n'
    suite = Logging(project, {FILE: run("first") + removing, "remover/main.tf": remover})
    project.write({"seed.txt": "http://127.0.0.1:9", "seed.tf": NEEDS_SEED})
    result = project.pytest(FILE)
    assert "2 passed, 1 error" in result.stdout
    assert "cleanup after tests/a.tftest.hcl failed" in result.stdout
    assert suite.left == []


def test_a_helper_with_its_own_provider_in_another_folder_is_cleaned_up(tf, tmp_path):
    helper = f'resource "local_file" "it" {{\nfilename = "{tmp_path}/made"\ncontent = "x"\n}}\n'
    killer = 'resource "terraform_data" "it" {\nprovisioner "local-exec" { command = "kill -9 $PPID" }\n}\n'
    files = {
        "checks/setup/main.tf": helper,
        "checks/a.tftest.hcl": 'run "setup" {\nmodule { source = "./checks/setup" }\n}\nrun "it" {}\n',
    }
    with tf.workspace(hcl=killer, files=files) as ws:
        assert ws.test("checks/a.tftest.hcl", check=False).killed
        assert (tmp_path / "made").exists()
    assert not (tmp_path / "made").exists()


IMPORTING = """
variable "then" { default = "true" }
import {
  to = aws_ssm_parameter.theirs
  id = "theirs"
}
resource "aws_ssm_parameter" "theirs" {
  name  = "theirs"
  type  = "String"
  value = "changed"
}
resource "aws_ssm_parameter" "ours" {
  name  = "ours"
  type  = "String"
  value = aws_ssm_parameter.theirs.value
}
resource "terraform_data" "last" {
  depends_on = [aws_ssm_parameter.ours]
  provisioner "local-exec" { command = var.then }
}
"""


@pytest.mark.parametrize("then", ["true", "kill -9 $PPID"])
def test_what_a_run_imported_is_not_destroyed(tf, aws, then):
    aws("ssm").put_parameter(Name="theirs", Type="String", Value="as it was")
    with tf.workspace(hcl=IMPORTING, files={FILE: 'run "it" {}\n'}, vars={"then": then}) as ws:
        assert ws.test(check=False).ok == (then == "true")
    (left,) = aws("ssm").describe_parameters()["Parameters"]
    assert (left["Name"], left["Version"]) == ("theirs", 2)


def test_an_import_is_refused_where_it_cannot_be_spared(tf):
    stack = 'import {\nto = random_id.it\nid = "AAA"\n}\nresource "random_id" "it" { byte_length = 2 }\n'
    with Harness(engine=tf.engine.path, providers="native") as native:
        with pytest.raises(UsageError, match=r"imports random_id\.it, which `test` would destroy"):
            native.workspace(hcl=stack, files={FILE: 'run "it" {}\n'}).test()
        assert native.workspace(hcl=stack, files={FILE: 'run "it" {}\n'}, destroy_imported=True).test()


def test_an_import_that_a_provisioner_would_remove_is_refused(tf):
    removing = 'resource "random_id" "it" {\nprovisioner "local-exec" {\nwhen = destroy\ncommand = "true"\n}\n}\n'
    files = {FILE: 'run "it" {}\n', "inner/main.tf": removing}
    stack = 'import {\nto = module.inner.random_id.it\nid = "AAA"\n}\nmodule "inner" { source = "./inner" }\n'
    with pytest.raises(UsageError, match="would destroy, because it has a destroy-time provisioner"):
        tf.workspace(hcl=stack, files=files).test()


def test_a_sweep_that_forgets_an_object_says_why_it_could_not_delete_it(one_project, tmp_path):
    stack = PROVIDER + key("older") + key(UNDELETABLE, "depends_on = [consul_keys.older]")
    one_project.write({"main.tf": stack, FILE: 'run "it" {}\n'})
    with serving(tmp_path / "service") as service:
        assert "1 error" in one_project.pytest(FILE, env=service.env("ours")).stdout

        swept = one_project.tfharness("sweep", "--yes", "--forget-unrecorded", env=service.env("ours"))

    assert swept.returncode == 0, swept.stdout
    assert re.search("consul_keys.* is no longer reported, although it may still exist.*403", swept.stdout)
    assert list(service.keys("ours")) == [UNDELETABLE]
