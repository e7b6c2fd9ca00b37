"""Gathers the summary in the process that has the terminal, masks it, and appends it to the file."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_tfharness.features.summary.markdown import Entry, render
from pytest_tfharness.features.summary.results import Results
from pytest_tfharness.features.summary.workers import Knowledge
from pytest_tfharness.model.diagnostics import without_colours
from pytest_tfharness.model.notes import APPROXIMATED, LEFT_BEHIND, OTHER, Note
from pytest_tfharness.model.secrets import Secrets

# GitHub shows nothing of a file over 1 MiB, and GitLab refuses a comment of over a million characters.
_LARGEST_FILE = 1_000_000
_CODE = (".py", ".tf", ".tofu", ".hcl", ".json")
_VERDICTS: dict[int, str] = {
    pytest.ExitCode.OK: "passed",
    pytest.ExitCode.INTERRUPTED: "failed, and stopped early",
    pytest.ExitCode.NO_TESTS_COLLECTED: "failed, with no tests to run",
}


class Writer:
    def __init__(self, config: pytest.Config, file: Path) -> None:
        _require_writable(file)
        self._file = file
        self._results = Results()
        self._session: pytest.Session | None = None
        self._nodes: list[Any] = []
        self._stops: list[str] = []
        # A program may call pytest while it handles an error of its own.
        self._callers_error = sys.exception()
        config.pluginmanager.register(self._results, "tfharness-results")
        # Any plugin can change the exit status until then.
        config.add_cleanup(self._finish)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        self._nodes.append(node)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._stops.append(_described(excinfo.value))

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._stops.append(_described(excinfo.value))

    def _finish(self) -> None:
        if not (session := self._session):
            return
        verdict = _VERDICTS.get(session.exitstatus, "failed")
        status = f". Exit status {int(session.exitstatus)}" if session.exitstatus else ""
        if (error := sys.exception()) and error is not self._callers_error:
            self._stops.append(_described(error))
            verdict, status = "failed", ""
        counts = self._results.counts(session.testscollected) + status
        sections = self._sections(session)
        try:
            with self._file.open("ab") as file:
                before = os.fstat(file.fileno()).st_size
                gap = "\n\n" if before else ""
                file.write((gap + render(verdict, counts, sections, _LARGEST_FILE - before - len(gap))).encode())
        except OSError as error:
            print(f"ERROR: {_cannot_write(self._file, error.strerror)}", file=sys.stderr)
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def _sections(self, session: pytest.Session) -> dict[str, list[Entry]]:
        processes = [Knowledge.of_this_process(session), *map(Knowledge.of_worker, self._nodes)]
        secrets = Secrets()
        secrets.learn([text for known in processes if known for text in known.secrets])
        topics = _by_topic(note for known in processes if known for note in known.notes)
        stops = self._stops or [str(why) for why in (session.shouldfail, session.shouldstop) if why]
        sections = {
            "Why the run stopped": [Entry(text) for text in stops],
            LEFT_BEHIND: topics.pop(LEFT_BEHIND, []),
            "What an upgrade would destroy": self._results.upgrades(),
            "Failures": self._results.failures,
            APPROXIMATED: topics.pop(APPROXIMATED, []),
            **{topic: topics[topic] for topic in sorted(topics, key=lambda topic: topic == OTHER)},
        }
        return {
            title: [_masked(entry if all(processes) else _without_parameters(entry), secrets) for entry in entries]
            for title, entries in sections.items()
        }


def _require_writable(file: Path) -> None:
    if file.suffix.partition("::")[0] in _CODE:
        # With `--tfh-summary $UNSET test_it.py`, that is the next argument.
        raise pytest.UsageError(_cannot_write(file, "it is named like code. Use --tfh-summary=FILE, with the ="))
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        is_new = not os.path.lexists(file)
        file.open("ab").close()
        if is_new:
            # xdist's workers would take a file that exists for a test path, and might then miss the ini file.
            file.unlink()
    except OSError as error:
        why = f"{error.filename} is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise pytest.UsageError(_cannot_write(file, why)) from None


def _cannot_write(file: Path, why: str | None) -> str:
    return f"--tfh-summary: cannot write to {file}: {why}."


def _described(error: BaseException) -> str:
    return ": ".join(filter(None, [type(error).__name__, str(error)]))


def _by_topic(notes: Iterable[Note]) -> dict[str, list[Entry]]:
    texts: dict[str, list[str]] = {}
    for text, topic in dict.fromkeys(notes):
        texts.setdefault(topic, []).append(text)
    return {topic: [Entry("\n\n".join(found))] for topic, found in texts.items()}


def _without_parameters(entry: Entry) -> Entry:
    """A worker that crashed took its secrets along, and any test's id may have one."""
    test, bracket, _ = entry.name.partition("[")
    if not bracket:
        return entry
    name = f"{test}[...]"
    return replace(entry, name=name, text=entry.text.replace(repr(entry.name), name).replace(entry.name, name))


def _masked(entry: Entry, secrets: Secrets) -> Entry:
    return replace(entry, text=secrets.mask(without_colours(entry.text)), name=secrets.mask(entry.name))
