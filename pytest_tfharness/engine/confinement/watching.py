"""Allows or refuses each connection that a process under a watched filter attempts, by its address.

A filter alone cannot read an address. This guards against accidents: a program that sets out to could change the
address after it has been read.
"""

from __future__ import annotations

import errno
import fcntl
import functools
import os
import select
import socket
import struct
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.confinement import seccomp

# From <linux/seccomp.h>. A request has its id, the thread, the call's number and its arguments.
_RECEIVE, _SEND, _GO_ON = 0xC0502100, 0xC0182101, 1
_REQUEST, _RESPONSE = struct.Struct("QI4xi12x6Q"), struct.Struct("QqiI")
_LONGEST_ADDRESS = 128
_TYPE_MASK = 0xF
_LOOPBACK = ("127.0.0.1", "::ffff:127.0.0.1")
# The C library asks these for the names of users, which come from this machine.
_USER_DATABASES = ("/run/systemd/userdb/", "/var/lib/sss/pipes/nss")
# It tries these on its own, and does without them, so a refusal explains no failure.
_UNREMARKABLE = ("/run/nscd/socket", "/run/systemd/journal/dev-log")


@dataclass
class Traffic:
    """What one workspace's processes have done. They may connect to the Unix sockets that they have `bound`."""

    bound: set[str] = field(default_factory=set)
    # The program and the address of each refused attempt, in order.
    refused: list[tuple[str, str]] = field(default_factory=list)


@functools.cache
def can_watch() -> bool:
    """Watching needs a recent kernel, no other listener above us, and permission to read a child's memory."""
    try:
        child, listener = seccomp.start("watched", ["/bin/sh", "-c", "read _"], {"stdin": subprocess.PIPE, "env": {}})
        os.close(listener)
        with child, open(f"/proc/{child.pid}/mem", "rb"):
            return True
    except OSError:
        return False


@dataclass
class Watcher:
    """Answers for the system calls that one filter stops.

    If our process dies, the listener closes, and the kernel then fails every call that would have come here.
    """

    listener: int
    sockets: frozenset[str]
    ports: frozenset[int]
    traffic: Traffic

    def watch(self) -> None:
        threading.Thread(target=self._serve, name="tfharness watcher", daemon=True).start()

    def _serve(self) -> None:
        poll = select.poll()
        poll.register(self.listener, select.POLLIN)
        try:
            # The listener hangs up when the last process under its filter has ended.
            while poll.poll()[0][1] & select.POLLIN:
                # A signal can withdraw a request at any moment. The call is then made again.
                with swallowed(FileNotFoundError, InterruptedError):
                    self._answer_one()
        finally:
            os.close(self.listener)

    def _answer_one(self) -> None:
        request = bytearray(_REQUEST.size)
        fcntl.ioctl(self.listener, _RECEIVE, request)
        number, thread, call, *arguments = _REQUEST.unpack(request)
        try:
            error = self._ruling(thread, call, arguments)
        except (OSError, ValueError, OverflowError):
            error = errno.EPERM
        fcntl.ioctl(self.listener, _SEND, bytearray(_RESPONSE.pack(number, 0, -error, 0 if error else _GO_ON)))

    def _ruling(self, thread: int, call: int, arguments: list[int]) -> int:
        """The error that the call is to fail with, or 0."""
        calls = seccomp.system_calls()
        if call == calls.socket:
            family, kind, protocol = (number & 0xFFFFFFFF for number in arguments[:3])
            # Any other kind of socket can send without connecting.
            is_tcp = kind & _TYPE_MASK == socket.SOCK_STREAM and protocol in (0, socket.IPPROTO_TCP)
            allowed = family in (socket.AF_INET, socket.AF_INET6) and is_tcp
            return 0 if allowed else self._refuse(thread, "a name server, or another address that is not TCP")
        with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
            address = os.pread(memory.fileno(), min(arguments[2] & 0xFFFFFFFF, _LONGEST_ADDRESS), arguments[1])
        family = int.from_bytes(address[:2], "little")
        if family == socket.AF_UNIX:
            return self._for_unix(thread, _unix_name(thread, address[2:]), binding=call == calls.bind)
        if call == calls.bind or family not in (socket.AF_INET, socket.AF_INET6):
            return 0
        port = int.from_bytes(address[2:4])
        host = socket.inet_ntop(family, address[4:8] if family == socket.AF_INET else address[8:24])
        if host in _LOOPBACK and port in self.ports:
            return 0
        return self._refuse(thread, f"[{host}]:{port}" if ":" in host else f"{host}:{port}")

    def _for_unix(self, thread: int, name: str, *, binding: bool) -> int:
        missing = name.startswith("/") and not os.path.exists(name)
        if binding:
            if missing or name.startswith("@"):
                self.traffic.bound.add(name)
            return 0
        if name in self.traffic.bound or name in map(os.path.realpath, self.sockets):
            return 0
        if missing:
            return errno.ENOENT
        if name.startswith(_USER_DATABASES):
            return 0
        return errno.EPERM if name in _UNREMARKABLE else self._refuse(thread, name)

    def _refuse(self, thread: int, address: str) -> int:
        program = Path(f"/proc/{thread}/comm").read_text("utf-8", "replace").strip()
        self.traffic.refused.append((program, address))
        return errno.EPERM


def _unix_name(thread: int, raw: bytes) -> str:
    """A path with its links resolved. An abstract socket has no path, and goes by its name after an @."""
    if raw[:1] in (b"", b"\0"):
        return "@" + os.fsdecode(raw[1:].rstrip(b"\0"))
    return os.path.realpath(os.path.join(f"/proc/{thread}/cwd", os.fsdecode(raw.partition(b"\0")[0])))
