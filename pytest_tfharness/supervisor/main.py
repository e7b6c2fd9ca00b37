"""The supervisor process. It lives until its control connection closes, and then tears everything down."""

from __future__ import annotations

import importlib
import os
import pickle
import signal
import socket
import sys
import threading
import time

from pytest_tfharness import debug
from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.protocol.codec import Link
from pytest_tfharness.protocol.requests import Start
from pytest_tfharness.supervisor import background
from pytest_tfharness.supervisor.registry import Registry
from pytest_tfharness.supervisor.run_context import RunContext
from pytest_tfharness.supervisor.server import Server
from pytest_tfharness.supervisor.supervised_workspace import HookMaker


def main(journal: RunFolder, make_hooks: HookMaker) -> None:
    if not (orders := sys.stdin.buffer.read()):
        # pytest ended while we loaded.
        journal.remove_if_empty()
        return
    start: Start = pickle.loads(orders)
    debug.write_to(start.settings.debug)
    background.catch_all()
    connection = socket.socket(fileno=start.socket)
    for descriptor in (start.socket, start.lock):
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
        while os.getppid() == start.parent:
            time.sleep(0.5)
        hang_up()

    threading.Thread(target=watch_parent, daemon=True).start()
    threading.Thread(target=_import_ahead, args=[start.settings.relay]).start()
    run = RunContext(start.group.home, journal, start.settings, start.group.runs)
    with swallowed(OSError):
        run.journal.session.write_text(str(os.getsid(0)))
    Server(Link(connection), Registry(run, make_hooks), start.group).serve()
    if not start.group.workers:
        start.group.remove_if_idle()
    # Nothing is left to finalise, and pytest is waiting for us.
    os._exit(0)


def _import_ahead(relay: bool) -> None:
    """In the order of need, so that the first command waits only for what it uses."""
    if relay:
        importlib.import_module("pytest_tfharness.relay.relay")
        importlib.import_module("pytest_tfharness.relay.interceptors.settings_guard")
        importlib.import_module("pytest_tfharness.relay.interceptors.secret_finder")
    importlib.import_module("pytest_tfharness.staging.spares")
