"""All that one pytest item can read: its Python, its fixtures, the project's hooks, and its stacks."""

# pytest has no public way to ask which fixtures a test has.
# ruff: noqa: SLF001

from __future__ import annotations

import ast
import inspect
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import pytest

from pytest_tfharness.config import files, testfiles
from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.changed import python_facts as facts
from pytest_tfharness.features.changed.inputs import CannotFollow, Inputs
from pytest_tfharness.features.changed.python_reader import PythonReader
from pytest_tfharness.features.changed.python_values import (
    ANY,
    HARNESS,
    TEMPORARY,
    Function,
    Known,
    Values,
    is_plain,
)
from pytest_tfharness.features.changed.stack_calls import StackCalls, found_sources
from pytest_tfharness.features.changed.stack_inputs import StackReader
from pytest_tfharness.staging.places import ancestors, within
from pytest_tfharness.testrun import default_choices, options, rootdir
from pytest_tfharness.testrun.item_stacks import STACKS
from pytest_tfharness.testrun.setup import setup_of

T = TypeVar("T")
_SET_UP = re.compile(r"(?:setup|teardown|setUp|tearDown).*|pytest_generate_tests")


@dataclass
class ItemInputs:
    inputs: Inputs = field(default_factory=Inputs)
    doubt: str = ""
    """Why it may read any other file too, or empty."""
    borrows: set[object] = field(default_factory=set)
    """Its fixtures that give a workspace to other tests too."""
    changes: set[object] = field(default_factory=set)
    """Those among them whose workspace it changes."""


class ItemReader:
    def __init__(self, config: pytest.Config, top: str) -> None:
        self._config = config
        self._top = top
        self._stacks = StackReader(top)
        self._folders = [*map(Path, options.values(config, "stacks")), rootdir.project(config), Path.cwd()]
        self._judge = PythonReader(top).evaluator
        self._modules: dict[int, tuple[PythonReader, str]] = {}
        plugins = [plugin for _, plugin in config.pluginmanager.list_name_plugin() if plugin is not None]
        self._plugins = [plugin for plugin in plugins if self._is_project_plugin(plugin)]

    def read(self, item: pytest.Item) -> ItemInputs:
        found = ItemInputs(doubt="its code could not be followed")
        if item.path.is_file():
            found.inputs.add_file(str(item.path))
        for folder in (str(item.path), *ancestors(str(item.path))):
            for name in ("conftest.py", "__init__.py"):
                found.inputs.add_file(os.path.join(folder, name))
        # It works on the user's own objects, which can raise anything.
        with swallowed(Exception):
            try:
                self._read(item, found)
                found.doubt = ""
            except CannotFollow as doubt:
                found.doubt = str(doubt)
        return found

    def _read(self, item: pytest.Item, found: ItemInputs) -> None:
        if not isinstance(item, pytest.Function) and STACKS not in item.stash:
            raise CannotFollow("it is no Python test, and does not say what it reads")
        marks = (mark for name in ("skipif", "xfail") for mark in item.iter_markers(name))
        if any(isinstance(each, str) for mark in marks for each in (*mark.args, mark.kwargs.get("condition"))):
            raise CannotFollow("a marker has its condition as text")
        fixtures = _settled(self._top, lambda python: _Fixtures(item, python).read_test())
        python = fixtures.python
        folders = list(dict.fromkeys([item.path.parent, *fixtures.folders, *self._folders]))
        calls = StackCalls(self._stacks, python, folders, self._default_sources(fixtures))
        calls.read()
        if STACKS in item.stash:
            self._read_stacks(item, item.stash[STACKS], calls, found.inputs)
        found.inputs.update(python.uses.inputs)
        self._read_modules([*python.uses.modules.values(), *self._plugins_of(item)], found.inputs)
        changed = python.uses.changed
        found.borrows = set(fixtures.lent.values())
        found.changes = {key for call, key in fixtures.lent.items() if call in changed or None in changed}

    def _read_stacks(self, item: pytest.Item, folders: Sequence[Path], calls: StackCalls, inputs: Inputs) -> None:
        is_test_file = item.path.name.endswith(testfiles.SUFFIXES)
        own = getattr(folders, "module_sources", {})
        for folder in folders:
            added = calls.test_files_in(str(item.path.parent), str(folder)) if is_test_file else {}
            # With no test to name a variables file, the item may pick one.
            for name in (name for name in files.names_in(folder) if ".tfvars" in name):
                inputs.add_file(os.path.join(folder, name))
            for defaults in calls.default_sources:
                # Which of the two wins is the item's affair.
                for sources in ({**defaults, **own}, {**own, **defaults}):
                    inputs.update(self._stacks.read(str(folder), added, sources, calls.given()))
        calls.add_mentioned([str(folder) for folder in folders])

    def _default_sources(self, fixtures: _Fixtures) -> list[dict[str, Path]]:
        """One mapping for each value that `tf_defaults` can have."""
        python, choices = fixtures.python, []
        folders = [*fixtures.default_folders, self._config.rootpath]
        if default_choices.NAME in python.uses.altered:
            raise CannotFollow("tf_defaults is altered")
        for defaults in fixtures.defaults:
            if not isinstance(defaults, dict) or not is_plain(sources := defaults.get("module_sources") or {}):
                raise CannotFollow("tf_defaults is computed")
            python.mention([defaults.get("vars"), defaults.get("env")])
            every = {**setup_of(self._config).module_sources, **sources}
            choices.append(found_sources(every, folders, python.uses.inputs))
        return choices

    def _is_project_plugin(self, plugin: object) -> bool:
        if isinstance(plugin, ModuleType):
            return self._judge.is_project_file(vars(plugin).get("__file__"))
        return self._judge.is_project_class(type(plugin)) and any(
            name.startswith("pytest_") for name in dir(type(plugin))
        )

    def _plugins_of(self, item: pytest.Item) -> Iterator[dict[str, Any]]:
        """A conftest.py counts for its own folder, but some of its hooks are called for every test."""
        for plugin in self._plugins:
            if not isinstance(plugin, ModuleType):
                raise CannotFollow(f"the project's plugin {type(plugin).__name__} may read any file")
            path = Path(vars(plugin)["__file__"])
            is_for_all = path.name != "conftest.py" or _hooks(vars(plugin)).keys() - {"pytest_generate_tests"}
            if is_for_all or within(str(item.path), str(path.parent)):
                yield vars(plugin)

    def _read_modules(self, modules: list[dict[str, Any]], inputs: Inputs) -> None:
        """What they do when they are imported, their hooks, and the same of all that they import."""
        doubts, seen = [], set(map(id, modules))
        for names in modules:
            if id(names) not in self._modules:
                self._modules[id(names)] = self._read_module(names)
            python, doubt = self._modules[id(names)]
            inputs.add_file(names["__file__"])
            inputs.update(python.uses.inputs)
            doubts.append(doubt)
            modules += [more for key, more in python.uses.modules.items() if key not in seen]
            seen.update(python.uses.modules)
        if any(doubts):
            raise CannotFollow(next(filter(None, doubts)))

    def _read_module(self, names: dict[str, Any]) -> tuple[PythonReader, str]:
        def read(python: PythonReader) -> PythonReader:
            python.read(python.evaluator.module_scope(names))
            for hook in _hooks(names).values():
                python.meet(hook)
            return python

        try:
            python = _settled(self._top, read)
            if python.uses.stacks:
                raise CannotFollow(f"{python.uses.stacks[0].place} makes a workspace outside any test or fixture")
            StackCalls(self._stacks, python, self._folders, []).add_mentioned([])
        except CannotFollow as doubt:
            return PythonReader(self._top), str(doubt)
        return python, ""


def _hooks(names: Mapping[str, Any]) -> dict[str, object]:
    return {name: value for name, value in names.items() if name.startswith("pytest_") and inspect.isfunction(value)}


def _settled(top: str, read: Callable[[PythonReader], T]) -> T:
    """Read again, until nothing is trusted that the code then turns out to alter."""
    altered: frozenset[str] = frozenset()
    while True:
        result = read(python := PythonReader(top, altered))
        python.note_aliases()
        if python.evaluator.trusted.keys().isdisjoint(python.uses.altered - altered):
            return result
        altered |= python.uses.altered


class _Fixtures:
    """Reads a test and its fixtures, each with the values of those that it asks for."""

    def __init__(self, item: pytest.Item, python: PythonReader) -> None:
        self.python = python
        self.folders: list[Path] = []
        self.defaults: Values = [{}]
        self.default_folders = [Path(inspect.getfile(each.func)).parent for each in default_choices.overrides(item)]
        # For each call that makes a workspace for several tests, what those tests have in common.
        self.lent: dict[ast.Call, object] = {}
        self._item = item
        self._parameters: Mapping[str, object] = getattr(getattr(item, "callspec", None), "params", {})
        self._values: dict[tuple[str, int], Values] = {}

    def read_test(self) -> _Fixtures:
        item = self._item
        if isinstance(item, pytest.Function):
            for name in item.fixturenames:
                self._value(name)
            self._call(item.obj, {name: self._value(name) for name in item._fixtureinfo.argnames})
            for holder in filter(None, (item.module, item.cls)):
                for name in filter(_SET_UP.fullmatch, dir(holder)):
                    self.python.meet(getattr(holder, name), name)
            self.python.uses.modules[id(vars(item.module))] = vars(item.module)
        if item.get_closest_marker("tfharness") or self.python.uses.stacks or STACKS in item.stash:
            self.defaults = self._value(default_choices.NAME)
        return self

    def _value(self, name: str, hidden: int = 0) -> Values:
        """`hidden` is how many of the innermost fixtures of that name to pass over."""
        if (name, hidden) not in self._values:
            self._values[name, hidden] = [ANY]
            self._values[name, hidden] = self._set_up(name, hidden)
        return self._values[name, hidden]

    def _set_up(self, name: str, hidden: int) -> Values:
        info = getattr(self._item, "_fixtureinfo", None)
        found = (info and info.name2fixturedefs.get(name)) or default_choices.definitions(name, self._item)
        definition = found[-1 - hidden] if hidden < len(found) else None
        function: Any = definition and inspect.unwrap(definition.func)
        if definition and self.python.evaluator.is_project_file(inspect.getfile(function)):
            given = {each: self._value(each, hidden + 1 if each == name else 0) for each in definition.argnames}
            self.folders.append(Path(inspect.getfile(function)).parent)
            return self._call_fixture(definition, {**given, "request": [self._request(name)]})
        if name in self._parameters and name != "tf" and str(function.__module__).startswith("_pytest."):
            return [self._parameters[name]]
        if definition and name not in facts.HARMLESS_FIXTURES and not definition._autouse:
            raise CannotFollow(f'the fixture "{name}" of another plugin may read any file')
        known = {"tf": HARNESS, "tf_defaults": {}, "tmp_path": TEMPORARY, "tmp_path_factory": Known({})}
        return [{**known, "request": self._request(""), "pytestconfig": self._config()}.get(name, ANY)]

    def _call_fixture(self, definition: pytest.FixtureDef[Any], given: Mapping[str, Values]) -> Values:
        uses = self.python.uses
        before, changed = len(uses.stacks), set(uses.changed)
        values = self._call(definition.func, given)
        if definition.scope != "function":
            made = {call.node for call in uses.stacks[before:] if call.method != "shared"}
            key = (id(definition), self._item.path if definition.scope in ("class", "module") else None)
            self.lent.update(dict.fromkeys(made, key))
            # It does the same for whichever test comes first.
            uses.changed = changed | (uses.changed - made - {None})
        return values

    def _call(self, function: Any, given: Mapping[str, Values]) -> Values:
        bound = [function.__self__] if inspect.ismethod(function) else []
        values: Values = []
        for each in self.python.evaluator.adopt(getattr(function, "__func__", function), *bound):
            if isinstance(each, Function) and not hasattr(function, "__wrapped__"):
                self.python.read(scope := each.scope(given, is_followed=True))
                values += self.python.evaluator.returned(scope)
            else:
                # A decorator can give it any arguments, and can hand those that pytest gave to anyone.
                for value in (function, *given.values()):
                    self.python.meet(value, "a decorator")
                values.append(ANY)
        return values

    def _request(self, fixture: str) -> Known:
        param = {"param": [self._parameters[fixture]]} if fixture in self._parameters else {}
        place: dict[str, Values] = {"config": [self._config()], "path": [self._item.path]}
        return Known({**param, **place, "node": [Known({})]})

    def _config(self) -> Known:
        return Known({"rootpath": [self._item.config.rootpath]})
