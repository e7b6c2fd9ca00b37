"""A provider's operating-system process: its group, its handshake line, and what it printed before it ended."""

from __future__ import annotations

import asyncio
import fcntl
import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.confinement import popen
from pytest_tfharness.engine.process import await_end, kill_group
from pytest_tfharness.relay.processes.launch import Launch

_GO_PLUGIN_ENVIRONMENT = {
    "TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    "PLUGIN_PROTOCOL_VERSIONS": "5,6",
    "PLUGIN_MIN_PORT": "10000",
    "PLUGIN_MAX_PORT": "25000",
}
_KEPT = 64 * 1024
_PIPE_SIZE = 256 * 1024
# Providers log dozens of lines for each call. Waking for every one would cost more than relaying the call.
_READ_EVERY_SECONDS = 0.01
_PANIC = re.compile(rb"\n(?:panic|fatal error): ")


@dataclass(frozen=True)
class Observers:
    """Each is called with the pid of a provider's process."""

    launched: Callable[[int], None]
    ended: Callable[[int], None]


class ProviderProcess:
    """Starts the process. Raises OSError or ValueError if the binary cannot be run."""

    def __init__(self, launch: Launch, sockets: Path, observers: Observers) -> None:
        self._loop = asyncio.get_running_loop()
        self.first_line: asyncio.Future[str] = self._loop.create_future()
        self.exited = asyncio.Event()
        self._stdout = b""
        self._stderr = b"\n"
        self.panicked = False
        self._reaping = threading.Lock()
        self._process = popen(
            [launch.binary],
            launch.confinement,
            cwd=launch.cwd,
            env={**launch.env, **_GO_PLUGIN_ENVIRONMENT, "PLUGIN_UNIX_SOCKET_DIR": str(sockets)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,
        )
        assert self._process.stdout is not None
        assert self._process.stderr is not None
        self._pipes = {self._process.stdout: self._take_stdout, self._process.stderr: self._take_stderr}
        for pipe in self._pipes:
            os.set_blocking(pipe.fileno(), False)
            self._listen(pipe)
        if hasattr(fcntl, "F_SETPIPE_SZ"):
            with swallowed(OSError):
                fcntl.fcntl(self._process.stderr, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
        threading.Thread(target=self._watch, args=(observers,), name="provider", daemon=True).start()

    def kill(self) -> None:
        with self._reaping:
            if self._process.returncode is None:
                kill_group(self._process.pid)

    def exit_report(self) -> str:
        """The panic; failing that, how the process ended and what it printed last besides its log."""
        if self.panicked:
            return self._stderr.decode(errors="replace")
        code = self._process.returncode or 0
        how = f"exited with status {code}" if code >= 0 else f"was ended by signal {-code}"
        if code < 0:
            how += f" ({signal.strsignal(-code)})"
        # The first line may have lost its start.
        lines = self._stderr.decode(errors="replace").split("\n")[1:]
        plain = [line[:500] for line in lines if line.strip() and not line.startswith("{")]
        return "\n".join([f"the process {how}", *plain[-10:]])

    def _watch(self, observers: Observers) -> None:
        pid = self._process.pid
        # Whatever becomes of the journal, the process must still be reaped.
        with swallowed(Exception):
            observers.launched(pid)
        await_end(self._process)
        with self._reaping:
            kill_group(pid)
            self._process.wait()
        with swallowed(Exception):
            observers.ended(pid)
        with swallowed(RuntimeError):
            self._loop.call_soon_threadsafe(self._finish)

    def _finish(self) -> None:
        for pipe in self._pipes:
            self._read(pipe)
            self._loop.remove_reader(pipe)
            pipe.close()
        self._pipes = {}
        if not self.first_line.done():
            self.first_line.set_result(self._stdout.decode(errors="replace").strip())
        self.exited.set()

    def _listen(self, pipe: IO[bytes]) -> None:
        if not pipe.closed:
            self._loop.add_reader(pipe, self._read, pipe)

    def _read(self, pipe: IO[bytes]) -> None:
        try:
            data = os.read(pipe.fileno(), _PIPE_SIZE)
        except BlockingIOError:
            return
        if len(data) < _KEPT // 4:
            self._loop.remove_reader(pipe)
            if data:
                self._loop.call_later(_READ_EVERY_SECONDS, self._listen, pipe)
        self._pipes[pipe](data)

    def _take_stdout(self, data: bytes) -> None:
        if not self.first_line.done():
            self._stdout += data
            if b"\n" in data or len(self._stdout) > _KEPT:
                self.first_line.set_result(self._stdout.partition(b"\n")[0].decode(errors="replace").strip())

    def _take_stderr(self, data: bytes) -> None:
        text = self._stderr + data
        if not self.panicked and (panic := _PANIC.search(text, max(len(self._stderr) - 16, 0))):
            self.panicked, text = True, text[panic.start() + 1 :]
        self._stderr = text[:_KEPT] if self.panicked else text[-4096:]
