"""What the workspaces of one run share."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol
from weakref import WeakValueDictionary

from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.process import identify
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.settings import Settings
from pytest_tfharness.model.state import State
from pytest_tfharness.relay.wire.sockets import SocketFolder
from pytest_tfharness.supervisor.spare_engines import SpareEngines

if TYPE_CHECKING:
    from pytest_tfharness.relay.relay import Relay


class LastRead(Protocol):
    def as_last_read(self) -> State: ...


@dataclass
class RunContext:
    home: Home
    journal: RunFolder
    settings: Settings
    # Gives the runs of all the xdist workers.
    peers: Callable[[], list[RunFolder]] = list
    # By the workspace's id. Only the engine can read a real backend or an encrypted state, so these have no file.
    readers: WeakValueDictionary[str, LastRead] = field(default_factory=WeakValueDictionary)
    # What features must remember after a workspace has gone, each under a class of its own.
    features: dict[type, Any] = field(default_factory=dict)
    _relay: Relay | None = None
    _private: SocketFolder | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.spare_engines = SpareEngines(self.journal.folder, self.new_private_path)

    def relay(self) -> Relay:
        with self._lock:
            if not self._relay:
                from pytest_tfharness.relay.relay import Relay

                self._relay = Relay(
                    self.home.schemas,
                    launched=lambda pid: self.journal.note_process(str(pid), identify(pid), engine=False),
                    ended=lambda pid: self.journal.forget_process(str(pid)),
                )
            return self._relay

    def new_private_path(self) -> Path:
        """In a folder that ends with the run. It is outside the journal, whose links an archiver may follow."""
        with self._lock:
            self._private = self._private or SocketFolder()
            return self._private.new_path()

    def discard_spares(self, root: Path) -> None:
        if self._relay:
            self._relay.discard(root)

    def close(self) -> None:
        self.spare_engines.close()
        if self._relay:
            self._relay.close()
        if self._private:
            self._private.close()
