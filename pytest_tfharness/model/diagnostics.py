"""The engine's errors and warnings, from its JSON or from its text for people."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_tfharness.model import secrets
from pytest_tfharness.model.secrets import Secrets

# The summaries of what the engine says when a provider has gone.
NO_ANSWER = re.compile("Plugin did not respond|Request cancelled|Plugin error")
_DECORATION = re.compile(r"\x1b\[[0-9;]*m")
_HEADING = re.compile(r"^(Error|Warning): (.*)$", re.MULTILINE)
_PLACE = re.compile(r"^  on (.+?) line (\d+)(?:, in (.*))?:\n(?: *\d+: (.*)\n)?(?: +\S.*\n)*", re.MULTILINE)


@dataclass(frozen=True, repr=False)
class Diagnostic:
    """`file` is the user's own file, not the copy. `context` is the block that holds `line`."""

    severity: str
    summary: str
    detail: str = ""
    address: str | None = None
    file: str | None = None
    line: int | None = None
    context: str | None = None
    code: str = ""
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        return render(self, secrets.ALL)

    def __repr__(self) -> str:
        return secrets.mask(f"<Diagnostic {self.severity}: {self.summary}>")


def render(diagnostic: Diagnostic, known: Secrets) -> str:
    lines = [f"{diagnostic.severity.capitalize()}: {diagnostic.summary}"]
    if diagnostic.address:
        lines.append(f"  with {diagnostic.address}")
    if diagnostic.file and diagnostic.line:
        lines.append(
            f"  at {diagnostic.file}:{diagnostic.line}" + (f", in {diagnostic.context}" if diagnostic.context else "")
        )
    # A variables file is never quoted: if it does not parse, we have had no chance to learn its secrets.
    if diagnostic.code and ".tfvars" not in (diagnostic.file or ""):
        numbered = enumerate(diagnostic.code.rstrip().split("\n")[:8], diagnostic.line or 1)
        lines += [f"  {number:>4} | {text.rstrip()}" for number, text in numbered]
    lines += [f"       | {value}" for value in diagnostic.values]
    if diagnostic.detail:
        lines += [f"  {text}".rstrip() for text in known.mask(diagnostic.detail).strip().split("\n")]
    return known.mask("\n".join(lines))


def from_json(raw: Mapping[str, Any]) -> Diagnostic:
    place, snippet = raw.get("range") or {}, raw.get("snippet") or {}
    return Diagnostic(
        severity=raw.get("severity", "error"),
        summary=raw.get("summary", ""),
        detail=raw.get("detail", ""),
        address=raw.get("address"),
        file=place.get("filename"),
        line=snippet.get("start_line") or place.get("start", {}).get("line"),
        context=snippet.get("context"),
        code=snippet.get("code", ""),
        values=tuple(f"{value['traversal']} {value['statement']}" for value in snippet.get("values") or ()),
    )


def from_events(events: Iterable[Mapping[str, Any]]) -> list[Diagnostic]:
    return [from_json(event["diagnostic"]) for event in events if event.get("type") == "diagnostic"]


def errors_in(events: Iterable[Mapping[str, Any]], stderr: str = "") -> list[Diagnostic]:
    """A command's errors: those among its events, and then those that it printed as text."""
    return [found for found in (*from_events(events), *from_text(stderr)) if found.severity == "error"]


def without_colours(text: str) -> str:
    return _DECORATION.sub("", text)


def from_text(text: str) -> list[Diagnostic]:
    """Read the diagnostics of a command that has no `-json`, and undo the engine's line wrapping."""
    text = re.sub(r"^(?:│ ?|╷|╵)", "", without_colours(text), flags=re.MULTILINE)
    _, *parts = _HEADING.split(text)
    diagnostics = []
    for severity, summary, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        place = _PLACE.search(body)
        file, line, context, code = place.groups() if place else (None, None, None, None)
        subject = re.search(r"^  with (.+),$", body, re.MULTILINE)
        body = _PLACE.sub("", body.replace(subject[0], "") if subject else body)
        detail = re.sub(r"(?<=\S)\n(?=[^\s-])", " ", body.strip("\n"))
        address, number = subject and subject[1], int(line) if line else None
        diagnostics.append(Diagnostic(severity.lower(), summary, detail, address, file, number, context, code or ""))
    return diagnostics


def lock_holder(diagnostic: Diagnostic) -> dict[str, str] | None:
    """If this is a failure to take a held lock, what it says of the holder: ID, Who, Operation and so on."""
    if "state lock" not in diagnostic.summary or "acquiring" not in diagnostic.summary:
        return None
    fields = re.findall(r"^ +(ID|Path|Operation|Who|Version|Created|Info): *(.*)$", diagnostic.detail, re.M)
    holder = {name: value.strip() for name, value in fields}
    # Older engines name the holder of an http lock, and then describe the lock that they failed to take.
    if (named := re.search(r"already locked: ID=(\S+)", diagnostic.detail)) and named[1] != holder.get("ID"):
        return {"ID": named[1]}
    return holder if holder or re.search("already locked|temporarily unavailable", diagnostic.detail) else None
