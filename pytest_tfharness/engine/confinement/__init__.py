"""Starting a process that the operating system cuts off from the network. All that it starts is cut off too.

It takes no privileges, and works in a container, as a network namespace would not. Linux has a seccomp filter for it,
and macOS has `sandbox-exec`.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.engine.confinement import seccomp
from pytest_tfharness.engine.confinement.watching import Traffic, Watcher, can_watch

__all__ = ["Confinement", "Traffic", "popen", "records_refusals", "why_impossible"]

_SANDBOX_EXEC = "/usr/bin/sandbox-exec"


@dataclass(frozen=True)
class Confinement:
    """A confined process may connect only to these Unix sockets, these ports of 127.0.0.1, and its own Unix sockets.

    With no `traffic` to record its attempts in, it may connect to nothing at all.
    """

    traffic: Traffic | None = field(default=None, compare=False)
    sockets: frozenset[str] = frozenset()
    ports: frozenset[int] = frozenset()

    def popen(self, argv: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        """As `subprocess.Popen`. Raises OSError if this system cannot confine it."""
        if sys.platform == "darwin":
            return subprocess.Popen([*self.sandbox_command(), *argv], **options)
        if self.traffic is None:
            return seccomp.start("sealed", argv, options)[0]
        if not can_watch():
            return seccomp.start("unix only", argv, options)[0]
        process, listener = seccomp.start("watched", argv, options)
        Watcher(listener, self.sockets, self.ports, self.traffic).watch()
        return process

    def sandbox_command(self) -> list[str]:
        """The words that confine a command on macOS. Each path is a parameter, so it cannot be read as profile text."""
        paths = {f"SOCKET{number}": os.path.realpath(path) for number, path in enumerate(sorted(self.sockets))}
        allowed = [f'(remote unix-socket (path-literal (param "{name}")))' for name in paths]
        allowed += [f'(remote tcp "localhost:{port}")' for port in sorted(self.ports)]
        if self.traffic is not None:
            # The sockets of the providers that an engine launches itself.
            allowed.append('(remote unix-socket (path-regex #"/plugin[0-9]+$"))')
        rules = ["(version 1) (allow default) (deny network-outbound)"]
        rules += [f"(allow network-outbound {rule})" for rule in allowed]
        parameters = [word for name, path in paths.items() for word in ("-D", f"{name}={path}")]
        return [_SANDBOX_EXEC, *parameters, "-p", " ".join(rules)]


def popen(argv: Sequence[str], confinement: Confinement | None, **options: Any) -> subprocess.Popen[bytes]:
    return confinement.popen(argv, **options) if confinement else subprocess.Popen(argv, **options)


def why_impossible(*, with_ports: bool = False) -> str:
    """Why this system cannot confine a process, or nothing if it can. `with_ports` is for one that needs a port."""
    if sys.platform == "darwin":
        return "" if os.path.exists(_SANDBOX_EXEC) else f"this Mac has no {_SANDBOX_EXEC}"
    if can_watch():
        return ""
    no_ports = "this kernel can refuse all ports or none, and the state server needs one" if with_ports else ""
    return seccomp.why_unavailable() or no_ports


def records_refusals() -> bool:
    return sys.platform == "linux" and can_watch()
