"""Keeps secrets out of all that pytest prints or writes."""

from __future__ import annotations

import linecache
import logging
import operator
import warnings
from collections.abc import Generator, Mapping
from typing import Any

import pytest

from pytest_tfharness.model import secrets
from pytest_tfharness.model.errors import suggest
from pytest_tfharness.model.outputs import Outputs
from pytest_tfharness.model.plan import Plan
from pytest_tfharness.model.state import Resource, State
from pytest_tfharness.model.values import UNKNOWN

_OURS = (State, Resource, Outputs, Plan)
_DEEPEST = 12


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


class Comparisons:
    """How a plain `assert` reads on states, resources, outputs and plans."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_assertrepr_compare(self, config: pytest.Config, op: str, left: Any, right: Any) -> list[str] | None:
        if op == "in" and isinstance(right, _OURS) and isinstance(left, str):
            return secrets.mask(f"{left!r} in {right!r}{suggest(left, right)}").split("\n")
        plain = [dict(side) if isinstance(side, (Resource, Outputs)) else _comparable(side) for side in (left, right)]
        # pytest's own diff would cut a secret into pieces that no later masking could recognise.
        shown = [repr(side) for side in plain] if secrets.ALL else []
        hidden = any(secrets.mask(text) != text for text in shown)
        if not hidden and plain[0] is left and plain[1] is right:
            return None
        safe = masked(plain)
        summary = secrets.mask(f"{_short(safe[0])} {op} {_short(safe[1])}")
        if op == "==" and safe[0] == safe[1]:
            return [summary, "They differ only in sensitive values."]
        if any(secrets.mask(repr(side)) != repr(side) for side in safe):
            return [summary]
        answers = config.hook.pytest_assertrepr_compare(config=config, op=op, left=safe[0], right=safe[1])
        return next(filter(None, answers), [summary])


class _ShownUnknown:
    def __repr__(self) -> str:
        return repr(UNKNOWN)


_SHOWN_UNKNOWN = _ShownUnknown()


def _comparable(value: Any, depth: int = 0) -> Any:
    """With a stand-in for each `UNKNOWN`, since pytest compares the parts of two values to explain how they differ."""
    if value is UNKNOWN:
        return _SHOWN_UNKNOWN
    if not isinstance(value, dict | list | tuple) or depth > _DEEPEST:
        return value
    items = list(value.values() if isinstance(value, dict) else value)
    shown = [_comparable(item, depth + 1) for item in items]
    if all(map(operator.is_, items, shown)):
        return value
    if isinstance(value, dict):
        return dict(zip(value, shown, strict=True))
    return shown if isinstance(value, list) else tuple(shown)


def _short(value: object) -> str:
    text = secrets.mask(repr(value))
    return text if len(text) <= 60 else f"{text[:28]}...{text[-28:]}"
