"""The supervisor process. It lives until its control connection closes, and then cleans up."""

from __future__ import annotations

import importlib
import os
import signal
import socket
import threading
import time
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import Home
from pytest_tfharness.supervisor.group import Group
from pytest_tfharness.supervisor.journal import Run
from pytest_tfharness.supervisor.launcher import Facilities
from pytest_tfharness.supervisor.messages import Channel
from pytest_tfharness.supervisor.service import Service


def main(start: dict[str, Any]) -> None:
    connection = socket.socket(fileno=start["socket"])
    for descriptor in (start["socket"], start["lock"]):
        os.set_inheritable(descriptor, False)

    def hang_up(*_: object) -> None:
        with swallowed(OSError):
            connection.shutdown(socket.SHUT_RD)

    # Handlers, not SIG_IGN: an engine would inherit that, and never see its interrupt.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, hang_up)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def watch_parent() -> None:
        # A process that was forked outside Python may hold the connection open after pytest has died.
        while os.getppid() == start["parent"]:
            time.sleep(0.5)
        hang_up()

    threading.Thread(target=watch_parent, daemon=True).start()
    if start["relay"]:
        # While pytest is still on its way to the first command.
        threading.Thread(target=importlib.import_module, args=["pytest_tfharness.relay.relay"]).start()
    home = Home(Path(start["runs"]), Path(start["cache"]))
    facilities = Facilities(home, Run(home.runs / start["run"]), start["grace"], start["budget"], start["relay"])
    with swallowed(OSError):
        facilities.run.session.write_text(str(os.getsid(0)))
    group = Group(start["group"], home, start["workers"], start["controller"])
    Service(Channel(connection), facilities, group).serve()
    if not group.workers:
        group.remove_if_idle()
    # Nothing is left to finalise, and pytest is waiting for us.
    os._exit(0)
