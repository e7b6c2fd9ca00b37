"""Linux's seccomp filters, and starting a process under one."""

from __future__ import annotations

import ctypes
import errno
import functools
import os
import platform
import socket
import struct
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple, TypeVar

T = TypeVar("T")

# A "sealed" process connects to nothing, and one that is "unix only" to any Unix socket. A "watched" one is stopped at
# each attempt, until whoever holds the filter's listener has ruled on it.
Kind = Literal["sealed", "unix only", "watched"]


class SystemCalls(NamedTuple):
    """The kernel's code for an architecture, and the numbers of its calls."""

    architecture: int
    seccomp: int
    socket: int
    connect: int
    bind: int
    sendto: int
    sendmsg: int
    sendmmsg: int


_CALLS = {
    "x86_64": SystemCalls(0xC000003E, 317, 41, 42, 49, 44, 46, 307),
    "aarch64": SystemCalls(0xC00000B7, 277, 198, 203, 200, 206, 211, 269),
}
_IO_URING_SETUP, _FIRST_X32_CALL = 425, 0x40000000
_AF_NETLINK, _MSG_FASTOPEN = 16, 0x20000000
_SET_NO_NEW_PRIVILEGES, _SET_FILTER = 38, 1
# Without the first flag, older kernels slow a filtered process down to guard it against speculative execution.
_SPECULATE, _NEW_LISTENER = 4, 8
# This flag changes nothing here. A kernel that knows it is at least Linux 5.7, which can let a stopped call go on.
_FROM_LINUX_5_7 = 16
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _ASK, _FAIL_WITH = 0x7FFF0000, 0x7FC00000, 0x00050000
_REFUSE = _FAIL_WITH | errno.EPERM

# An operation, how many steps to skip if its test holds and if it does not, and its operand.
_Step = tuple[int, int, int, int]


def system_calls() -> SystemCalls:
    if sys.platform != "linux" or platform.machine() not in _CALLS:
        raise OSError(f"there is no way to do that on {sys.platform} {platform.machine()}")
    return _CALLS[platform.machine()]


def start(kind: Kind, argv: Sequence[str], options: Mapping[str, Any]) -> tuple[subprocess.Popen[bytes], int]:
    """The process, and the descriptor of its filter's listener if it is watched. Raises OSError."""

    def filtered() -> tuple[subprocess.Popen[bytes], int]:
        listener = install(kind)
        try:
            return subprocess.Popen(argv, **options), listener
        except BaseException:
            if kind == "watched":
                os.close(listener)
            raise

    return in_new_thread(filtered)


def in_new_thread(work: Callable[[], T]) -> T:
    """Run `work` in a thread that then ends, since a filter binds its thread, and all that it starts, for good."""
    with ThreadPoolExecutor(1) as throwaway:
        return throwaway.submit(work).result()


@functools.cache
def why_unavailable() -> str:
    try:
        in_new_thread(lambda: install("sealed"))
    except OSError as error:
        return str(error)
    return ""


def install(kind: Kind) -> int:
    """Put the calling thread under a filter. Returns its listener, if it is watched. Raises OSError."""
    calls = system_calls()
    steps = _program(kind, calls)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    flags = _SPECULATE | (_NEW_LISTENER | _FROM_LINUX_5_7 if kind == "watched" else 0)
    libc, number = ctypes.CDLL(None, use_errno=True), ctypes.c_ulong
    if libc.prctl(_SET_NO_NEW_PRIVILEGES, *map(number, (1, 0, 0, 0))) == 0:
        # An older kernel, or a sandbox that plays one, may know no flag at all.
        for attempt in (flags,) if kind == "watched" else (flags, 0):
            if (result := libc.syscall(*map(number, (calls.seccomp, _SET_FILTER, attempt)), program)) >= 0:
                return int(result)
    raise OSError(f"this kernel refuses a seccomp filter ({os.strerror(ctypes.get_errno())})")


def _program(kind: Kind, calls: SystemCalls) -> list[_Step]:
    def when(test: int, operand: int, *steps: _Step) -> list[_Step]:
        return [(test, 0, len(steps), operand), *steps]

    def verdict(action: int) -> _Step:
        return (_RETURN, 0, 0, action)

    def argument(position: int) -> _Step:
        return (_LOAD, 0, 0, _FIRST_ARGUMENT + 8 * position)

    def without_fast_open(call: int, flags: int) -> list[_Step]:
        """Refuse the call if it has MSG_FASTOPEN, with which sending on a TCP socket connects it."""
        refusal = when(_IF_ANY_BIT, _MSG_FASTOPEN, verdict(_REFUSE))
        return when(_IF_EQUAL, call, argument(flags), *refusal, verdict(_ALLOW))

    watched = kind == "watched"
    local_families = [
        step for family in (socket.AF_UNIX, _AF_NETLINK) for step in when(_IF_EQUAL, family, verdict(_ALLOW))
    ]
    return [
        # Another architecture has other numbers for its calls.
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, calls.architecture),
        verdict(_REFUSE),
        (_LOAD, 0, 0, _NUMBER),
        *when(_IF_AT_LEAST, _FIRST_X32_CALL, verdict(_REFUSE)),
        # A ring can connect with no system call. Programs do without one when the kernel seems to have none.
        *when(_IF_EQUAL, _IO_URING_SETUP, verdict(_FAIL_WITH | errno.ENOSYS)),
        *when(_IF_EQUAL, calls.socket, argument(0), *local_families, verdict(_ASK if watched else _REFUSE)),
        *when(_IF_EQUAL, calls.connect, verdict({"sealed": _REFUSE, "unix only": _ALLOW, "watched": _ASK}[kind])),
        *when(_IF_EQUAL, calls.bind, verdict(_ASK if watched else _ALLOW)),
        *without_fast_open(calls.sendto, 3),
        *without_fast_open(calls.sendmsg, 2),
        *without_fast_open(calls.sendmmsg, 3),
        verdict(_ALLOW),
    ]
