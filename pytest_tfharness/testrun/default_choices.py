"""What each `tf_defaults` fixture that a test can see has mocked and real, whether or not it has run.

An inner one hides the outer from pytest, and one that needs a stack runs only after that stack is made. Neither may
cost a test the project's mock.
"""

# pytest has no public way to ask which definitions of a fixture a test can see.
# ruff: noqa: SLF001

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.choices import Choice
from pytest_tfharness.testrun.setup import FixtureSetup

NAME = "tf_defaults"
_KEYS = ("mock", "real")
_UNREAD = Choice("unread defaults")


def definitions(name: str, node: pytest.Item | pytest.Collector) -> Sequence[pytest.FixtureDef[Any]]:
    """The outermost comes first."""
    return node.session._fixturemanager.getfixturedefs(name, node) or ()


def overrides(node: pytest.Item | pytest.Collector) -> list[pytest.FixtureDef[Any]]:
    return [found for found in definitions(NAME, node) if found.func.__module__ != "pytest_tfharness.plugin"]


def choices_at(node: pytest.Item | pytest.Collector, asking: FixtureSetup | None = None) -> list[Choice]:
    """One for each override, the outermost first. No fixture is set up. `asking` is one that is making a workspace."""
    found: list[Choice] = []
    for definition in overrides(node):
        cached = definition.cached_result
        given = cached[0] if cached and not cached[2] else _in_advance(definition.func)
        choice = choice_in(given, found) if isinstance(given, Mapping) else _UNREAD
        found.append(replace(choice, real=None) if choice.real and asking and _outlives(asking, definition) else choice)
    return found


def _outlives(fixture: FixtureSetup, definition: pytest.FixtureDef[Any]) -> bool:
    """Whether the fixture can also serve tests that do not see that definition, and have allowed nothing real."""
    if definition in overrides(fixture.request.node):
        return False
    own, theirs = (Path(inspect.getfile(found.func)) for found in (fixture.definition, definition))
    return not own.is_relative_to(theirs.parent if theirs.name == "conftest.py" else theirs)


def choice_in(given: Mapping[str, Any], outer: Sequence[Choice]) -> Choice:
    """A fixture often copies the outer one's dict, and adds one of its names to the other key. That key then wins."""
    mock = Choice.checked("defaults", given.get("mock"), None).mock
    real = Choice.checked("defaults", None, given.get("real")).real
    both = set(mock).intersection(real or ())
    was_mocked = next((choice.mock for choice in reversed(outer) if both & {*choice.mock, *(choice.real or ())}), None)
    if was_mocked is None:
        return Choice.checked("defaults", mock, real)
    now_real = both.intersection(was_mocked)
    kept_real = [name for name in real or () if name in now_real or name not in both]
    return Choice.checked("defaults", [name for name in mock if name not in now_real], kept_real or None)


def _in_advance(function: Callable[..., object]) -> object:
    """The fixture's "mock" and "real", or None if only running it with its arguments can tell."""
    with swallowed(Exception):
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
        results = [_entries(result, inspect.unwrap(function)) for result in _results(definition)]
        if results and results[0] is not None and all(result == results[0] for result in results):
            return results[0]
    if not inspect.signature(function).parameters and not inspect.isgeneratorfunction(function):
        return function()
    return None


def _results(node: ast.AST) -> Iterator[ast.expr | None]:
    """What a function returns or yields."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return | ast.Yield):
            yield child.value
        elif not isinstance(child, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            yield from _results(child)


def _entries(result: ast.expr | None, function: Any) -> dict[str, object] | None:
    if not isinstance(result, ast.Dict):
        return None
    code, found = function.__code__, {}
    own_names = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
    for key, value in zip(result.keys, result.values, strict=True):
        if key is None and isinstance(value, ast.Name) and value.id == NAME:
            continue  # The outer fixture is read for itself.
        if not isinstance(key, ast.Constant) or (key.value in _KEYS and own_names.intersection(_names_in(value))):
            return None
        if key.value in _KEYS:
            found[str(key.value)] = eval(compile(ast.Expression(value), code.co_filename, "eval"), function.__globals__)
    return found


def _names_in(expression: ast.expr) -> Iterable[str]:
    return (node.id for node in ast.walk(expression) if isinstance(node, ast.Name))
