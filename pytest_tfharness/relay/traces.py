"""Go panics, and where each engine leaves those of its providers."""

from __future__ import annotations

import re
from dataclasses import dataclass

from pytest_tfharness.relay import methods

_PANIC = re.compile(r"^(?:panic|fatal error): .*", re.MULTILINE)
_FRAME = re.compile(r"^(\S.*)\n[ \t]+(.+\.(?:go|s)):(\d+)", re.MULTILINE)
_HANDLER = re.compile(r"tfplugin\d\._Provider_(\w+?)_Handler")
_ON_STDERR = re.compile(r"^Stack trace from the (\S+) plugin:\n\s*(?=panic: |fatal error: )", re.MULTILINE)
_IN_LOG = re.compile(r"^\S+ \[[A-Z]+\] +provider\.([^\s:]+)(?:: (.*))?$", re.MULTILINE)
_FRAMEWORKS = ("/terraform-plugin-", "/go-plugin", "google.golang.org/", "/terraform/helper/")


@dataclass(frozen=True)
class Frame:
    function: str
    file: str
    line: int

    @property
    def in_framework(self) -> bool:
        return any(name in self.function for name in _FRAMEWORKS)

    def __str__(self) -> str:
        return f"{self.function.rpartition('/')[2]} ({self.file.rpartition('/')[2]}:{self.line})"


@dataclass(frozen=True)
class Trace:
    """The goroutine that panicked. `method` is the call it was serving, if it was serving one."""

    panic: str
    frames: tuple[Frame, ...] = ()
    method: str | None = None


def parse_trace(text: str) -> Trace | None:
    if not (panic := _PANIC.search(text)):
        return None
    goroutine = text[panic.end() :].partition("\ngoroutine ")[2].partition("\n\n")[0]
    frames = tuple(
        Frame(re.sub(r"\([^()]*\)$| in goroutine \d+$", "", call.strip()), file, int(line))
        for call, file, line in _FRAME.findall(goroutine)
        if not call.startswith(("panic(", "runtime.", "internal/runtime/"))
    )
    handler = _HANDLER.search(goroutine)
    return Trace(panic[0].strip(), frames, methods.in_protocol_6(handler[1]) if handler else None)


def find_trace(stderr: str, log: str) -> tuple[str, Trace] | None:
    """The file name of a provider that the engine launched, and its panic."""
    if (header := _ON_STDERR.search(stderr)) and (trace := parse_trace(stderr[header.end() :])):
        return header[1], trace
    printed: dict[str, list[str]] = {}
    for binary, line in _IN_LOG.findall(log):
        printed.setdefault(binary, []).append(line)
    for binary, lines in printed.items():
        if (trace := parse_trace("\n".join(lines))) and trace.frames:
            return binary, trace
    return None
