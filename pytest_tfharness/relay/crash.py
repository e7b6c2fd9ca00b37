"""Which provider crashed, where, and over which resource."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_tfharness.model.addresses import resource_type
from pytest_tfharness.model.diagnostics import Diagnostic, errors_in, from_events
from pytest_tfharness.relay import methods
from pytest_tfharness.relay.records import Call, Death
from pytest_tfharness.relay.traces import Trace, find_trace, parse_trace

_SILENT = "Plugin did not respond"
_CANCELLED = "Request cancelled"
_METHOD = re.compile(r"\(\*GRPCProvider\)\.(\w+)")
_BINARY = re.compile(r"terraform-provider-(.+?)(?:_v?(\d[^_]*).*)?")
_FRAMES = 5
_LISTED = 8


@dataclass(frozen=True)
class Crash:
    """`culprit` is the resource that the evidence singles out. If it leaves several, they are in `suspects`."""

    provider: str
    version: str
    panic: str
    frames: tuple[str, ...]
    culprit: str | None
    bystanders: tuple[str, ...]
    during_refresh: bool
    suspects: tuple[str, ...] = ()
    injected: bool = False

    def describe(self) -> str:
        who = " ".join(filter(None, ["provider", self.provider, self.version]))
        doing = "refreshing" if self.during_refresh else "working on"
        subject = self.culprit or ("the state" if self.during_refresh else None)
        lines = [f"{who} crashed" + (f" while {doing} {subject}:" if subject else ":")]
        lines += [f"  {line}" for line in self.panic.split("\n")]
        lines += [f"    at {frame}" for frame in self.frames]
        if self.culprit and not self.injected:
            lines.append(f"  Likely culprit: {self.culprit}")
        if self.suspects:
            lines.append(f"  The culprit is likely one of: {_listed(self.suspects)}")
        if self.bystanders:
            lines.append(f"  Bystanders, which failed only because it was gone: {_listed(self.bystanders)}")
        if self.injected:
            return "\n".join(lines)
        address = self.culprit or next(iter(self.suspects), None)
        if self.during_refresh:
            lines += [
                "  State and reality may disagree: the object may have been deleted or changed from outside.",
                '  To check, look for it in the real system, and try ws.run("plan", "-refresh=false").',
            ]
        if address:
            lines.append(f"  ws.plan(targets=[{address!r}]) tries it without the others.")
        if self.during_refresh and self.culprit:
            lines.append(f'  If the object is gone, ws.run("state", "rm", {address!r}) forgets it.')
        if self.frames:
            lines.append("  A panic is a bug in the provider; a newer version may have fixed it.")
        return "\n".join(lines)


@dataclass
class _Victim:
    """A resource whose work was cut short. `method` is the call that it was making, if known."""

    address: str
    method: str | None

    @property
    def type(self) -> str:
        return resource_type(self.address)


def explain_crash(
    *,
    deaths: Sequence[Death],
    stderr: str,
    log: str,
    events: Sequence[Mapping[str, Any]],
    versions: Mapping[str, str],
) -> Crash | None:
    """None if no provider crashed. `events` are objects of the `-json` stream."""
    silent = [each for each in from_events(events) if each.summary == _SILENT]
    telling = [d for d in deaths if silent or d.injected or d.in_flight or parse_trace(d.stderr)]
    death = min(telling, key=lambda d: (not d.injected, not d.in_flight), default=None)
    calls: Sequence[Call] = ()
    version = ""
    if death:
        provider, calls = death.provider, death.in_flight[:1] if death.injected else death.in_flight
        trace = _trace_of(death)
    elif found := find_trace(stderr, log):
        binary, trace = found
        named = _BINARY.fullmatch(binary)
        name, version = (named[1], named[2] or "") if named else (binary, "")
        provider = _address_of(name, version, versions) or name
    elif silent:
        trace = Trace("it stopped answering and left no trace; it may have run out of memory")
        provider = _silent_provider(silent, versions)
    else:
        return None

    victims = _victims(events, provider, calls, versions)
    suspects = _suspects(victims, trace, calls)
    doing = {trace.method} if trace.method else {v.method for v in suspects} or {c.method for c in calls}
    addresses = tuple(suspect.address for suspect in suspects)
    return Crash(
        provider=provider,
        version=versions.get(provider) or version,
        panic=trace.panic,
        frames=tuple(str(frame) for frame in trace.frames[:_FRAMES]),
        culprit=addresses[0] if len(addresses) == 1 else None,
        bystanders=tuple(victim.address for victim in victims if victim.address not in addresses),
        during_refresh=doing == {methods.READ},
        suspects=addresses if len(addresses) > 1 else (),
        injected=bool(death and death.injected),
    )


def _trace_of(death: Death) -> Trace:
    if death.injected and death.in_flight:
        call = death.in_flight[0]
        what = " of ".join(filter(None, [call.method, call.resource_type]))
        return Trace(f"the test injected this crash, at {what}", (), call.method)
    return parse_trace(death.stderr) or Trace(death.stderr.strip() or "it ended without a word")


def _address_of(name: str, version: str, versions: Mapping[str, str]) -> str | None:
    namesakes = [address for address in versions if address.endswith(f"/{name}")]
    return min(namesakes, key=lambda address: versions[address] != version, default=None)


def _silent_provider(silent: Sequence[Diagnostic], versions: Mapping[str, str]) -> str:
    for address in (each.address or "" for each in silent):
        if block := re.search(r'provider\["([^"]+)"\]', address):
            return block[1]
        if provider := _address_of(resource_type(address).partition("_")[0], "", versions):
            return provider
    return next(iter(versions)) if len(versions) == 1 else "(unknown)"


def _victims(
    events: Sequence[Mapping[str, Any]],
    provider: str,
    calls: Sequence[Call],
    versions: Mapping[str, str],
) -> list[_Victim]:
    unfinished: dict[str, _Victim] = {}
    for event in events:
        hook = event.get("hook") or {}
        address = (hook.get("resource") or {}).get("addr")
        if address and event.get("type") == "refresh_start":
            unfinished[address] = _Victim(address, methods.READ)
        elif address and event.get("type") == "apply_start":
            reading = hook.get("action") == "read"
            unfinished[address] = _Victim(address, methods.READ_DATA if reading else methods.APPLY)
        elif event.get("type") in ("refresh_complete", "apply_complete"):
            unfinished.pop(address or "", None)
    told: dict[str, _Victim] = {}
    for diagnostic in errors_in(events):
        address = diagnostic.address
        if not address or 'provider["' in address:
            continue
        if diagnostic.summary in (_SILENT, _CANCELLED):
            method = _METHOD.search(diagnostic.detail)
            told.setdefault(address, _Victim(address, methods.in_protocol_6(method[1]) if method else None))
        else:
            unfinished.pop(address, None)
    served = {call.resource_type for call in calls}
    others = {address.rpartition("/")[2] for address in versions} - {provider.rpartition("/")[2]}
    others.add("terraform")
    ours = {
        address: victim
        for address, victim in {**unfinished, **told}.items()
        if victim.type in served or victim.type.partition("_")[0] not in others
    }
    return [ours[address] for address in sorted(ours)]


def _suspects(victims: list[_Victim], trace: Trace, calls: Sequence[Call]) -> list[_Victim]:
    """The victims that may have caused the crash. Each piece of evidence in turn narrows them down."""
    calls = [call for call in calls if call.method == trace.method] or calls
    types = {call.resource_type for call in calls}
    about_no_resource = trace.method in methods.KNOWN and not methods.KNOWN[trace.method].type_name
    if about_no_resource or types == {None}:
        return []
    if calls:
        victims = [victim for victim in victims if victim.type in types]
    victims = _narrowed(victims, lambda victim: victim.method == trace.method)
    words = _words(trace)
    scores = {victim.type: _likeness(victim.type, words) for victim in victims}
    best = max(scores.values(), default=(0.0, 0))
    return _narrowed(victims, lambda victim: best[0] >= 0.5 and scores[victim.type] == best)


def _narrowed(victims: list[_Victim], fits: Callable[[_Victim], bool]) -> list[_Victim]:
    return [victim for victim in victims if fits(victim)] or victims


def _words(trace: Trace) -> set[str]:
    """The words in the names of the provider's own top functions, and of their packages and files."""
    own = [frame for frame in trace.frames if not frame.in_framework][:_FRAMES]
    text = " ".join(map(str, own))
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])", text)}


def _likeness(type_name: str, words: set[str]) -> tuple[float, int]:
    """The share of the words in a type's name that are among `words`, and their number."""
    own = type_name.split("_")[1:] or [type_name]
    found = sum(word in words for word in own)
    return found / len(own), found


def _listed(addresses: Sequence[str]) -> str:
    more = f" and {len(addresses) - _LISTED} more" if len(addresses) > _LISTED else ""
    return ", ".join(addresses[:_LISTED]) + more
