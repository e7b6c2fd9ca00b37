"""Goes through all the project's Python that a test can run, and notes each file and stack that it uses.

Whatever the code names must be the project's own, and is then read too, or be known as harmless. All else raises
`CannotFollow`.
"""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

from pytest_tfharness.config.files import small_text
from pytest_tfharness.features.changed import python_facts as facts
from pytest_tfharness.features.changed.inputs import CannotFollow, Inputs
from pytest_tfharness.features.changed.python_files import FunctionNode, body_of
from pytest_tfharness.features.changed.python_values import (
    ANY,
    CONTAINERS,
    COPY,
    TEMPORARY,
    Evaluator,
    Function,
    Known,
    Scope,
    Values,
    imported_from,
    is_mutable,
    is_plain,
    members,
    mutable_parts,
)
from pytest_tfharness.staging.places import within

_GIVES_ARGUMENTS = re.compile(r"(?:TF_CLI_ARGS|TG_|TERRAGRUNT_)\w*")
_NEVER_TRUE = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")


class Use(enum.Enum):
    """What the code around an expression does with its value."""

    CALLS = enum.auto()
    TAKES_ATTRIBUTE = enum.auto()
    RETURNS = enum.auto()
    READS = enum.auto()
    ANYTHING = enum.auto()


@dataclass(frozen=True)
class StackCall:
    """A call of one of `STACK_METHODS`, with one choice of its arguments."""

    method: str
    by_place: Sequence[Any]
    by_name: dict[str, Any]
    node: ast.Call
    place: str


@dataclass
class Uses:
    inputs: Inputs = field(default_factory=Inputs)
    stacks: list[StackCall] = field(default_factory=list)
    # The globals of each module of the project that is imported or has code that runs, by their id.
    modules: dict[int, dict[str, Any]] = field(default_factory=dict)
    # The texts that are given to anything but the project's own functions. Any might name a file.
    words: set[str] = field(default_factory=set)
    # The folders of the files that are named to `ws.test`, from the stack's.
    test_folders: set[str] = field(default_factory=set)
    # What is done to which path from `ws.path`.
    in_copy: set[tuple[str, str]] = field(default_factory=set)
    # The calls whose workspaces it changes. None stands for any.
    changed: set[ast.Call | None] = field(default_factory=set)
    altered: set[str] = field(default_factory=set)
    # The lists and dicts that may be altered, under whatever name.
    exposed: Values = field(default_factory=list)


class PythonReader:
    def __init__(self, top: str, altered: frozenset[str] = frozenset()) -> None:
        self.evaluator = Evaluator(top, altered)
        self.uses = Uses()
        self._top = top
        self._read: set[Scope] = set()
        self._met: dict[object, object] = {}
        self._place = ""

    def read(self, scope: Scope) -> None:
        if scope not in self._read:
            self._read.add(scope)
            self.uses.modules[id(scope.globals)] = scope.globals
            use = Use.RETURNS if scope.is_followed and isinstance(scope.node, ast.Lambda) else Use.ANYTHING
            for node in body_of(scope.node):
                self._visit(node, scope, use)

    def note_aliases(self) -> None:
        """A list or a dict that is altered under one name is altered under every name that leads to it."""
        exposed = mutable_parts(self.uses.exposed).keys()
        trusted = self.evaluator.trusted
        self.uses.altered.update(name for name in trusted if not exposed.isdisjoint(mutable_parts(trusted[name])))

    def meet(self, value: object, name: str = "an object") -> None:
        """Read all that the value could do in any hands."""
        for each in self.evaluator.adopt(value):
            if each is not ANY and not isinstance(each, Known) and (key := _key(each)) not in self._met:
                self._met[key] = each
                self._meet(each, name)

    def _meet(self, value: Any, name: str) -> None:
        kind = value if isinstance(value, type) else type(value)
        inner: list[object] = []
        if isinstance(value, Function):
            self.read(value.scope({}, is_followed=False))
        elif self.evaluator.is_project_class(kind):
            parts = [part for each in kind.__mro__ if self.evaluator.is_project_class(each) for part in _own(each)]
            inner = [*kind.__bases__, *parts, *([] if value is kind else _state(value))]
        elif isinstance(value, CONTAINERS):
            inner = members(value)
        elif isinstance(value, functools.partial):
            inner = [value.func, value.args, value.keywords]
        elif isinstance(value, MethodType):
            inner = [value.__func__, value.__self__]
        elif isinstance(value, property | functools.cached_property):
            inner = [inspect.getattr_static(value, "func", None), getattr(value, "fget", None)]
        elif callable(value) and hasattr(value, "__wrapped__") and not isinstance(value, type | staticmethod):
            # The decorator is judged where it is written.
            inner = [value.__wrapped__]
        elif isinstance(value, classmethod | staticmethod):
            inner = [value.__func__]
        elif not _is_harmless(value):
            raise self.doubt(f"uses {name}, which may read any file")
        for each in inner:
            self.meet(each, name)

    def doubt(self, what: str) -> CannotFollow:
        return CannotFollow(f"{self._place or 'it'} {what}")

    def _visit(self, node: ast.AST | None, scope: Scope, use: Use = Use.ANYTHING) -> None:
        if node is None:
            return
        for child, child_use in self._children(node, scope, use):
            self._visit(child, scope, child_use)
        self._place = f"{os.path.relpath(scope.file.path, self._top)}:{getattr(node, 'lineno', 1)}"
        match node:
            case ast.Import() | ast.ImportFrom():
                self._import(node, scope)
            case ast.ClassDef():
                self.read(Scope(scope.file, scope.globals, node, scope))
            case ast.FunctionDef() | ast.AsyncFunctionDef() if _is_lost_to_view(node, scope):
                self.meet(Function(node, scope))
            case ast.Constant(value=str(name)) | ast.keyword(arg=str(name)) if _GIVES_ARGUMENTS.fullmatch(name):
                raise self.doubt("may name a file through the environment")
            case ast.AugAssign():
                self.uses.altered.update(_names_along(node.target))
                self.uses.exposed += self.evaluator.values(node.target, scope)
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                self.uses.altered.add(f".{node.attr}")
            case ast.Attribute():
                self._attribute(node, scope, use)
            case ast.Call():
                self._call(node, scope)
        is_loaded = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if is_loaded and isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.Lambda):
            self._use(node, scope, use)

    def _children(self, node: ast.AST, scope: Scope, use: Use) -> Iterator[tuple[ast.AST | None, Use]]:
        passed_on = Use.READS if use in (Use.READS, Use.RETURNS) else Use.ANYTHING
        match node:
            case ast.If() if ast.unparse(node.test) in _NEVER_TRUE:
                yield from ((each, use) for each in node.orelse)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                given = (*getattr(node, "decorator_list", ()), *node.args.defaults, *node.args.kw_defaults)
                yield from ((each, Use.ANYTHING) for each in given)
            case ast.ClassDef():
                yield from ((each, Use.ANYTHING) for each in (*node.decorator_list, *node.keywords))
                yield from ((each, self._use_of_base(each, scope)) for each in node.bases)
            case ast.AnnAssign():
                yield from ((each, Use.ANYTHING) for each in (node.target, node.value))
            case ast.Return() | ast.Yield():
                yield node.value, Use.RETURNS if scope.is_followed else Use.ANYTHING
            case ast.Attribute(ctx=ast.Load()):
                owners = self.evaluator.values(node.value, scope)
                may_alter = any(map(is_mutable, owners)) and node.attr not in facts.READING_METHODS
                is_lost = self._is_lost(node, scope)
                yield node.value, Use.ANYTHING if may_alter else Use.READS if is_lost else Use.TAKES_ATTRIBUTE
            case ast.Starred():
                yield node.value, passed_on
            case ast.Subscript(ctx=ast.Load()) | ast.BinOp() if self._is_lost(node, scope):
                # The result may hold what the operands hold, and where it goes is not followed.
                yield from ((each, Use.ANYTHING) for each in ast.iter_child_nodes(node))
            case ast.Subscript(ctx=ast.Load()) | ast.Compare() | ast.BinOp() | ast.FormattedValue():
                yield from ((each, Use.READS) for each in ast.iter_child_nodes(node))
            case ast.For() | ast.comprehension():
                yield from ((each, Use.READS if each is node.iter else use) for each in ast.iter_child_nodes(node))
            case ast.Call():
                yield node.func, Use.CALLS
                given_use = Use.READS if self._only_reads(node, scope) else Use.ANYTHING
                yield from ((each, given_use) for each in node.args)
                yield from ((each.value, given_use if each.arg else Use.READS) for each in node.keywords)
            case ast.Dict():
                yield from ((key, Use.READS) for key in node.keys)
                yield from (
                    (it, passed_on if key else Use.READS) for key, it in zip(node.keys, node.values, strict=True)
                )
            case ast.List() | ast.Tuple() | ast.IfExp() | ast.BoolOp():
                yield from ((each, passed_on) for each in ast.iter_child_nodes(node))
            case _:
                yield from ((each, Use.ANYTHING) for each in ast.iter_child_nodes(node))

    def _is_lost(self, node: ast.AST, scope: Scope) -> bool:
        return any(value is ANY for value in self.evaluator.values(node, scope))

    def _use_of_base(self, base: ast.expr, scope: Scope) -> Use:
        """A module's class is live, so what it inherits is found when it is used."""
        is_passive = isinstance(scope.node, ast.Module) and all(
            type(kind) is type
            and self.evaluator.is_project_class(kind)
            and not any("__init_subclass__" in vars(each) for each in kind.__mro__[:-1])
            for kind in self.evaluator.values(base, scope)
        )
        return Use.TAKES_ATTRIBUTE if is_passive else Use.ANYTHING

    def _only_reads(self, call: ast.Call, scope: Scope) -> bool:
        callees = self.evaluator.values(call.func, scope)
        is_ours = _method(call) in (*facts.STACK_METHODS, "parametrize") and not any(map(_is_function, callees))
        known = (*facts.PURE_FUNCTIONS, *facts.PROGRAM_FUNCTIONS)
        return is_ours or all(facts.among(callee, known) for callee in callees)

    def _use(self, node: ast.expr, scope: Scope, use: Use) -> None:
        place, names = self._place, list(_names_along(node))
        for value in self.evaluator.values(node, scope):
            if use is Use.ANYTHING and is_mutable(value):
                self.uses.altered.update(names)
                self.uses.exposed.append(value)
            is_followed = use in (Use.CALLS, Use.RETURNS) and _is_function(value)
            is_followed |= use is Use.CALLS and (bool(_action_of(value)) or facts.among(value, facts.PROGRAM_FUNCTIONS))
            if use is not Use.TAKES_ATTRIBUTE and not is_followed:
                self._place = place
                self.meet(value, next(iter(names), "an object"))

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        start = imported_from(node, scope) if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            steps = (start or alias.name).split(".")
            names = [".".join(steps[: count + 1]) for count in range(len(steps))]
            if names[-1] not in sys.modules and steps[0] not in facts.HARMLESS_PACKAGES:
                raise self.doubt(f"imports {names[-1]} only when it runs")
            modules = [sys.modules.get(name) for name in (*names, f"{start}.{alias.name}")]
            if start and alias.name != "*" and modules[-2] and not hasattr(modules[-2], alias.name):
                raise self.doubt(f"imports {alias.name} only when it runs")
            for module in filter(None, modules):
                if self.evaluator.is_project_file(vars(module).get("__file__")):
                    self.uses.modules[id(vars(module))] = vars(module)

    def _attribute(self, node: ast.Attribute, scope: Scope, use: Use) -> None:
        owners = self.evaluator.values(node.value, scope)
        if not self._is_lost(node, scope) and node.attr != "importorskip":
            return
        is_ours = node.attr in facts.STACK_METHODS or node.attr in facts.PATH_METHODS
        gives_code = node.attr in facts.REQUEST_ATTRIBUTES and any(isinstance(owner, Known) for owner in owners)
        if node.attr in facts.UNFOLLOWED_ATTRIBUTES or gives_code or (is_ours and use is not Use.CALLS):
            raise self.doubt(f"uses {node.attr} in a way that cannot be followed")
        if node.attr in facts.CHANGING_METHODS:
            self.uses.changed.update(owner.made_by if isinstance(owner, Known) else None for owner in owners)

    def _call(self, call: ast.Call, scope: Scope) -> None:
        place, method = self._place, _method(call)
        for callee in self.evaluator.values(call.func, scope):
            self._place = place
            if isinstance(callee, Function):
                inner = self.evaluator.called_scope(callee, call, scope)
                self.read(inner) if inner else self.meet(callee)
                continue
            for by_place, by_name in self.evaluator.arguments(call, scope):
                is_known = by_place is not ANY and by_name is not ANY
                if action := _action_of(callee):
                    self._touch(by_place[0] if is_known and by_place else ANY, _with_mode(action, by_place, by_name, 1))
                elif facts.among(callee, facts.PROGRAM_FUNCTIONS):
                    self._run_program(by_place, by_name)
                elif callee is ANY and isinstance(call.func, ast.Attribute) and method in facts.PATH_METHODS:
                    if "glob" in method and (not is_plain((by_place, by_name)) or ".." in str((by_place, by_name))):
                        raise self.doubt("computes a pattern of files")
                    action = facts.PATH_METHODS[method]
                    for owner in self.evaluator.values(call.func.value, scope):
                        self._touch(owner, _with_mode(action, by_place, by_name, 0) if method == "open" else action)
                elif callee is ANY and method in facts.STACK_METHODS:
                    if not is_known:
                        raise self.doubt(f"computes the arguments of {method}()")
                    self.uses.stacks.append(StackCall(method, by_place, by_name, call, place))
                elif callee is ANY and method == "test":
                    self._name_test_files([*by_place, by_name.get("files", ())][0] if is_known else ANY)
                    self.mention(by_name)
                elif (
                    callee is ANY and method in ("run", "getfixturevalue") and not self._is_spelt_out(method, by_place)
                ):
                    raise self.doubt(f"gives {method}() what cannot be followed")
                elif not self._is_pure(callee, call, scope):
                    self.mention((by_place, by_name))
                    if isinstance(call.func, ast.Attribute):
                        owners = self.evaluator.values(call.func.value, scope)
                        self.mention([owner for owner in owners if isinstance(owner, PurePath)])

    def _name_test_files(self, given: Any) -> None:
        if not is_plain(given):
            raise self.doubt("gives test() what cannot be followed")
        names = given if isinstance(given, CONTAINERS) else [given]
        self.uses.test_folders.update(os.path.dirname(str(name)) for name in names)

    def _run_program(self, by_place: Any, by_name: Any) -> None:
        """The one program that is followed is Conftest, since a policy in Rego runs it for every test."""
        is_plain_call = is_plain(by_place) and by_name is not ANY and by_name.keys() <= facts.PROGRAM_OPTIONS
        match by_place if is_plain_call else None:
            case [["conftest", "test", *words]] if not os.path.exists("conftest.toml"):
                names = [word.partition("=")[2] if word.startswith("-") else word for word in map(str, words)]
                for name in filter(None, (*names, "policy", "conftest.toml")):
                    self._touch(name, "read")
                    if any("config_file" in small_text(rules) for rules in (Path(name), *Path(name).rglob("*.rego"))):
                        raise self.doubt("runs rules in Rego that read files")
            case _:
                raise self.doubt("starts a program, which may read any file")

    def _is_spelt_out(self, method: str, by_place: Any) -> bool:
        if not is_plain(by_place):
            return False
        if method == "run":
            return not facts.ENGINE_COMMANDS.isdisjoint(map(str, by_place[:1])) and "-from-module" not in str(by_place)
        return set(by_place) <= facts.HARMLESS_FIXTURES - {"tf_defaults"}

    def _is_pure(self, callee: object, call: ast.Call, scope: Scope) -> bool:
        if isinstance(call.func, ast.Attribute) and callee is ANY:
            kinds = (str, PurePath) if call.func.attr in facts.PURE_PATH_METHODS else str
            owners = self.evaluator.values(call.func.value, scope)
            return call.func.attr == "parametrize" or all(isinstance(owner, kinds) for owner in owners)
        return facts.among(callee, facts.PURE_FUNCTIONS) or _package(callee) == "_pytest"

    def mention(self, value: object, depth: int = 0) -> None:
        """Note each path and text in what is handed to an engine or a library."""
        if isinstance(value, PurePath):
            self._touch(value, "read")
        elif isinstance(value, str):
            self.uses.words.add(value)
        elif isinstance(value, CONTAINERS) and depth < 20:
            for each in members(value):
                self.mention(each, depth + 1)

    def _touch(self, path: object, action: str) -> None:
        if not isinstance(path, str | PurePath):
            raise self.doubt("computes a path")
        absolute = os.path.join(os.getcwd(), path)
        if within(absolute, str(TEMPORARY.parent)):
            return
        if action == "write":
            raise self.doubt("writes outside its temporary folder")
        if within(absolute, str(Path(*COPY.parts[:2]))):
            self.uses.in_copy.add((action, os.path.relpath(absolute, COPY)))
        else:
            add_path(self.uses.inputs, action, absolute)


def add_path(inputs: Inputs, action: str, path: str) -> None:
    """`action` is one of those in `PATH_METHODS`."""
    if action == "read":
        inputs.add_tree(path)
    elif action == "list":
        inputs.add_listing(path)
    else:
        inputs.follow(path)


def _key(value: object) -> object:
    """A live function is adopted anew each time that it is met."""
    if not isinstance(value, Function):
        return id(value)
    closure = [id(each) for values in value.outer.given.values() for each in values]
    is_live = isinstance(value.outer.node, ast.Module)
    return (value.node, *map(id, value.bound), *(closure if is_live else [value.outer]))


def _is_function(value: object) -> bool:
    return isinstance(value, Function)


def _method(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else ""


def _action_of(callee: object) -> str:
    return next((action for function, action in facts.PATH_FUNCTIONS if function is callee), "")


def _with_mode(action: str, by_place: Any, by_name: Any, index: int) -> str:
    """For `open`, whose mode is the argument at `index`."""
    if action != "read":
        return action
    mode = ANY if by_place is ANY or by_name is ANY else by_name.get("mode", [*by_place, "r", "r"][index])
    return action if isinstance(mode, str) and set(mode) <= set("rbt") else "write"


def _names_along(node: ast.AST) -> Iterator[str]:
    """Of `a.b["c"].d`: d, b and a. An attribute also comes with its dot, as `Evaluator` wants it."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        if isinstance(node, ast.Attribute):
            yield from (node.attr, f".{node.attr}")
        node = node.func if isinstance(node, ast.Call) else node.value
    if isinstance(node, ast.Name):
        yield node.id


def _is_lost_to_view(node: ast.FunctionDef | ast.AsyncFunctionDef, scope: Scope) -> bool:
    """Whether its calls cannot be found by its name. What a module defines is found from the live objects instead."""
    outer: Scope | None = scope
    while outer and not isinstance(outer.node, FunctionNode):
        outer = outer.outer
    return outer is not None and (bool(node.decorator_list) or isinstance(scope.node, ast.ClassDef))


def _own(kind: type) -> Values:
    """Without what Python, `dataclass` and the like have put there."""
    return [
        part for name, part in vars(kind).items() if not name.startswith(("__", "_abc_")) or _is_written_in(part, kind)
    ]


def _is_written_in(part: object, kind: type) -> bool:
    function = part.__func__ if isinstance(part, classmethod | staticmethod) else part
    if not isinstance(function, FunctionType):
        return False
    code = function.__code__
    return os.path.isfile(code.co_filename) and function.__globals__.get("__name__") == kind.__module__


def _state(value: object) -> Values:
    slots = [getattr(value, name, None) for name in getattr(type(value), "__slots__", ())]
    return [
        *getattr(value, "__dict__", {}).values(),
        *slots,
        *(members(value) if isinstance(value, CONTAINERS) else ()),
    ]


def _package(value: object) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return (name if isinstance(name, str) else type(value).__module__).partition(".")[0]


def _is_harmless(value: object) -> bool:
    if facts.among(value, facts.UNFOLLOWED_FUNCTIONS) or _action_of(value) or value is sys.modules["builtins"]:
        return False
    known = (*facts.HARMLESS_OBJECTS, *facts.PURE_FUNCTIONS)
    return is_plain(value) or facts.among(value, known) or _package(value).lstrip("_") in facts.HARMLESS_PACKAGES
