import contextlib
import json
import os
import pty
import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest

from pytest_tfharness.cli.run import run
from pytest_tfharness.model.errors import UsageError
from tests import tools

STACK = """
resource "terraform_data" "first" {}
resource "terraform_data" "slow" {
  input = terraform_data.first.id
  provisioner "local-exec" { command = "echo $$ > started.new && mv started.new started && exec sleep 200" }
}
"""
APPLY = ["apply", "-auto-approve", "-no-color"]
LAUNCH = """
import sys
from pytest_tfharness.cli.run import run
sys.exit(run(sys.argv[3:], timeout=float(sys.argv[1]) or None, grace=float(sys.argv[2])))
"""
# Reports each interrupt, and ends when told to: a real engine cannot be asked how many it got.
COUNTER = """
import os, signal, sys
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupt\\n"))
os.write(1, b"ready\\n")
sys.stdin.readline()
sys.exit(7)
"""


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*command, timeout=0, grace=60, through=(), **options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.Popen(
            [*through, sys.executable, "-c", LAUNCH, str(timeout), str(grace), *command],
            cwd=tmp_path,
            env=tools.plain_environment(),
            start_new_session=True,
            text=True,
            **streams | options,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with process:
            if process.poll() is None:
                for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with contextlib.suppress(psutil.Error):
                        member.kill()


@pytest.fixture
def stack(tmp_path):
    folder = tmp_path / "stack"
    folder.mkdir()
    (folder / "main.tf").write_text(STACK)
    return folder


def wait_until(condition):
    limit = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < limit
        time.sleep(0.01)


def read_until(process, text):
    seen = ""
    while text not in seen:
        line = process.stdout.readline()
        assert line, seen
        seen += line
    return seen


def finish(process):
    output = process.stdout.read()
    return process.wait(), output


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_stopped_gracefully(stack):
    state = json.loads((stack / "terraform.tfstate").read_text())
    assert "first" in [resource["name"] for resource in state["resources"]]
    assert sorted(os.listdir(stack)) in (
        ["main.tf", "started", "terraform.tfstate"],
        ["main.tf", "started", "terraform.tfstate", "terraform.tfstate.backup"],
    )


def as_pid_1(*options):
    user = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    return ["unshare", *user, "--pid", "--fork", *options]


@pytest.mark.parametrize(("script", "code"), [("exit 0", 0), ("exit 2", 2), ("kill -TERM $$", 143)])
def test_the_exit_code_is_passed_on(start, script, code):
    assert finish(start("sh", "-c", script)) == (code, "")


def test_input_and_both_outputs_pass_through_whole(start):
    process = start("sh", "-c", "echo warning >&2; cat", stderr=subprocess.PIPE)
    text = "a line\n" * 200_000
    assert process.communicate(text) == (text, "warning\n")


def test_a_command_that_cannot_start_is_explained(start, tmp_path):
    assert finish(start("no-such-tool")) == (127, "tfharness: cannot run 'no-such-tool': command not found\n")
    (tmp_path / "plain").touch()
    assert finish(start("./plain")) == (126, "tfharness: cannot run './plain': Permission denied\n")


def test_an_empty_time_limit_is_refused_before_the_command_starts(one_project):
    result = one_project.tfharness("run", "--timeout", "", "--", "touch", "started")
    assert (result.returncode, "is not a duration" in result.stdout) == (2, True)
    assert not (one_project.folder / "started").exists()


def test_no_command_is_a_usage_error():
    with pytest.raises(UsageError, match="no command"):
        run([], timeout=None, grace=1)


def test_any_number_of_signals_become_one_interrupt(start):
    process = start(sys.executable, "-c", COUNTER)
    read_until(process, "ready")
    process.send_signal(signal.SIGHUP)
    read_until(process, "interrupt\n")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) * 5:
        process.send_signal(number)
        os.killpg(process.pid, number)
    output = read_until(process, "already stopping")
    process.stdin.close()
    code, rest = finish(process)
    assert code == 7
    assert "interrupt\n" not in output + rest


def test_the_timer_interrupts_even_when_sigint_was_inherited_as_ignored(start):
    code, output = finish(start("sleep", "200", timeout=0.1, through=["sh", "-c", 'trap "" INT; exec "$@"', "-"]))
    assert code == 124
    assert "the time limit of 0.1s is up" in output
    assert "stopped with exit code 130" in output


def test_what_the_command_leaves_running_is_ended(start):
    code, output = finish(start("sh", "-c", "sleep 200 & echo $!"))
    assert code == 0
    assert is_gone(int(output))


def test_a_terminated_apply_saves_its_state(start, engine_path, stack):
    process = start(engine_path, "-chdir=stack", *APPLY)
    wait_until((stack / "started").exists)
    os.killpg(process.pid, signal.SIGTERM)
    code, output = finish(process)
    assert code == 1
    assert "received SIGTERM" in output
    assert "Interrupt received" in output
    assert_stopped_gracefully(stack)
    assert is_gone(int((stack / "started").read_text()))


def test_the_engine_inside_a_script_gets_the_interrupt(start, engine_path, stack, tmp_path):
    wrapper = tmp_path / "terraform"
    wrapper.write_text(f'#!/bin/sh\ncd stack\n{shlex.quote(str(engine_path))} "$@"\necho "after $?"\nexit 9\n')
    wrapper.chmod(0o755)
    process = start(wrapper, *APPLY)
    wait_until((stack / "started").exists)
    process.send_signal(signal.SIGINT)
    code, output = finish(process)
    assert code == 9
    assert "after 1" in output
    assert_stopped_gracefully(stack)


def test_the_engine_outlives_the_reader_of_its_output(start, engine_path, stack):
    process = start(engine_path, "-chdir=stack", *APPLY)
    process.stdout.close()
    wait_until((stack / "started").exists)
    process.terminate()
    assert process.wait() == 1
    assert_stopped_gracefully(stack)


def test_the_engine_stops_gracefully_when_tfharness_is_killed(start, engine_path, stack):
    process = start(engine_path, "-chdir=stack", *APPLY)
    wait_until((stack / "started").exists)
    os.killpg(process.pid, signal.SIGKILL)
    assert "tfharness was killed" in finish(process)[1]
    assert_stopped_gracefully(stack)


def test_a_state_torn_by_the_kill_is_put_back(start, stack):
    state = stack / "terraform.tfstate"
    state.write_text('{"serial": 4}')
    script = "trap '' INT; : > stack/terraform.tfstate; echo torn; sleep 200"
    process = start("sh", "-c", script, "-chdir=stack", grace=0.1)
    read_until(process, "torn")
    process.terminate()
    code, output = finish(process)
    assert code == 137
    assert "has been put back" in output
    assert state.read_text() == (stack / "terraform.tfstate.last-good").read_text() == '{"serial": 4}'


def test_on_a_terminal_the_prompt_is_answered_and_ctrl_c_is_graceful(start, engine_path, stack):
    keyboard, terminal = pty.openpty()
    take_terminal = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    process = start(engine_path, "-chdir=stack", "apply", stdin=terminal, through=[sys.executable, "-c", take_terminal])

    def read_screen_until(text):
        screen = b""
        while text not in screen:
            screen += os.read(keyboard, 4096)

    try:
        read_screen_until(b"Enter a value")
        os.write(keyboard, b"yes\n")
        wait_until((stack / "started").exists)
        os.write(keyboard, b"\x03\x03\x03")
        read_screen_until(b"stopped with exit code 1")
        assert process.wait() == 1
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert_stopped_gracefully(stack)


if sys.platform == "linux":

    @pytest.mark.parametrize("proc", [["--mount-proc"], []], ids=["own-proc", "foreign-proc"])
    def test_as_pid_1_a_signal_stops_the_engine_gracefully(start, engine_path, stack, proc):
        process = start(engine_path, "-chdir=stack", *APPLY, through=as_pid_1(*proc))
        wait_until((stack / "started").exists)
        psutil.Process(process.pid).children()[0].terminate()
        assert finish(process)[0] == 1
        assert_stopped_gracefully(stack)

    def test_as_pid_1_orphans_are_reaped(start):
        script = "orphan=$(sh -c 'true & echo $!'); while [ -e /proc/$orphan ]; do sleep 0.01; done"
        assert finish(start("sh", "-c", script, timeout=60, through=as_pid_1("--mount-proc"))) == (0, "")
