"""The socket at which the engine finds one provider, and who is at the other end of a connection to it."""

import asyncio
import json
import os
import socket
from collections.abc import Callable, Mapping
from pathlib import Path

import psutil

from pytest_tfharness.debug import log, swallowed
from pytest_tfharness.relay.descriptors import is_shortage

_RETRY_SECONDS = 0.02
_VARIABLE = "TF_REATTACH_PROVIDERS"


class ProviderSocket:
    """Gives each connection to `accepted`, or calls `on_shortage` if it has no descriptor for one. Raises OSError."""

    def __init__(self, path: Path, accepted: Callable[[socket.socket], None], on_shortage: Callable[[], None]) -> None:
        self.path = path
        self._accepted = accepted
        self._on_shortage = on_shortage
        self._loop = asyncio.get_running_loop()
        self._retry: asyncio.TimerHandle | None = None
        self._reserve: int | None = None
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.setblocking(False)
            self._socket.bind(str(path))
            self._socket.listen(socket.SOMAXCONN)
            # The engine can be told of a shortage only over a connection, so one descriptor is reserved for that.
            self._reserve = os.open(os.devnull, os.O_RDONLY)
        except OSError:
            self.close()
            raise
        self._listen()

    def close(self) -> None:
        if self._retry:
            self._retry.cancel()
        self._loop.remove_reader(self._socket)
        self._socket.close()
        self.path.unlink(missing_ok=True)
        self._release_reserve()

    def _listen(self) -> None:
        self._loop.add_reader(self._socket, self._accept)

    def _accept(self) -> None:
        try:
            connection, _ = self._socket.accept()
        except BlockingIOError:
            return
        except OSError as error:
            log.debug("cannot accept a connection from the engine: %s", error)
            if is_shortage(error):
                self._release_reserve()
                self._on_shortage()
            # The connection is still waiting, so listening on would spin.
            self._loop.remove_reader(self._socket)
            self._retry = self._loop.call_later(_RETRY_SECONDS, self._listen)
            return
        self._accepted(connection)

    def _release_reserve(self) -> None:
        if self._reserve is not None:
            os.close(self._reserve)
            self._reserve = None


class EnginePids:
    """Tells a command's engine from another that inherited its TF_REATTACH_PROVIDERS."""

    def __init__(self) -> None:
        self.started: int | None = None
        self._engines: set[int] = set()

    def is_engine(self, pid: int) -> bool:
        # An engine loads schemas before it runs anything, so nothing it starts can be the first to connect.
        if not self._engines or pid == self.started or self._run_by_wrapper(pid):
            self._engines.add(pid)
        return pid in self._engines

    def _run_by_wrapper(self, pid: int) -> bool:
        if pid in self._engines:
            return False
        with swallowed(psutil.Error):
            ancestors = {parent.pid for parent in psutil.Process(pid).parents()}
            return self.started in ancestors and self._engines.isdisjoint(ancestors)
        return False


def surroundings(pid: int, sockets: Path) -> tuple[Path, dict[str, str]]:
    """The folder and environment that a process would give its providers had it not inherited the relay."""
    try:
        process = psutil.Process(pid)
        cwd, env = Path(process.cwd()), dict(process.environ())
    except psutil.Error as error:
        raise OSError(f"cannot inspect process {pid}: {error}") from None
    with swallowed(KeyError, ValueError, TypeError, AttributeError):
        entries: Mapping[str, Mapping[str, Mapping[str, str]]] = json.loads(env.pop(_VARIABLE))
        if own := {key: e for key, e in entries.items() if Path(e["Addr"]["String"]).parent != sockets}:
            env[_VARIABLE] = json.dumps(own)
    return cwd, env
