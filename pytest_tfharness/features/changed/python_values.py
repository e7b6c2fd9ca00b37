"""The values that an expression of a test can have, found without running the test.

The order of statements is ignored, so a name has every value that its scope ever gives it. A module's constants are
read from the module, which pytest has imported. Whatever cannot be worked out is `ANY`.
"""

from __future__ import annotations

import ast
import builtins
import functools
import importlib.util
import inspect
import itertools
import math
import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.changed import python_facts as facts
from pytest_tfharness.features.changed.python_files import (
    Binding,
    FunctionNode,
    PythonFile,
    Step,
    bindings_in,
    own_nodes,
    python_file,
)
from pytest_tfharness.staging.places import within

ANY = type("Any", (), {})()
Values = list[Any]
# It stands for every temporary folder.
TEMPORARY = Path("/.temporary/folder")
# And this for `ws.path`. It is deep, so that `.parent` can be told from it.
COPY = Path("/.copy", *"folders")
CONTAINERS = (dict, list, tuple, set, frozenset)
_SCALARS = (str, bytes, int, float, PurePath, type(None))
_OPERATORS = {ast.Div: operator.truediv, ast.Add: operator.add, ast.Mod: operator.mod, ast.BitOr: operator.or_}
_MOST_VALUES = 256
_DEEPEST = 12


@dataclass(eq=False)
class Scope:
    file: PythonFile
    globals: dict[str, Any]
    node: ast.Module | ast.ClassDef | FunctionNode
    outer: Scope | None = None
    given: Mapping[str, Values] = field(default_factory=dict)
    # Whether what it returns is followed to where it is used.
    is_followed: bool = False
    depth: int = 0
    values: dict[ast.AST, Values] = field(default_factory=dict)
    calls: dict[tuple[ast.Call, ast.AST, int], Scope] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Function:
    """One of the project's. `bound` is `self`, if it is a method."""

    node: FunctionNode
    outer: Scope
    bound: tuple[object, ...] = ()

    def scope(self, given: Mapping[str, Values], *, is_followed: bool, depth: int = 0) -> Scope:
        """A parameter that is not given can have any value."""
        names = parameters(self.node)
        every = {name: [ANY] for name in names} | dict(given)
        every.update(zip(names, ([each] for each in self.bound), strict=False))
        return Scope(self.outer.file, self.outer.globals, self.node, self.outer, every, is_followed, depth)


@dataclass(frozen=True, eq=False)
class Known:
    """An object of pytest's or ours, of which only these attributes are known."""

    attributes: Mapping[str, Values]
    made_by: ast.Call | None = None
    """For a workspace, the call that gave it."""


HARNESS = Known({})


def parameters(node: FunctionNode) -> list[str]:
    found = node.args
    every = (*found.posonlyargs, *found.args, *found.kwonlyargs, found.vararg, found.kwarg)
    return [each.arg for each in every if each]


def is_plain(value: object, depth: int = 0) -> bool:
    """Whether it is known through and through, so that working with it runs none of the project's code."""
    if type(value) in CONTAINERS:
        return depth < _DEEPEST and all(is_plain(each, depth + 1) for each in members(value))
    return isinstance(value, _SCALARS)


def members(value: Any) -> list[Any]:
    return [*value, *value.values()] if isinstance(value, dict) else [*value]


def is_mutable(value: object) -> bool:
    return isinstance(value, dict | list | set) or (isinstance(value, tuple) and any(map(is_mutable, value)))


def mutable_parts(values: Iterable[object]) -> dict[int, object]:
    """Each list, dict and set among the values or inside them, by its id."""
    found: dict[int, object] = {}
    waiting = [*values]
    while waiting:
        if is_mutable(value := waiting.pop()) and id(value) not in found:
            found[id(value)] = value
            waiting += members(value)
    return found


def combine(function: Callable[..., object], *choices: Values) -> Values:
    """Its result for each choice of arguments."""
    if math.prod(map(len, choices)) > _MOST_VALUES:
        return [ANY]
    results = []
    for arguments in itertools.product(*choices):
        result = ANY
        with swallowed(Exception):
            result = function(*arguments)
        results.append(result)
    return results


def _if_plain(function: Callable[..., object]) -> Callable[..., object]:
    return lambda *arguments: function(*arguments) if is_plain(arguments) else ANY


class Evaluator:
    """`altered` has the variables whose lists and dicts may change, and the attributes that are assigned to."""

    def __init__(self, top: str, altered: frozenset[str]) -> None:
        self._top = top
        self._altered = altered
        self._modules: dict[int, Scope] = {}
        # The names that would have been judged otherwise, had they been in `altered`, with the values that they gave.
        self.trusted: dict[str, Values] = {}

    def is_project_file(self, path: object) -> bool:
        if not isinstance(path, str) or not os.path.isabs(path) or not path.endswith(".py"):
            return False
        real = os.path.realpath(path)
        is_installed = not {"site-packages", "dist-packages"}.isdisjoint(real.split("/"))
        others = (Path(__file__).resolve().parents[2], Path(os.__file__).resolve().parent)
        return within(real, self._top) and not is_installed and not any(within(real, str(each)) for each in others)

    def is_project_class(self, kind: type) -> bool:
        files = [each.__code__.co_filename for each in vars(kind).values() if isinstance(each, FunctionType)]
        module = sys.modules.get(kind.__module__)
        # pytest takes each conftest.py out of `sys.modules` when it comes to the next.
        return kind.__module__ == "conftest" or any(
            map(self.is_project_file, [getattr(module, "__file__", None), *files])
        )

    def module_scope(self, names: dict[str, Any]) -> Scope:
        if id(names) not in self._modules:
            file = python_file(names["__file__"])
            self._modules[id(names)] = Scope(file, names, file.tree)
        return self._modules[id(names)]

    def adopt(self, value: object, *bound: object) -> Values:
        """A live object as a value: the same, but for a function of the project's."""
        if not isinstance(value, FunctionType) or not self.is_project_file(value.__code__.co_filename):
            return [value]
        module = self.module_scope(value.__globals__)
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        closure = {name: combine(lambda cell: cell.cell_contents, [cell]) for name, cell in cells}
        outer = Scope(module.file, module.globals, ast.Module([], []), module, closure) if closure else module
        nodes = module.file.functions.get(value.__code__.co_firstlineno)
        return [Function(node, outer, bound) for node in nodes] if nodes else [value]

    def values(self, node: ast.AST, scope: Scope) -> Values:
        if node not in scope.values:
            # What is defined in terms of itself can be anything.
            scope.values[node] = [ANY]
            scope.values[node] = list({id(value): value for value in self._values(node, scope)}.values())
        return scope.values[node]

    def _values(self, node: ast.AST, scope: Scope) -> Values:
        def of(*nodes: ast.AST) -> list[Values]:
            return [self.values(each, scope) for each in nodes]

        match node:
            case ast.Constant():
                return [node.value]
            case ast.Name():
                found = self._look_up(node.id, scope) or [ANY]
                if any(map(is_mutable, found)):
                    self.trusted.setdefault(node.id, []).extend(found)
                    return [*found, ANY] if node.id in self._altered else found
                return found
            case ast.Attribute():
                return [each for owner in of(node.value)[0] for each in self.attribute(owner, node.attr)]
            case ast.Subscript():
                return [each for item in combine(_item, *of(node.value, node.slice)) for each in self.adopt(item)]
            case ast.JoinedStr():
                return combine(_if_plain(lambda *parts: "".join(parts)), *of(*node.values))
            case ast.FormattedValue(conversion=-1):
                return combine(_if_plain(format), *of(node.value, node.format_spec or ast.Constant("")))
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return combine(_if_plain(_OPERATORS[type(node.op)]), *of(node.left, node.right))
            case ast.IfExp():
                return [*itertools.chain(*of(node.body, node.orelse))]
            case ast.BoolOp():
                return [*itertools.chain(*of(*node.values))]
            case ast.Tuple() | ast.List() if not any(isinstance(each, ast.Starred) for each in node.elts):
                return combine(lambda *items: items if isinstance(node, ast.Tuple) else [*items], *of(*node.elts))
            case ast.Dict():
                keys = [self.values(key, scope) if key else None for key in node.keys]
                return self._dicts(zip(keys, of(*node.values), strict=True))
            case ast.Lambda() | ast.FunctionDef() | ast.AsyncFunctionDef():
                return [Function(node, scope)]
            case ast.Call():
                return self._result(node, scope)
        return [ANY]

    def _dicts(self, entries: Iterable[tuple[Values | None, Values]]) -> Values:
        """An entry with no key is spread, as by `**`."""
        found: Values = [{}]
        for keys, values in entries:
            more = values if keys is None else combine(lambda k, v: {k: v} if is_plain(k) else ANY, keys, values)
            found = combine(lambda first, second: {**first, **second}, found, more)
        return found

    def _look_up(self, name: str, scope: Scope | None) -> Values:
        if scope is None:
            return [vars(builtins)[name]] if name in vars(builtins) else []
        bindings = bindings_in(scope.node).get(name, [])
        found = [each for value in scope.given.get(name, ()) for each in self.adopt(value)]
        if scope.outer is None and name in scope.globals:
            found += self.adopt(scope.globals[name])
            if len(bindings) <= 1 and not _is_in_loop(name, scope.node):
                bindings = []
        is_local = bool(found) or any(binding.hides_outer for binding in bindings)
        found += [each for binding in bindings for each in self._bound(binding, scope)]
        if not is_local:
            found += self._look_up(name, scope.outer)
        return [*found, ANY] if name in scope.file.rebound else found

    def _bound(self, binding: Binding, scope: Scope) -> Values:
        if isinstance(binding.node, ast.Import | ast.ImportFrom) and binding.alias:
            alias = binding.alias
            if isinstance(binding.node, ast.Import):
                return [sys.modules.get(alias.name if alias.asname else alias.name.partition(".")[0], ANY)]
            return self.attribute(sys.modules.get(imported_from(binding.node, scope), ANY), alias.name)
        found = self.values(binding.node, scope) if binding.node else [ANY]
        for step in binding.steps:
            found = [each for value in found for part in _parts(value, step) for each in self.adopt(part)]
        return found

    def attribute(self, owner: Any, name: str) -> Values:
        if isinstance(owner, Known):
            return owner.attributes.get(name, [ANY])
        if isinstance(owner, ModuleType):
            if self.is_project_file(vars(owner).get("__file__")):
                scope = self.module_scope(vars(owner))
                return self.values(ast.Name(name), scope)
            return combine(getattr, [owner], [name])
        if isinstance(owner, PurePath):
            part = getattr(owner, name) if name in facts.PATH_PARTS else ANY
            return [tuple(owner.parents) if name == "parents" else part]
        kind = owner if isinstance(owner, type) else type(owner)
        if not self.is_project_class(kind):
            return [ANY]
        found = inspect.getattr_static(owner, name, ANY)
        if isinstance(found, MemberDescriptorType) or name in getattr(kind, "_fields", ()):
            found = getattr(owner, name)
        elif isinstance(found, staticmethod):
            return self.adopt(found.__func__)
        elif isinstance(found, FunctionType) and not isinstance(owner, type) and name not in vars(owner):
            return self.adopt(found, owner)
        elif not is_plain(found) and not isinstance(found, CONTAINERS):
            return [ANY]
        self.trusted.setdefault(f".{name}", []).append(found)
        return [found, ANY] if f".{name}" in self._altered else [found]

    def arguments(self, call: ast.Call, scope: Scope) -> list[tuple[Any, Any]]:
        """Each choice of a tuple and a dict. Either is `ANY` if not even its shape is known."""
        by_place: Values = [()]
        for node in call.args:
            starred = isinstance(node, ast.Starred)
            values = self.values(node.value if isinstance(node, ast.Starred) else node, scope)
            by_place = combine(lambda first, more: (*first, *more), by_place, values if starred else [*zip(values)])
        entries = [([each.arg] if each.arg else None, self.values(each.value, scope)) for each in call.keywords]
        pairs = combine(lambda *pair: pair, by_place, self._dicts(entries))
        return [(ANY, ANY) if pair is ANY else pair for pair in pairs]

    def called_scope(self, function: Function, call: ast.Call, scope: Scope) -> Scope | None:
        """None if the calls go too deep to follow."""
        if scope.depth > _DEEPEST:
            return None
        key = (call, function.node, id(function.bound[0] if function.bound else function.outer))
        if key not in scope.calls:
            given: dict[str, Values] = {}
            for by_place, by_name in self.arguments(call, scope):
                for name, values in self._bind(function, by_place, by_name):
                    given.setdefault(name, []).extend(values)
            is_plain_function = not isinstance(function.node, ast.AsyncFunctionDef) and not _yields(function.node)
            scope.calls[key] = function.scope(given, is_followed=is_plain_function, depth=scope.depth + 1)
        return scope.calls[key]

    def _bind(self, function: Function, by_place: Any, by_name: Any) -> Iterator[tuple[str, Values]]:
        if by_place is ANY or by_name is ANY:
            yield from ((name, [ANY]) for name in parameters(function.node))
            return
        wanted, by_place, by_name = function.node.args, [*function.bound, *by_place], dict(by_name)
        places = [*wanted.posonlyargs, *wanted.args]
        defaults = [*[None] * (len(places) - len(wanted.defaults)), *wanted.defaults, *wanted.kw_defaults]
        for index, (each, default) in enumerate(zip([*places, *wanted.kwonlyargs], defaults, strict=True)):
            if index < min(len(places), len(by_place)):
                yield each.arg, [by_place[index]]
            elif each.arg in by_name:
                yield each.arg, [by_name.pop(each.arg)]
            else:
                yield each.arg, self.values(default, function.outer) if default else [ANY]
        if wanted.vararg:
            yield wanted.vararg.arg, [tuple(by_place[len(places) :])]
        if wanted.kwarg:
            yield wanted.kwarg.arg, [by_name]

    def returned(self, scope: Scope) -> Values:
        """For a fixture, what it yields."""
        if isinstance(scope.node, ast.Lambda):
            return self.values(scope.node.body, scope)
        ends = _yields(scope.node) or [node for node in own_nodes(scope.node) if isinstance(node, ast.Return)]
        nodes = [end.value or ast.Constant(None) if isinstance(end, ast.Return | ast.Yield) else end for end in ends]
        return [each for node in nodes for each in self.values(node, scope)] or [None]

    def _result(self, call: ast.Call, scope: Scope) -> Values:
        found: Values = []
        for callee in self.values(call.func, scope):
            if isinstance(callee, Function):
                inner = self.called_scope(callee, call, scope)
                found += self.returned(inner) if inner and inner.is_followed else [ANY]
            elif facts.among(callee, facts.PURE_FUNCTIONS):
                found += combine(_call, [callee], self.arguments(call, scope))
            elif callee is ANY and isinstance(call.func, ast.Attribute):
                for owner in self.values(call.func.value, scope):
                    if _is_pure_method(owner, call.func.attr):
                        method = combine(getattr, [owner], [call.func.attr])
                        found += combine(_call, method, self.arguments(call, scope))
                    else:
                        found.append(_method_result(owner, call.func.attr, call))
            else:
                found.append(ANY)
        return found


def imported_from(node: ast.ImportFrom, scope: Scope) -> str:
    return importlib.util.resolve_name("." * node.level + (node.module or ""), scope.globals.get("__package__"))


def _yields(node: ast.Module | ast.ClassDef | FunctionNode) -> Sequence[ast.AST]:
    return [each for each in own_nodes(node) if isinstance(each, ast.Yield | ast.YieldFrom)]


@functools.cache
def _is_in_loop(name: str, module: ast.Module | ast.ClassDef | FunctionNode) -> bool:
    """Whether the one statement that binds the name can have given it other values before its last."""
    loops = (node for node in own_nodes(module) if isinstance(node, ast.For | ast.While | ast.comprehension))
    return any(
        isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
        for loop in loops
        for node in ast.walk(loop)
    )


def _item(container: Any, key: Any) -> object:
    return container[key] if isinstance(container, str | dict | list | tuple) and is_plain(key) else ANY


def _parts(value: object, step: Step) -> Values:
    if step == "enter":
        return [value if isinstance(value, Known) else ANY]
    if not isinstance(value, CONTAINERS):
        return [ANY]
    # An empty loop still has its body read.
    return ([*value] or [ANY]) if step == "each" else combine(_item, [[*value]], [step])


def _method_result(owner: object, name: str, call: ast.Call) -> object:
    if owner is HARNESS and name in facts.STACK_METHODS:
        return Known({"path": [COPY]}, call)
    if owner is HARNESS and name == "unique":
        return "unique-name"
    return TEMPORARY if isinstance(owner, Known) and name == "mktemp" else ANY


def _is_pure_method(owner: object, name: str) -> bool:
    if isinstance(owner, PurePath):
        # A listing of these would be empty now, and is not when the test makes it.
        is_made_later = any(owner.is_relative_to(Path(*each.parts[:2])) for each in (TEMPORARY, COPY))
        return name in facts.PURE_PATH_METHODS and not (is_made_later and facts.PATH_METHODS.get(name) == "list")
    return type(owner) is str or (type(owner) is dict and name in facts.READING_METHODS)


def _call(function: Any, arguments: tuple[Any, Any]) -> object:
    by_place, by_name = arguments
    if not is_plain(arguments) and function is not dict:
        return ANY
    owner = getattr(function, "__self__", None)
    if isinstance(owner, Path) and function.__name__.startswith("read_") and not owner.is_file():
        return ANY
    result = function(*by_place, **by_name)
    return result if isinstance(result, (*_SCALARS, *CONTAINERS)) else list(result)
