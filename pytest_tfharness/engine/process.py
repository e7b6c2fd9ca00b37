"""A local process in a group of its own, and how to find it again from another process."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import psutil

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.confinement import Confinement, popen
from pytest_tfharness.engine.home import is_engine_binary

_STDIN = "/dev/stdin"
# A start time is derived from the boot time, which moves a little when the clock is set.
_START_SLACK = 1.5
_ENDINGS = (os.CLD_EXITED, os.CLD_KILLED, os.CLD_DUMPED)


class Process(Protocol):
    """A running engine, local or in a container."""

    pid: int

    @property
    def identity(self) -> dict[str, Any]:
        """What the journal needs in order to stop it after we are gone."""

    def interrupt(self) -> None: ...

    def kill(self) -> None: ...

    def wait(self) -> int:
        """Block until it exits, end whatever it left running, and return its exit code."""


class LocalProcess:
    """Its output goes to files, because an engine whose reader has died gets SIGPIPE instead of saving its state.

    One that is `held` loads, which is most of the time of a short command, and then waits for `release`. The engines
    read their CLI configuration before anything else, so it is given a pipe for that, and gets an empty one.
    """

    def __init__(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdout: Path,
        stderr: Path,
        held: bool = False,
        confinement: Confinement | None = None,
    ) -> None:
        stdin = subprocess.PIPE if held else subprocess.DEVNULL
        env = {**env, "TF_CLI_CONFIG_FILE": _STDIN} if held else env
        with stdout.open("ab") as out, stderr.open("ab") as err:
            self._child = popen(
                argv, confinement, cwd=cwd, env=env, stdin=stdin, stdout=out, stderr=err, process_group=0
            )
        self.pid = self._child.pid
        self.identity = identify(self.pid)
        self._reaping = threading.Lock()

    @property
    def has_ended(self) -> bool:
        return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE

    def release(self) -> None:
        if self._child.stdin:
            self._child.stdin.close()

    def interrupt(self) -> None:
        # To the pid alone: a provider that got the signal would drop the call in flight.
        with self._reaping, swallowed(psutil.Error):
            if self._child.returncode is None:
                _behind_wrapper(psutil.Process(self.pid)).send_signal(signal.SIGINT)

    def kill(self) -> None:
        with self._reaping:
            if self._child.returncode is None:
                kill_group(self.pid)

    def wait(self) -> int:
        await_end(self._child)
        with self._reaping:
            kill_group(self.pid)
            return self._child.wait()


def start_placeholder() -> subprocess.Popen[bytes]:
    """A process that does nothing, and that ends when we do.

    The engine cancels its calls when the process that it takes for a provider ends, and kills that if a connection
    fails. So it is told of this one.
    """
    null = subprocess.DEVNULL
    argv = ["/bin/sh", "-c", "read _"]
    return subprocess.Popen(argv, cwd="/", env={}, stdin=subprocess.PIPE, stdout=null, stderr=null, process_group=0)


def await_end(child: subprocess.Popen[bytes]) -> None:
    """Leaves it unreaped where we can: until then no other process can take its id, so its group is certainly ours."""
    if not hasattr(os, "waitid"):
        child.wait()
        return
    with swallowed(ChildProcessError):
        # macOS also answers for a child that is only stopped, as by a debugger, and does so until it goes on.
        while (found := os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)) and found.si_code not in _ENDINGS:
            time.sleep(0.05)


def can_be_held(engine: Path) -> bool:
    """Holding works through stdin, which a script around the engine may not pass on."""
    return os.path.exists(_STDIN) and is_engine_binary(engine)


def _behind_wrapper(leader: psutil.Process) -> psutil.Process:
    """The engine, where the process that we started is a script around it: a shell passes no signal on."""
    with swallowed(psutil.Error):
        if not is_engine_binary(Path(leader.exe())):
            # Parents come before their children.
            return next((p for p in leader.children(recursive=True) if is_engine_binary(Path(p.exe()))), leader)
    return leader


def kill_group(group: int) -> None:
    # macOS answers EPERM for a group of zombies.
    with swallowed(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def identify(pid: int) -> dict[str, Any]:
    """Enough to tell a child of ours from a later process with the same pid."""
    try:
        started = psutil.Process(pid).create_time()
    except psutil.Error:
        started = 0.0
    return {"pid": pid, "started": started, "session": os.getsid(0)}


def stop_orphan(identity: Mapping[str, Any], grace: float, *, interrupt: bool) -> None:
    """Stop a process, and its group, that a supervisor started before it died."""
    pid = identity["pid"]
    with swallowed(psutil.Error):
        leader = psutil.Process(pid)
        if abs(leader.create_time() - identity["started"]) > _START_SLACK:
            return
        if interrupt:
            _behind_wrapper(leader).send_signal(signal.SIGINT)
        _await_exit([leader], grace)
    members = []
    for process in psutil.process_iter():
        with swallowed(psutil.Error, OSError):
            ours = os.getpgid(process.pid) == pid and os.getsid(process.pid) == identity["session"]
            if ours and process.create_time() >= identity["started"] - _START_SLACK:
                process.kill()
                members.append(process)
    _await_exit(members, 5)


def unrecorded_processes(session: int, folders: Sequence[Path]) -> Iterator[tuple[dict[str, Any], bool]]:
    """Each process group that a dead supervisor started in `folders`, and whether its leader is an engine."""
    for process in psutil.process_iter():
        with swallowed(psutil.Error, OSError):
            leads = os.getsid(process.pid) == session and os.getpgid(process.pid) == process.pid
            if leads and any(map(Path(process.cwd()).is_relative_to, folders)):
                identity = {"pid": process.pid, "started": process.create_time(), "session": session}
                yield identity, "TF_PLUGIN_MAGIC_COOKIE" not in process.environ()


def _await_exit(processes: Sequence[psutil.Process], seconds: float) -> None:
    # psutil's own wait never returns for a zombie, and a container's PID 1 may never reap it.
    limit = time.monotonic() + seconds
    for process in processes:
        with swallowed(psutil.Error):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() >= limit:
                    return
                time.sleep(0.02)
