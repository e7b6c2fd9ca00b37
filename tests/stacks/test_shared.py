import re
import socket
import sys

import pytest

from pytest_tfharness import Harness, UsageError
from tests.engine_turns import on_one_engine
from tests.project import passed, until
from tests.stack_texts import LOGGED, PET

CONFTEST = """
import os
import pathlib
import pytest

HERE = pathlib.Path(__file__).parent

def note(word):
    with (HERE / "log").open("a") as file:
        print(word, file=file)

@pytest.fixture(scope="session")
def service():
    yield
    note(f"service-stops-{os.getpid()}")

@pytest.fixture(scope="session")
def net(tf, service):
    command = os.environ.get("ON_CREATE", "true")
    return tf.shared("net", HERE / "logged", vars={"log": str(HERE / "log"), "name": "net", "command": command})
"""

USERS = """
import os
import pathlib
import pytest
from conftest import HERE, note

@pytest.mark.parametrize("number", range(8))
def test_user(net, number):
    assert net.outputs["name"] == "net"
    assert "-net" not in (HERE / "log").read_text()
    note("used")
"""


# A provisioner's parent is the engine, whose parent is the supervisor, whose parent is the worker.
ON_WORKER = f'{sys.executable} -c "import psutil; worker = psutil.Process($PPID).parent().parent(); %s"'


@pytest.fixture
def run(one_project):
    def run(*args, tests="", env=None):
        one_project.write({"conftest.py": CONFTEST, "logged/main.tf": LOGGED, "test_it.py": USERS + tests})
        result = one_project.pytest(*args, env=env)
        log = one_project.folder / "log"
        return result, log.read_text().split() if log.exists() else []

    return run


def once(project, log):
    """Created before its first user and destroyed after its last, with nothing left over."""
    assert [word for word in log if not word.startswith("service")] == ["+net", *["used"] * log.count("used"), "-net"]
    until(lambda: not project.processes(), "the processes to end")
    assert project.workspaces() == []


@on_one_engine
def test_applied_and_destroyed_once_under_four_workers_while_the_appliers_service_is_up(project):
    project.write({"conftest.py": CONFTEST, "logged/main.tf": LOGGED, "test_it.py": USERS})
    applier = project.folder / "applier"
    passed(project.pytest("-n", "4", env={"ON_CREATE": f"{ON_WORKER % 'print(worker.pid)'} > {applier}"}), 8)
    once(project, log := (project.folder / "log").read_text().split())
    assert list(project.home.glob("runs/*/*")) == []
    assert log.index("-net") < log.index(f"service-stops-{applier.read_text().strip()}")


CRASH_AFTER_APPLY = """
@pytest.fixture(autouse=True)
def crash_the_applier(net):
    if not net._runner.state.borrowed:
        os._exit(1)
"""


@pytest.mark.parametrize("workers", ["1", "4"])
def test_once_although_the_worker_that_applied_it_crashes(one_project, run, workers):
    result, log = run("-n", workers, tests=CRASH_AFTER_APPLY)
    assert "1 failed, 7 passed" in result.stdout, result.stdout
    once(one_project, log)


def test_a_service_that_the_controller_starts_outlives_the_stack_even_after_a_crash(one_project, run):
    hooks = """
        def pytest_unconfigure(config):
            if not hasattr(config, "workerinput"):
                open("log", "a").write("service-of-the-controller-stops")
        """
    one_project.write({"services.py": hooks})
    _, log = run("-n", "2", "-p", "services", tests=CRASH_AFTER_APPLY)
    assert (log.count("-net"), log[-1]) == (1, "service-of-the-controller-stops")


def test_once_although_its_worker_crashes_in_the_middle_of_the_apply(one_project, run):
    result, log = run("-n", "4", env={"ON_CREATE": ON_WORKER % "worker.kill()"})
    assert "1 failed, 7 passed" in result.stdout, result.stdout
    once(one_project, log)


@pytest.mark.parametrize(
    ("args", "tests"),
    [
        (["-x"], "def test_fails(net): assert False\ndef test_after(net): ..."),
        (["-k", "not 3"], "@pytest.mark.skip\ndef test_skipped(net): ...\ndef test_unrelated(): ..."),
    ],
    ids=["stopped by -x", "skipped and deselected"],
)
def test_once_although_not_every_user_runs(one_project, run, args, tests):
    once(one_project, run("-n", "2", *args, tests=tests)[1])


def test_never_applied_if_nobody_runs(run):
    result, log = run("-n", "2", "-k", "unrelated", tests="def test_unrelated(): ...")
    passed(result)
    assert log == []


def test_a_failed_apply_fails_each_user_with_the_same_cause_and_is_not_run_again(one_project, run):
    result, log = run("-n", "2", "-rE", env={"ON_CREATE": "echo attempt >> $LOG; exit 3"})
    assert "8 errors" in result.stdout
    assert len(re.findall(r"^E .*TerraformError: apply of stack \"net\" failed", result.stdout, re.M)) == 8
    assert [word for word in log if not word.startswith("service")] == ["attempt", "-net"]


@on_one_engine
def test_a_shared_stack_is_read_only_and_has_one_definition(tf):
    with Harness(engine=tf.engine.path) as own:
        pet = own.shared("pet", hcl=PET, vars={"length": 3})
        assert own.shared("pet", hcl=PET, vars={"length": 3}) is pet
        pet.assert_idempotent()
        for change in (pet.apply, pet.destroy, pet.twin, lambda: pet.run("state", "rm", "random_pet.name")):
            with pytest.raises(UsageError, match="read-only"):
                change()
        with pytest.raises(UsageError, match=r"first defined by .* with different vars"):
            own.shared("pet", hcl=PET, vars={"length": 4})
        with pytest.raises(UsageError, match="would outlive"):
            own.shared("other", hcl=PET, needs=own.workspace(hcl=PET))
    assert not pet.path.exists()


def test_stacks_on_top_of_a_shared_one_go_first_in_every_worker(one_project, run):
    tests = """
@pytest.mark.parametrize("number", range(2))
def test_on_top(tf, net, number):
    def variables(name, under):
        return {"log": str(HERE / "log"), "name": name, "upstream": under.ref("name")}

    middle = tf.shared("middle", "logged", vars=variables("middle", net))
    middle.assert_idempotent()
    tf.apply_all(tf.workspace("logged", vars=variables("top", middle)))
"""
    result, log = run("-n", "2", "-k", "on_top", tests=tests)
    passed(result, 2)
    changes = [word for word in log if word[0] in "+-"]
    assert (changes[:2], changes[-2:], len(changes)) == (["+net", "+middle"], ["-middle", "-net"], 8)


def test_a_shared_stack_on_top_of_another_workers_outlives_its_own_worker(one_project, run):
    tests = """
def test_crosswise(tf, request, worker_id):
    def middle():
        under = request.getfixturevalue("net").ref("name")
        return tf.shared("middle", "logged", vars={"log": str(HERE / "log"), "name": "middle", "upstream": under})

    if worker_id == "gw1":
        tf.eventually((HERE / "net-is-up").exists, timeout=100)
        middle()
    else:
        request.getfixturevalue("net")
        (HERE / "net-is-up").touch()
        home = pathlib.Path(os.environ["TFH_HOME"])
        tf.eventually(lambda: list(home.glob("runs/groups/*/members/supervisor-*.left")), timeout=100)
        assert middle().outputs["name"] == "middle"
"""
    result, log = run("-n", "2", "--dist=each", "-k", "crosswise", tests=tests)
    passed(result, 2)
    assert [word for word in log if word[0] in "+-"] == ["+net", "+middle", "-middle", "-net"]


ON_ANOTHER_WORKERS = """
def test_leaning(tf, request, worker_id):
    def on(under, name):
        upstream = under.outputs["id"] if os.environ["BY"] == "hand" else under.ref("name")
        return {"log": str(HERE / "log"), "name": name, "upstream": upstream}

    # Each worker's stack leans on one of the other's, so neither worker's can all go first.
    if worker_id == "gw1":
        tf.eventually((HERE / "net-is-up").exists, timeout=100)
    net = request.getfixturevalue("net")
    (HERE / "net-is-up").touch()
    if worker_id == "gw0":
        tf.eventually((HERE / "middle-is-up").exists, timeout=100)
    middle = tf.shared("middle", "logged", vars=on(net, "middle"))
    (HERE / "middle-is-up").touch()
    if worker_id == "gw0":
        tf.workspace("stubborn", vars=on(middle, "top")).apply()
        assert False
"""


@pytest.mark.parametrize("by", ["reference", "hand"])
@pytest.mark.parametrize("keep", ["never", "failed"])
def test_shared_stacks_stay_for_what_another_worker_leaves_and_are_swept_after_it(one_project, run, keep, by):
    one_project.write({"logged/id.tf": 'output "id" { value = terraform_data.it.id }'})
    allowed = one_project.folder / "allowed"
    one_project.write({"stubborn/main.tf": LOGGED.replace('"echo \\"-', f'"test -e {allowed} && echo \\"-')})
    flags = ("-n", "2", "--dist=each", "-k", "leaning", f"--tfh-keep={keep}")
    _, log = run(*flags, tests=ON_ANOTHER_WORKERS, env={"BY": by})
    assert [word for word in log if word[0] in "+-"] == ["+net", "+middle", "+top"]

    assert one_project.tfharness("sweep", "--yes").returncode == 1
    allowed.touch()
    assert one_project.tfharness("sweep", "--yes").returncode == 0

    log = (one_project.folder / "log").read_text().split()
    assert [word for word in log if word[0] == "-"] == ["-top", "-middle", "-net"]


STUCK = '''
def test_stuck(tf):
    tf.workspace(hcl="""
      resource "terraform_data" "stuck" {
        provisioner "local-exec" {
          when    = destroy
          command = "false"
        }
      }""").apply()
    os._exit(1)
'''


def test_a_crashed_workers_failed_cleanup_reaches_the_summary(run):
    result, _ = run("-n", "1", "-k", "stuck", tests=STUCK)
    assert "1 failed, 1 error" in result.stdout
    assert re.search(r"CleanupFailed: teardown of .*\n  terraform_data\.stuck", result.stdout)


def test_socket_workers_share_once_per_host_and_report_failed_cleanup(one_project, run, tmp_path):
    """Each socket server stands for a host, by having a TFH_HOME of its own."""
    hosts = []
    for name in ("east", "west"):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        (tmp_path / name).mkdir()
        (tmp_path / name / "cache").symlink_to(one_project.home / "cache")
        env = {"TFH_HOME": str(tmp_path / name), "PYTHONUNBUFFERED": "1"}
        hosts.append((address, one_project.start("execnet.script.socketserver", address, env=env)))
    try:
        for _, server in hosts:
            until(lambda server=server: "Entering Accept loop" in server.log.read_text(), "the socket server")
        workers = [f"--tx=socket={address}//chdir={one_project.folder}" for address, _ in hosts]
        tests = STUCK.replace("tf.workspace(hcl", 'tf.shared("stuck", hcl').replace(".apply()\n    os._exit(1)", "")
        result, log = run("--dist=each", *workers, "-k", "stuck or 0", tests=tests)
    finally:
        for _, server in hosts:
            server.kill()
    assert (log.count("+net"), log.count("-net")) == (2, 2), result.stdout
    assert (result.returncode, "2 errors" in result.stdout) == (1, True), result.stdout
    for name in ("east", "west"):
        assert f"TFH_HOME={tmp_path / name} tfharness sweep" in result.stdout
