"""`--tfh-report`: a log for each command, and one self-contained page that shows when everything ran."""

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

    def bar(self, span: Record, label: str, text: str = "") -> str:
        length = max(self.end - self.start, 1e-6)
        left, width = (span["start"] - self.start) / length, (span["end"] - span["start"]) / length
        title = escape(f"{label}: {span['status']}, {_time(span['end'] - span['start'])}")
        kind = f"{span['status']} {(span.get('action') or span.get('command') or '').partition(' ')[0]}"
        style = f"left:{max(left, 0):.3%};width:{max(width, 0):.3%}"
        return f'<i class="{escape(kind)}" style="{style}" title="{title}">{escape(text)}</i>'

    def ruler(self, caption: str) -> str:
        marks = (f'<b style="left:{n * 20}%">{_time((self.end - self.start) * n / 5)}</b>' for n in range(5))
        return (
            f'<div class="row ruler"><span class="note">{caption}</span>'
            f'<span class="track">{"".join(marks)}</span></div>'
        )


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if 0 < seconds < 1 else format_duration(seconds)


def _row(tag: str, label: str, bars: str, note: str) -> str:
    name = f'<span class="label" title="{escape(label)}">{escape(label)}</span>'
    return f'<{tag} class="row">{name}<span class="track">{bars}</span><span class="note">{note}</span></{tag}>'


def _page(tests: Sequence[Record]) -> Iterator[str]:
    style = resources.files(__package__).joinpath("timeline.css").read_text("utf-8")
    whole = _Axis(min((t["start"] for t in tests), default=0), max((t["end"] for t in tests), default=0))
    failed = sum(test["status"] == "failed" for test in tests)
    yield '<!doctype html><html lang="en"><meta charset="utf-8"><title>tfharness timeline</title>'
    yield f"<style>{style}</style>"
    yield f"<h1>Timeline</h1><p>{count(len(tests), 'test')}, {failed} failed, {_time(whole.end - whole.start)}."
    keys = {
        "apply": "apply or create",
        "destroy": "destroy or delete",
        "": "other",
        "failed": "failed or unfinished",
    }
    yield (
        "".join(f' <i class="key {kind}"></i>{text}' for kind, text in keys.items())
        + f"</p>{whole.ruler('in the run')}"
    )
    for test in tests:
        yield f'<details class="test"{" open" * (test["status"] == "failed" or len(tests) <= 5)}>'
        note = f"{test['status']}, {_time(test['end'] - test['start'])}"
        yield _row("summary", test["name"], whole.bar(test, test["name"]), note)
        yield from _stacks(test)
        yield "</details>"


def _stacks(test: Record) -> Iterator[str]:
    """Each test has an axis of its own, or a short one would be a sliver."""
    axis = _Axis(test["start"], test["end"])
    stacks: dict[str, list[Record]] = {}
    for command in sorted(test["commands"], key=lambda command: command["start"]):
        stacks.setdefault(command["stack"], []).append(command)
    yield axis.ruler("in this test") if stacks else ""
    for stack, commands in stacks.items():
        addresses: dict[str, list[Record]] = {}
        for span in (span for command in commands for span in command["resources"]):
            addresses.setdefault(span["address"], []).append(span)
        bars = "".join(axis.bar(command, command["command"], command["command"]) for command in commands)
        yield f'<details class="stack"{" open" * (len(addresses) <= _UNFOLDED)}>'
        yield _row("summary", stack, bars, count(len(addresses), "resource"))
        for address, spans in addresses.items():
            bars = "".join(axis.bar(span, span["action"]) for span in spans)
            yield _row("div", address, bars, _time(sum(span["end"] - span["start"] for span in spans)))
        for command in (command for command in commands if command["status"] == "failed"):
            yield f"<pre>{escape(command['log'][-6000:])}</pre>"
        yield "</details>"
