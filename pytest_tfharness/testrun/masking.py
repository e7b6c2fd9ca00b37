"""Keeps secrets out of all that pytest prints or writes."""

from __future__ import annotations

import linecache
import logging
import warnings
from collections.abc import Generator, Mapping
from typing import Any

import pytest

from pytest_tfharness.model import secrets


class Masking:
    def __init__(self, config: pytest.Config) -> None:
        plugin = config.pluginmanager.getplugin("logging-plugin")
        for handler in (plugin.log_cli_handler, plugin.log_file_handler) if plugin else ():
            handler.setFormatter(_Formatter(handler.formatter or logging.Formatter()))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        for name in ("longrepr", "sections", "user_properties", "wasxfail", "tfharness"):
            if hasattr(report, name):
                setattr(report, name, masked(getattr(report, name)))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """A subtest's report gets its name and its captured output only after it is made."""
        context = getattr(report, "context", None)
        if hasattr(context, "msg") and hasattr(context, "kwargs"):
            for name in ("msg", "kwargs"):
                object.__setattr__(context, name, masked(getattr(context, name)))
            report.sections = masked(report.sections)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """`record_testsuite_property` writes straight to the JUnit plugin."""
        for plugin in session.config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML":
                vars(plugin)["global_properties"] = masked(vars(plugin).get("global_properties", []))

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        if (text := secrets.mask(str(warning_message.message))) != str(warning_message.message):
            warning_message.message = text
        if warning_message.line is None:
            source = linecache.getline(warning_message.filename, warning_message.lineno)
            warning_message.line = secrets.mask(source)

    @pytest.hookimpl(tryfirst=True)
    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        excinfo.value.args = masked(excinfo.value.args)


class _Formatter(logging.Formatter):
    def __init__(self, inner: logging.Formatter) -> None:
        super().__init__()
        self._inner = inner

    def format(self, record: logging.LogRecord) -> str:
        return secrets.mask(self._inner.format(record))


def masked(value: Any) -> Any:
    """A copy of plain data without secrets. pytest's own representations of a failure are changed in place."""
    if isinstance(value, str):
        return secrets.mask(value)
    if isinstance(value, bytes):
        return secrets.mask(value.decode("utf-8", "surrogateescape")).encode("utf-8", "surrogateescape")
    if isinstance(value, Mapping):
        return {masked(key): masked(item) for key, item in value.items()}
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(map(masked, value))
    if hasattr(value, "toterminal") and hasattr(value, "__dict__"):
        vars(value).update({name: _masked_field(name, item) for name, item in vars(value).items() if name != "style"})
    return value


def _masked_field(name: str, value: Any) -> Any:
    if name == "lines" and value and all(isinstance(line, str) for line in value):
        # A line of a diff can be told from any other only by the lines above it.
        text = "\n".join(value)
        return value if (safe := secrets.mask(text)) == text else safe.split("\n")
    return masked(value)
