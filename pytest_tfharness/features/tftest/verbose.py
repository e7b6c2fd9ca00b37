"""Runs the engine's `test` with `-verbose`, and gives everyone else the output that it would have had without.

Only that flag makes `test` show its plans and states, which have passwords in clear. So the engine writes to a file
with no name, and those lines never reach the command's own file. A pipe would stop the engine if we died.
"""

from __future__ import annotations

import json
import os
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_tfharness.config.conditions import rules_behind
from pytest_tfharness.config.module_tree import ModuleTree
from pytest_tfharness.config.run_blocks import RunBlock, read_run_blocks
from pytest_tfharness.config.syntax import Lines
from pytest_tfharness.debug import log, swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.model import diagnostics, values
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.changes import parse_change
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.events import Event
from pytest_tfharness.model.plan_inputs import read_prior
from pytest_tfharness.model.run_results import run_id, verdict
from pytest_tfharness.model.secrets import Secrets

_POLL_SECONDS = 0.005
_CHUNK = 1 << 20
_VERBOSE_LINE = b"-verbose flag enabled"
_ABOUT_VERBOSE = ("Failed to print verbose output", "Failed to render test plan", "Failed to render test state")


class Quietener:
    """Sorts the lines of `test -verbose -json` into those to pass on and those to keep in `withheld`.

    `raw_diagnostics` is for Terraform 1.14 and later, where the flag also stops it from applying `expect_failures` to
    what it prints. The verdicts stay right, but a run that failed can lose its reason. That is put back here.
    `secrets` gets each value that a withheld plan or state marks, before any later line is passed on.
    """

    def __init__(
        self, tree: ModuleTree, runs: Mapping[str, RunBlock], secrets: set[str], *, raw_diagnostics: bool
    ) -> None:
        self._secrets = secrets
        self.withheld: list[dict[str, Any]] = []
        self._tree = tree
        self._runs = runs
        self._raw_diagnostics = raw_diagnostics
        # For each run that has ended, until its file moves on: its verdict, and the failures that are yet to be seen.
        self._ended: dict[str, Event] = {}
        self._awaited: dict[str, list[str]] = {}

    def pass_on(self, line: bytes) -> bytes:
        if b'"@testfile":' not in line or not line.startswith(b'{"@'):
            return line
        raw = values.loads(line.decode("utf-8", "replace"))
        event = Event(raw)
        name = run_id(event) or ""
        if event.type in ("test_plan", "test_state"):
            raw[event.type].pop("provider_schemas", None)
            self.withheld.append(raw)
            self._secrets.update(_secrets_in(event.type, raw[event.type]))
            return b""
        if event.type == "diagnostic" and raw["diagnostic"]["summary"] in _ABOUT_VERBOSE:
            return b""
        if event.type == "test_file":
            return self.finish(event["@testfile"]) + line
        if self._raw_diagnostics and name in self._runs and verdict(event):
            self._ended[name], run = event, self._runs[name]
            # With any other verdict, nothing was missing or the engine did not get as far as looking.
            self._awaited[name] = run.expected if verdict(event) == ("fail" if run.applies else "error") else []
        elif event.type == "diagnostic" and name in self._ended:
            return self._diagnostic(name, raw, line)
        return line

    def finish(self, file: str | None = None) -> bytes:
        """The errors for expected failures that never came."""
        names = [name for name, event in self._ended.items() if file in (None, event["@testfile"])]
        return b"".join(line for name in names for line in self._missing(name, self._ended.pop(name)))

    def _diagnostic(self, name: str, raw: dict[str, Any], line: bytes) -> bytes:
        run, status, fields = self._runs[name], verdict(self._ended[name]), raw["diagnostic"]
        found = diagnostics.from_json(fields)
        in_check = (found.context or "").startswith("check") and found.severity == "warning"
        owners = [(item.pieces[0][0].parent, item.address) for item, _ in rules_behind(self._tree, found)]
        if in_check and found.file:
            label = (found.context or "").replace('"', ".").replace(" ", "").split(".")[1]
            owners = [(self._tree.file_named(found.file).parent, f"check.{label}")]
        own = {address for folder, address in owners if folder == run.root(self._tree)}
        # An apply that is in error may have failed while planning, and then its failures are not excused.
        excusable = in_check or (found.severity == "error" and not (run.applies and status == "error"))
        if excusable and own & set(map(without_keys, run.expected)):
            self._awaited[name] = [address for address in self._awaited[name] if without_keys(address) not in own]
            self.withheld.append(raw)
            return b""
        if in_check and status == "error":
            message = raw["@message"].replace("Warning", "Error", 1)
            return _line({**raw, "@level": "error", "@message": message, "diagnostic": {**fields, "severity": "error"}})
        if found.severity == "error" and not owners and status == "error":
            # It may have come before the plan, and it explains the verdict by itself.
            self._awaited[name] = []
        return line.replace(b'"show_verbose":true', b'"show_verbose":false')

    def _missing(self, name: str, ended: Event) -> Iterator[bytes]:
        run = self._runs[name]
        for address in self._awaited.pop(name):
            listed = run.block.attributes["expect_failures"].span[0]
            number = Lines(run.data).at(max(run.data.find(address.encode(), listed), listed))
            code = run.data.split(b"\n")[number - 1].decode(errors="replace").rstrip("\r")
            fields = {
                "severity": "error",
                "summary": "Missing expected failure",
                "detail": f"The checkable object, {address}, was expected to report an error but did not.",
                "range": {"filename": run.file, "start": {"line": number}, "end": {"line": number}},
                "snippet": {"context": f'run "{run.block.labels[0]}"', "code": code, "start_line": number},
            }
            envelope = {key: value for key, value in ended.items() if key.startswith("@")}
            envelope.update({"@level": "error", "@message": f"Error: {fields['summary']}"})
            yield _line({**envelope, "diagnostic": fields, "type": "diagnostic"})


class QuietOutput:
    """The engine writes to `path`. What the quietener passes on is added to `stdout` as it comes, until `close`."""

    flags: Sequence[str] = ("-verbose",)

    def __init__(self, stdout: Path, quietener: Quietener) -> None:
        self.quietener = quietener
        self._stdout = stdout
        self._file = tempfile.TemporaryFile(dir=stdout.parent)  # noqa: SIM115
        self.path = Path(f"/dev/fd/{self._file.fileno()}")
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._copy, name="test output", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._file.close()

    def _copy(self) -> None:
        with swallowed(OSError), self._stdout.open("ab", buffering=0) as out:
            for line in self._lines():
                try:
                    out.write(self.quietener.pass_on(line))
                except Exception:
                    # A line that we do not understand must not cost the test the rest of its output.
                    log.debug("a line of test output was not understood", exc_info=True)
                    out.write(b"" if _VERBOSE_LINE in line else line)
            out.write(self.quietener.finish())

    def _lines(self) -> Iterator[bytes]:
        offset, start = 0, list[bytes]()
        while True:
            last = self._closing.is_set()
            while chunk := os.pread(self._file.fileno(), _CHUNK, offset):
                offset += len(chunk)
                *ends, rest = chunk.split(b"\n")
                for end in ends:
                    yield b"".join([*start, end, b"\n"])
                    start = []
                start.append(rest)
            if last:
                # An engine that was killed may have left part of a line. The message comes before any value.
                if _VERBOSE_LINE not in (unfinished := b"".join(start)):
                    yield unfinished
                return
            self._closing.wait(_POLL_SECONDS)


def quiet_output(
    engine: Engine, spec: CommandSpec, root: Path, env: Mapping[str, str], stdout: Path, secrets: set[str]
) -> QuietOutput:
    tree = ModuleTree.of(engine, root, env)
    runs = read_run_blocks(tree.root, spec.value("test-directory"), tofu=tree.tofu)
    raw_diagnostics = not tree.tofu and engine.version >= "1.14"
    return QuietOutput(stdout, Quietener(tree, runs, secrets, raw_diagnostics=raw_diagnostics))


def _secrets_in(kind: str, shown: Mapping[str, Any]) -> set[str]:
    known = Secrets()
    if kind == "test_state":
        # OpenTofu wraps it as `show -json` does.
        read_prior({"prior_state": {"values": shown.get("values", shown)}}, known)
    else:
        for change in shown.get("resource_changes") or ():
            parse_change(change["address"], change, known)
        for name, change in (shown.get("output_changes") or {}).items():
            parse_change(name, {"change": change}, known)
    return known.spellings


def _line(event: Mapping[str, Any]) -> bytes:
    return json.dumps(event, separators=(",", ":")).encode() + b"\n"
