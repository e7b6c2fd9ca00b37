"""`--tfh-report`: a log for each test, and one self-contained page that shows when everything ran."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib import resources
from pathlib import Path
from typing import Any

from pytest_tfharness.model.durations import format_duration
from pytest_tfharness.model.state import count

Record = Mapping[str, Any]
_LOG_NAME = re.compile(r"\d{3,}-.*\.log")
# More resources than this start folded.
_UNFOLDED = 12
# Each kind of bar, by its class in the style sheet, and what it stands for.
_LEGEND = {
    "passed": "A test that passed",
    "skipped": "A test that was skipped, or failed as expected",
    "change": "An apply, or a resource being created or updated",
    "removal": "A destroy, or a resource being deleted",
    "other": "Anything else, such as init, plan, refresh or read",
    "failed": "A test, command or resource that failed or was cut short",
}
_KIND_BY_STATUS = {"passed": "passed", "skipped": "skipped", "failed": "failed", "unfinished": "failed"}
_KIND_BY_VERB = {
    **dict.fromkeys(("apply", "create", "update", "replace"), "change"),
    **dict.fromkeys(("destroy", "delete"), "removal"),
}


def write_report(folder: Path, tests: Sequence[Record]) -> Path:
    logs = folder / "logs"
    logs.mkdir(parents=True, exist_ok=True)
    for stale in logs.iterdir():
        if _LOG_NAME.fullmatch(stale.name):
            stale.unlink()
    tests = sorted(tests, key=lambda test: test["start"])
    for number, test in enumerate(tests, 1):
        name = re.sub(r"[^A-Za-z0-9_.-]+", "_", test["name"])[-120:]
        text = "\n".join(f"[{command['stack']}]\n{command['log']}" for command in test["commands"])
        (logs / f"{number:03}-{name}.log").write_text(f"{test['name']}\n\n{text}", "utf-8", "replace")
    page = folder / "timeline.html"
    page.write_text("".join(_page(tests)), "utf-8", "replace")
    return page


@dataclass(frozen=True)
class _Axis:
    start: float
    end: float

    def bar(self, span: Record, label: str) -> str:
        length = max(self.end - self.start, 1e-6)
        left, width = (span["start"] - self.start) / length, (span["end"] - span["start"]) / length
        style = f"left:{max(left, 0):.3%};width:{max(width, 0):.3%}"
        title = escape(f"{label}: {_ending(span)}")
        return f'<i class="{_kind(span)}" style="{style}" title="{title}"></i>'

    def ruler(self, caption: str) -> str:
        marks = (f'<b style="left:{n * 20}%">{_time((self.end - self.start) * n / 5)}</b>' for n in range(5))
        return (
            f'<div class="row ruler"><span class="caption">{caption}</span>'
            f'<span class="track">{"".join(marks)}</span></div>'
        )


def _kind(span: Record) -> str:
    verb = (span.get("action") or span.get("command") or "").partition(" ")[0]
    return _KIND_BY_STATUS.get(span["status"]) or _KIND_BY_VERB.get(verb, "other")


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if 0 < seconds < 1 else format_duration(seconds)


def _ending(span: Record) -> str:
    return f"{span['status']}, {_time(span['end'] - span['start'])}"


def _row(tag: str, label: str, bars: str, note: str) -> str:
    """The label and the note say in words what the bars say in colour. A bar may be too thin to hold any."""
    return (
        f'<{tag} class="row"><span class="label">{escape(label)}</span>'
        f'<span class="track">{bars}</span><span class="note">{escape(note)}</span></{tag}>'
    )


def _details(kind: str, *, unfolded: bool) -> str:
    return f'<details class="{kind}" open>' if unfolded else f'<details class="{kind}">'


def _page(tests: Sequence[Record]) -> Iterator[str]:
    style = resources.files(__package__).joinpath("timeline.css").read_text("utf-8")
    whole = _Axis(min((t["start"] for t in tests), default=0), max((t["end"] for t in tests), default=0))
    failed = sum(test["status"] == "failed" for test in tests)
    yield '<!doctype html><html lang="en"><meta charset="utf-8"><title>tfharness timeline</title>'
    yield f'<meta name="viewport" content="width=device-width, initial-scale=1"><style>{style}</style>'
    yield f"<h1>Timeline</h1><p>{count(len(tests), 'test')}, {failed} failed, {_time(whole.end - whole.start)}.</p>"
    yield '<h2>Legend</h2><ul class="legend">'
    yield from (f'<li><i class="{kind}"></i>{meaning}</li>' for kind, meaning in _LEGEND.items())
    yield "</ul><p>A test's bar shows its place in the run. The bars below it show their places in that test.</p>"
    yield whole.ruler("Time in the run")
    for test in tests:
        yield _details("test", unfolded=test["status"] == "failed" or len(tests) <= 5)
        yield _row("summary", test["name"], whole.bar(test, test["name"]), _ending(test))
        yield from _stacks(test)
        yield "</details>"


def _stacks(test: Record) -> Iterator[str]:
    """Each test has an axis of its own, or a short one would be a sliver."""
    axis = _Axis(test["start"], test["end"])
    stacks: dict[str, list[Record]] = {}
    for command in sorted(test["commands"], key=lambda command: command["start"]):
        stacks.setdefault(command["stack"], []).append(command)
    if stacks:
        yield axis.ruler("Time in this test")
    for stack, commands in stacks.items():
        yield f'<div class="stack"><h3>{escape(stack)}</h3>'
        for command in commands:
            yield _row("div", command["command"], axis.bar(command, command["command"]), _ending(command))
        yield from _resources(axis, commands)
        for command in commands:
            if command["status"] == "failed":
                yield f"<pre>{escape(command['log'][-6000:])}</pre>"
        yield "</div>"


def _resources(axis: _Axis, commands: Sequence[Record]) -> Iterator[str]:
    addresses: dict[str, list[Record]] = {}
    for span in (span for command in commands for span in command["resources"]):
        addresses.setdefault(span["address"], []).append(span)
    if not addresses:
        return
    yield _details("resources", unfolded=len(addresses) <= _UNFOLDED)
    yield f"<summary>{count(len(addresses), 'resource')}</summary>"
    for address, spans in addresses.items():
        bars = "".join(axis.bar(span, span["action"]) for span in spans)
        steps = (span["action"] if span["status"] == "ok" else f"{span['action']} ({span['status']})" for span in spans)
        total = _time(sum(span["end"] - span["start"] for span in spans))
        yield _row("div", address, bars, f"{total}: {', '.join(steps)}")
    yield "</details>"
