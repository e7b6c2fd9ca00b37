"""The formats of the small files in a run's folder, and the look for any file there that a newer release wrote."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypedDict

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.stored import Format, NewerFormat
from pytest_tfharness.journal import receipt_file, settings_history
from pytest_tfharness.journal.claims import CLAIM
from pytest_tfharness.journal.entry import ENTRY


class _Holders(TypedDict):
    runs: list[str]


class ProcessRecord(TypedDict):
    identity: dict[str, Any]
    engine: bool
    interrupted: bool


class _Server(TypedDict):
    password: str
    port: int
    lock: dict[str, Any] | None


class _GivenPaths(TypedDict):
    paths: dict[str, str]


class _PassedOn(TypedDict):
    secrets: list[str]


HOLDERS = Format(1, _Holders)
PROCESS = Format(1, ProcessRecord)
SERVER = Format(1, _Server)
GIVEN_PATHS = Format(1, _GivenPaths)
PASSED_ON = Format(1, _PassedOn)
SHARED_STACK = Format(1, dict[str, Any])

# The newest format of each file that a feature keeps in a run's folder. Only its version is looked at here.
FEATURE_FILES = {
    "shelf.json": 1,
    "ID/deferred-*.json": 1,
    "ID/returns.json": 1,
    "ID/tree*/.tfharness-authors": 1,
    "ID/tree*/.tfharness-placed": 1,
}

_Readers = Mapping[str, Callable[[Path], object]]


def newer_file(run: Path, workspace: str) -> NewerFormat | None:
    """The error for the first newer file that belongs to the whole run, or to a workspace that the pattern names.

    A workspace is looked over before anything is done to it, since a teardown ends by deleting its whole folder.
    """
    of_run: _Readers = {
        "processes/[!.]*": PROCESS.read_if_whole,
        "servers/*/server.json": SERVER.read_if_whole,
    }
    of_workspace: _Readers = {
        "entry.json": ENTRY.read_if_whole,
        "holders.json": HOLDERS.read_if_whole,
        "given-paths.json": GIVEN_PATHS.read_if_whole,
        "passed-on/*.json": PASSED_ON.read_if_whole,
        "claims/[!.]*": CLAIM.read_if_whole,
        settings_history.HISTORY_FILE: settings_history.read_records,
        "commands/*.receipts": receipt_file.require_known_format,
    }
    inner = {f"{workspace}/{pattern}": read for pattern, read in of_workspace.items()}
    of_features = {
        pattern.replace("ID", workspace): Format(newest, dict[str, Any]).read_if_whole
        for pattern, newest in FEATURE_FILES.items()
    }
    return first_newer(run, {**of_run, **inner, **of_features})


def first_newer(folder: Path, readers: _Readers) -> NewerFormat | None:
    try:
        for pattern, read in readers.items():
            # A run that is still going deletes files meanwhile.
            with swallowed(OSError):
                for path in sorted(folder.glob(pattern)):
                    read(path)
    except NewerFormat as refusal:
        return refusal
    return None
