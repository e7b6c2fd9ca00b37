"""A provider's local build, started in debug mode for workspaces to attach to."""

from __future__ import annotations

import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.engine.process import LocalProcess, identify, stop_orphan
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.relay.reattach import debug_command, read_announcement

_STARTUP_TIME = 120.0


class Debuggee:
    def __init__(self, run: RunFolder, name: str, binary: Path, delve_port: int | None, env: Mapping[str, str]) -> None:
        self._run = run
        self._provider: dict[str, Any] = {}
        self._log = private_folder(run.folder / "providers") / f"{name}.log"
        argv = debug_command(binary, delve_port=delve_port)
        try:
            self._process = LocalProcess(argv, cwd=self._log.parent, env=env, stdout=self._log, stderr=self._log)
        except OSError as error:
            raise UsageError(f"cannot start {argv[0]}: {error.strerror}.") from None
        run.note_process(str(self._process.pid), self._process.identity, engine=False)
        self._waiter = threading.Thread(target=self._process.wait, daemon=True)
        self._waiter.start()

    def announcement(self) -> dict[str, Any]:
        """The reattach entries that it prints once it is listening."""
        limit = time.monotonic() + _STARTUP_TIME
        while not (entries := read_announcement(said := self._log.read_text("utf-8", "replace"))):
            if not self._waiter.is_alive() or time.monotonic() > limit:
                self.stop()
                raise UsageError(
                    "the provider printed no TF_REATTACH_PROVIDERS line. Does its main() take -debug?"
                    f"\n  It said: {said.strip()[-500:] or 'nothing'}"
                )
            self._waiter.join(0.01)
        self._announced = next(iter(entries.values()))
        # Under delve the provider is in a process group of its own.
        self._provider = identify(self._announced["Pid"])
        self._run.note_process(f"debugged-{self._provider['pid']}", self._provider, engine=False)
        return entries

    def stop(self) -> None:
        # An interrupt first: it makes the provider remove its socket, and delve end its target.
        self._process.interrupt()
        self._waiter.join(5)
        self._process.kill()
        self._waiter.join()
        self._run.forget_process(str(self._process.pid))
        if self._provider:
            stop_orphan(self._provider, 0, interrupt=False)
            self._run.forget_process(f"debugged-{self._provider['pid']}")
            if self._announced["Addr"]["Network"] == "unix":
                Path(self._announced["Addr"]["String"]).unlink(missing_ok=True)
