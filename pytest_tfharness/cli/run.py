"""`tfharness run`: one command in the foreground, stopped gracefully by a timer or a signal.

The process that the user started only passes signals on and reaps. The supervision runs in a fork with a
session of its own, so that the engine is stopped gracefully even when the first is killed outright.
"""

from __future__ import annotations

import math
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

from pytest_tfharness.cli.run_output import open_streams
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import remove_tree, write_atomically
from pytest_tfharness.engine.process import kill_group
from pytest_tfharness.engine.statefile import LastGoodState, local_state_path, selected_workspace
from pytest_tfharness.model.durations import format_duration
from pytest_tfharness.model.errors import UsageError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_SIGNALS = (*_STOP_SIGNALS, signal.SIGTSTP)
_ENGINE_NAME = re.compile(r"(terraform|tofu|opentofu)([-_.]?v?[0-9].*)?")
_TIMED_OUT, _OUR_FAULT, _CANNOT_RUN, _NOT_FOUND = 124, 125, 126, 127
_TICK_SECONDS = 0.25
_STALLED_READER_SECONDS = 5.0


def run(command: Sequence[str], *, timeout: float | None, grace: float) -> int:
    """Run `command` and return the exit code to end with. It takes this process's signals over for good."""
    if not command:
        raise UsageError("there is no command to run.\n  Give one after --, as in: tfharness run -- tofu apply")
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)  # A closed standard stream must not become one of our pipes.
    os.close(descriptor)
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    # Unlike an ignored signal, a handled one is reset to its default in the command.
    for number in _SIGNALS:
        signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    lifeline, signals = os.pipe()
    supervisor = os.fork()
    if supervisor == 0:
        code = _OUR_FAULT
        try:
            os.close(signals)
            os.setsid()
            code = _Supervision(command, timeout, grace, lifeline).finish()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(code)
    _write_signals_to(signals)
    while True:
        pid, status = os.wait()  # As PID 1 we inherit every orphan.
        if pid == supervisor:
            # Python restores the default handlers as it exits, and a late signal would replace the code.
            signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
            return _shell_code(os.waitstatus_to_exitcode(status))


def _write_signals_to(descriptor: int) -> None:
    os.set_blocking(descriptor, False)
    signal.set_wakeup_fd(descriptor, warn_on_full_buffer=False)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _shell_code(code: int) -> int:
    return 128 - code if code < 0 else code


class _Supervision:
    def __init__(self, command: Sequence[str], timeout: float | None, grace: float, lifeline: int) -> None:
        self._command, self._timeout, self._grace = command, timeout, grace
        own_signals, sink = os.pipe()
        signal.signal(signal.SIGCHLD, lambda *_: None)
        _write_signals_to(sink)
        self._signal_sources = [lifeline, own_signals]
        self._stdout, self._stderr = open_streams()
        self._streams = {self._stdout, self._stderr}
        self._states = _LocalStates(self._say)
        self._kill_at: float | None = None
        self._interrupted: set[psutil.Process] = set()
        self._command_interrupted = False
        self._next_reminder = 0.0

    def finish(self) -> int:
        try:
            code = self._run()
        finally:
            self._states.discard()
        self._flush()
        return code

    def _run(self) -> int:
        self._states.watch(_chdir_of(self._command), os.environ)
        self._states.capture()
        try:
            # A session, not just a group: a background group that reads the terminal would be stopped, and
            # a foreground one would get every Ctrl-C. Inherited descriptors stay open for `<(...)`.
            child = subprocess.Popen(
                self._command,
                stdout=self._stdout.sink,
                stderr=self._stderr.sink,
                start_new_session=True,
                close_fds=False,
            )
        except OSError as error:
            absent = isinstance(error, FileNotFoundError)
            cause = "command not found" if absent and os.sep not in self._command[0] else error.strerror
            self._say(f"cannot run {self._command[0]!r}: {cause}")
            return _NOT_FOUND if absent else _CANNOT_RUN
        try:
            timed_out, killed = self._supervise(child)
        finally:
            _kill_session(child.pid)
        code = _shell_code(child.wait())
        for stream in self._streams:
            stream.pump()
        if killed or code > 128:
            self._states.rescue()
        if killed:
            self._say("killed. A lock may still be held, and work in progress may be missing from the state.")
            code = code or 128 + signal.SIGKILL
        elif self._kill_at is not None:
            self._say(f"the command stopped with exit code {code}")
        return _TIMED_OUT if timed_out else code

    def _supervise(self, child: subprocess.Popen[bytes]) -> tuple[bool, bool]:
        """Wait for the command to end or the grace to run out. Returns (timer fired, grace ran out)."""
        deadline = math.inf if self._timeout is None else time.monotonic() + self._timeout
        timed_out = False
        while True:
            exited = child.poll() is not None
            engines = _engines_in(child.pid)
            if exited and not engines:
                return timed_out, False
            if self._kill_at is None and exited:
                self._stop("the command ended and left an engine running")
            elif self._kill_at is None and time.monotonic() >= deadline:
                timed_out = True
                self._stop(f"the time limit of {format_duration(self._timeout or 0)} is up")
            if self._kill_at is not None:
                self._interrupt(child, engines)
            for engine in engines:
                with swallowed(psutil.Error):
                    self._states.watch(Path(engine.cwd()), engine.environ())
            self._states.capture()
            if self._kill_at is not None and time.monotonic() >= self._kill_at:
                self._say(f"still running {format_duration(self._grace)} after the interrupt")
                self._states.capture(patience=0.2)
                return timed_out, True
            self._listen(min(time.monotonic() + _TICK_SECONDS, self._kill_at or deadline))

    def _listen(self, until: float) -> None:
        """Pass output on until that time, or until a signal arrives."""
        outputs = {stream.source: stream for stream in self._streams if stream.source is not None}
        while True:
            left = max(until - time.monotonic(), 0)
            ready = select.select([*outputs, *self._signal_sources], [], [], left)[0]
            for source in ready:
                if source in outputs:
                    outputs[source].pump()
                else:
                    self._read_signals(source)
            if not left or not outputs.keys() >= set(ready):
                return

    def _read_signals(self, source: int) -> None:
        numbers = os.read(source, 4096)
        if not numbers:
            self._signal_sources.remove(source)
            self._stop("tfharness was killed")
        for number in numbers:
            if number in _STOP_SIGNALS:
                self._stop(f"received {signal.Signals(number).name}")
            elif number == signal.SIGTSTP:
                self._say("a supervised command cannot be suspended. Ctrl-C stops it gracefully.")

    def _stop(self, reason: str) -> None:
        now = time.monotonic()
        if self._kill_at is None:
            self._kill_at = now + self._grace
            self._say(f"{reason}: interrupting once, then waiting up to {format_duration(self._grace)}")
        elif now >= self._next_reminder:
            self._next_reminder = now + 1
            left = format_duration(max(self._kill_at - now, 0))
            self._say(f"{reason}: already stopping, {left} left. A second interrupt could erase the state.")

    def _interrupt(self, child: subprocess.Popen[bytes], engines: Sequence[psutil.Process]) -> None:
        # A wrapper is not signalled: a shell would not pass the signal on, and others would add a second one.
        for engine in engines:
            if engine not in self._interrupted:
                self._interrupted.add(engine)
                with swallowed(psutil.Error):
                    engine.send_signal(signal.SIGINT)
                    if engine.pid != child.pid:
                        self._say(f"interrupted {engine.name()} (pid {engine.pid}), which the command started")
        if not self._interrupted and not self._command_interrupted:
            self._command_interrupted = True
            child.send_signal(signal.SIGINT)

    def _flush(self) -> None:
        """Wait for a slow reader, but not for ever once we have been asked to stop."""
        for stream in self._streams:
            stream.close()
        give_up = math.inf
        while not all(stream.delivered(_TICK_SECONDS) for stream in self._streams):
            self._listen(0)
            if self._kill_at is not None:
                give_up = min(give_up, time.monotonic() + _STALLED_READER_SECONDS)
            if time.monotonic() >= give_up:
                return

    def _say(self, message: str) -> None:
        self._stderr.write(os.fsencode(f"tfharness: {message}\n"))


class _LocalStates:
    """The last whole content of each local state that the command works on."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._states: dict[Path, LastGoodState] = {}

    def watch(self, root: Path, env: Mapping[str, str]) -> None:
        path = Path(os.path.realpath(local_state_path(root, selected_workspace(root, env))))
        if path in self._states or not os.path.exists(path):
            return
        # Beside the state only where there is no temporary folder, as in a read-only container.
        for parent in (None, path.parent):
            with swallowed(OSError):
                folder = Path(tempfile.mkdtemp(prefix=".tfharness-", dir=parent))
                self._states[path] = LastGoodState(path, folder / path.name)
                return

    def capture(self, patience: float = 0.0) -> None:
        for state in self._states.values():
            state.capture(patience)

    def rescue(self) -> None:
        self.capture()
        for path, state in list(self._states.items()):
            if not (path.exists() and state.copy.exists()):
                continue
            kept = path.with_name(f"{path.name}.last-good")
            try:
                if state.repair():
                    self._say(f"{path} was torn, so its last whole content has been put back")
                write_atomically(kept, state.copy.read_bytes())
            except OSError as error:
                self._say(f"cannot write to {path.parent}: {error.strerror}")
                kept = self._states.pop(path).copy
            self._say(f"a copy of the last good state is at {kept}")

    def discard(self) -> None:
        for state in self._states.values():
            remove_tree(state.copy.parent)


def _chdir_of(command: Sequence[str]) -> Path:
    return Path(next((word.removeprefix("-chdir=") for word in command if word.startswith("-chdir=")), "."))


def _members(session: int) -> list[psutil.Process]:
    if sys.platform == "linux" and os.path.realpath("/proc/self") != f"/proc/{os.getpid()}":
        return []  # /proc is missing, or shows the ids of another PID namespace.
    members = []
    for pid in psutil.pids():
        with swallowed(psutil.Error, OSError):
            if os.getsid(pid) == session and (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


def _engines_in(session: int) -> list[psutil.Process]:
    """The engines in the command's session, less those that another engine started."""
    ancestors = {}
    for process in _members(session):
        with swallowed(psutil.Error):
            # Not the process's name, which a wrapper script called `terraform` has too.
            programs = [process.exe(), *process.cmdline()[:1]]
            if any(_ENGINE_NAME.fullmatch(os.path.basename(program)) for program in programs):
                ancestors[process] = process.parents()
    return [engine for engine, parents in ancestors.items() if ancestors.keys().isdisjoint(parents)]


def _kill_session(session: int) -> None:
    kill_group(session)
    limit = time.monotonic() + 5
    while (members := _members(session)) and time.monotonic() < limit:
        for process in members:
            with swallowed(psutil.Error):
                process.kill()
        time.sleep(0.01)
