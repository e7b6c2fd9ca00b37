"""Collects the engines' own test files. Each `run` block is an item, and the engine carries out each file once."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

from pytest_tfharness.config import files, testfiles
from pytest_tfharness.config.files import has_configuration
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import Home, private_folder
from pytest_tfharness.engine.shims import engine_for
from pytest_tfharness.features.tftest.execution import FileExecution, require_test_command
from pytest_tfharness.features.tftest.rewriting import ending_with, module_of
from pytest_tfharness.model.diagnostics import Diagnostic, from_events
from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.events import parse_events
from pytest_tfharness.model.values import digest
from pytest_tfharness.staging.git import ignore_pattern
from pytest_tfharness.staging.project import repository_of
from pytest_tfharness.testrun import options, runtime_of
from pytest_tfharness.testrun.engines import SPEC, Engines
from pytest_tfharness.testrun.item_stacks import STACKS
from pytest_tfharness.testrun.tracebacks import explains_itself, skip_test, without_traceback
from pytest_tfharness.workspace.spec import Arguments

# The engine reads the test files beside a module that it refuses, and then stops, before it needs or runs anything.
_REFUSED_MODULE = "stop_here {}\n"


class TftestFile(pytest.File):
    def collect(self) -> Iterator[TftestRun]:
        top = repository_of(str(self.path.parent)) or os.path.commonpath([self.path, self.config.rootpath])
        module = module_of(self.path, Path(top))
        try:
            data = files.read_bytes(self.path, self.path)
            runs = testfiles.runs_in(data, self.path)
        except UsageError as error:
            raise self.CollectError(str(error)) from None
        specs = options.engines(self.config)
        if errors := self._errors(data, module, specs):
            raise self.CollectError("\n\n".join(map(str, errors)))
        for spec, suffix in options.engine_suffixes(self.config).items():
            batch = _Batch(self, module, data, list(runs))
            for name, block in runs.items():
                item = TftestRun.from_parent(self, name=name + suffix, run=name, line=block.line, batch=batch)
                item.stash[SPEC] = spec
                item.stash[STACKS] = [module]
                yield item

    def _errors(self, data: bytes, module: Path, specs: list[str]) -> list[Diagnostic]:
        """None if any engine accepts the file. Its runs then fail on the others."""
        home, errors = Home.locate(), []
        for spec in specs or [""]:
            # An engine that is missing or too old fails each run, as it does any other test.
            with swallowed(UsageError):
                engine = engine_for(Engines(self.config, home).get(spec), module, home)[0]
                require_test_command(engine)
                if _reads(engine, self.path) and not (errors := errors_in(self.path, data, engine, home)):
                    break
        return errors


def _reads(engine: Engine, file: Path) -> bool:
    return file.name in testfiles.names_read(file.parent, tofu=is_tofu(engine))


class TftestRun(pytest.Item):
    # Some plugins take every item for a Python test, and read this.
    fixturenames = ()

    def __init__(self, *, run: str, line: int, batch: _Batch, **node: Any) -> None:
        super().__init__(**node)
        self.run = run
        self.batch = batch
        self._line = line
        self.add_marker("tfharness")

    def runtest(self) -> None:
        self.batch.check(self)

    def teardown(self) -> None:
        following = runtime_of(self.session).lifetimes.next_item
        if not isinstance(following, TftestRun) or following.batch is not self.batch:
            self.batch.close()

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        is_ours = isinstance(excinfo.value, HarnessError | pytest.fail.Exception) or explains_itself(excinfo.value)
        if is_ours and not self.config.getoption("fulltrace"):
            return without_traceback(excinfo)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, self.name


@dataclass
class _Started:
    execution: FileExecution
    last: str
    tear_down: Callable[[], None] | None
    # The runs that pytest has had an outcome for, and whether one of those was a failure that stopped the file.
    asked: set[str]
    failed: bool = False


class _Batch:
    """One file's runs on one engine."""

    def __init__(self, file: TftestFile, module: Path, data: bytes, runs: list[str]) -> None:
        self._file = file
        self._module = module
        self._data = data
        self._runs = runs
        self._started: _Started | None = None

    def check(self, item: TftestRun) -> None:
        engine = runtime_of(item.session).engines.of(item)
        if not _reads(engine, item.path):
            reason = "its tofutest twin takes its place" if is_tofu(engine) else "only OpenTofu reads this file"
            skip_test(reason)
        # A plugin that tries a failed test again wants a new answer.
        if self._started and item.run in self._started.asked:
            self.close()
            self._started = None
        started = self._started = self._started or self._start(engine)
        started.asked.add(item.run)
        if not (shortfall := started.execution.outcome_of(item.run)):
            return
        # A skip alone would leave the whole run green, so the cause must first have failed some item.
        if not shortfall.own and started.failed:
            skip_test(shortfall.brief)
        started.failed |= shortfall.stops_file
        pytest.fail(shortfall.explanation, pytrace=False)

    def close(self) -> None:
        """The outcomes stay, for runs that another plugin has moved to later."""
        if not (started := self._started) or not (tear_down := started.tear_down):
            return
        started.tear_down, session = None, self._file.session
        try:
            stopping = bool(session.shouldfail or session.shouldstop)
            started.execution.conclude(interrupt=stopping and not started.execution.has_ended(started.last))
        finally:
            tear_down()

    def _start(self, engine: Engine) -> _Started:
        path, module = self._file.path, self._module
        selected = [item.run for item in self._file.session.items if isinstance(item, TftestRun) and item.batch is self]
        last, name = max(selected or self._runs, key=self._runs.index), str(path.relative_to(module))
        added = {} if last == self._runs[-1] else {name: ending_with(last, self._data, path)}
        if not has_configuration(module):
            # Each of its runs names a module of its own.
            added["main.tf"] = b""
        # The engine would load them all, download their modules, and fail this file for a mistake in another.
        others = [
            ignore_pattern(os.path.relpath(folder / other, module))
            for folder in {module, module / testfiles.DEFAULT_FOLDER, path.parent}
            for other in files.names_in(folder)
            if other.endswith(testfiles.SUFFIXES) and folder / other != path
        ]
        factory, tear_down = runtime_of(self._file.session).factory_apart(engine, self._file.nodeid)
        try:
            runner = factory.create(Arguments(source=module, files=added, exclude=others))
            return _Started(FileExecution(runner, name), last, tear_down, set())
        except BaseException:
            tear_down()
            raise


def errors_in(file: Path, data: bytes, engine: Engine, home: Home) -> list[Diagnostic]:
    """Ask the engine, without running the file. If it cannot be asked, as in a container, a run will show them."""
    valid = home.cache / "test-files" / digest([engine.name, str(engine.version), file.suffix, data.hex()])
    if engine.image or valid.exists():
        return []
    name = f"it.tftest{file.suffix}"
    with swallowed(OSError, subprocess.TimeoutExpired), tempfile.TemporaryDirectory(prefix="tfharness-") as folder:
        Path(folder, "main.tf").write_text(_REFUSED_MODULE)
        Path(folder, name).write_bytes(data)
        said = subprocess.run(
            [engine.path, "test", "-json"],
            cwd=folder,
            env=engine_environment(os.environ, {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        ).stdout
        found = from_events(parse_events(said))
        errors = [replace(e, file=str(file)) for e in found if e.severity == "error" and e.file == name]
        if found and not errors:
            private_folder(valid.parent)
            valid.touch()
        return errors
    return []
