"""A Python file's syntax: its functions, and what each scope binds its names to."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Step = int | Literal["each", "enter"]


@dataclass(frozen=True)
class Binding:
    """A name gets the value of `node`, taken apart by `steps`. With no node, it may get any value."""

    node: ast.AST | None
    steps: tuple[Step, ...] = ()
    alias: ast.alias | None = None
    hides_outer: bool = True


@dataclass(frozen=True)
class PythonFile:
    path: str
    tree: ast.Module
    functions: Mapping[int, list[FunctionNode]]
    """By the line that their code objects start at."""
    rebound: frozenset[str]
    """The names that a function declares `global` or `nonlocal`."""


@functools.cache
def python_file(path: str) -> PythonFile:
    tree = ast.parse(Path(path).read_bytes(), path)
    functions: dict[int, list[FunctionNode]] = defaultdict(list)
    rebound: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, FunctionNode):
            functions[min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))].append(node)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            rebound.update(node.names)
    return PythonFile(path, tree, functions, frozenset(rebound))


def body_of(scope: ast.Module | ast.ClassDef | FunctionNode) -> list[ast.AST]:
    return [scope.body] if isinstance(scope, ast.Lambda) else [*scope.body]


@functools.cache
def own_nodes(scope: ast.Module | ast.ClassDef | FunctionNode) -> list[ast.AST]:
    """All but what is inside its functions and classes."""
    nodes = body_of(scope)
    for node in nodes:
        if not isinstance(node, FunctionNode | ast.ClassDef):
            nodes += ast.iter_child_nodes(node)
    return nodes


@functools.cache
def bindings_in(scope: ast.Module | ast.ClassDef | FunctionNode) -> Mapping[str, list[Binding]]:
    """Whatever the order of its statements. A function's parameters are not among them."""
    found: dict[str, list[Binding]] = {}
    understood: dict[ast.Name, Binding] = {}
    for node in own_nodes(scope):
        understood.update(_assignments(node))
        for name, binding in _bound_by(node, understood):
            found.setdefault(name, []).append(binding)
    return found


def _bound_by(node: ast.AST, understood: Mapping[ast.Name, Binding]) -> Iterator[tuple[str, Binding]]:
    match node:
        case ast.Name(ctx=ast.Store()):
            yield node.id, understood.get(node, Binding(None))
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            yield node.name, Binding(None if node.decorator_list else node)
        case ast.Import() | ast.ImportFrom():
            for alias in node.names:
                yield alias.asname or alias.name.partition(".")[0], Binding(node, alias=alias)
        case (
            ast.ClassDef(name=name)
            | ast.ExceptHandler(name=str(name))
            | ast.MatchAs(name=str(name))
            | ast.MatchStar(name=str(name))
            | ast.MatchMapping(rest=str(name))
        ):
            yield name, Binding(None)


def _assignments(node: ast.AST) -> Iterator[tuple[ast.Name, Binding]]:
    match node:
        case ast.Assign():
            for target in node.targets:
                yield from _targets(target, Binding(node.value))
        case ast.AnnAssign() | ast.NamedExpr():
            yield from _targets(node.target, Binding(node.value))
        case ast.For() | ast.comprehension():
            yield from _targets(node.target, Binding(node.iter, ("each",), hides_outer=isinstance(node, ast.For)))
        case ast.withitem(optional_vars=ast.expr() as target):
            yield from _targets(target, Binding(node.context_expr, ("enter",)))


def _targets(target: ast.expr, binding: Binding) -> Iterator[tuple[ast.Name, Binding]]:
    if isinstance(target, ast.Name):
        yield target, binding
    elif isinstance(target, ast.Tuple | ast.List) and not any(isinstance(each, ast.Starred) for each in target.elts):
        for index, each in enumerate(target.elts):
            yield from _targets(each, Binding(binding.node, (*binding.steps, index), None, binding.hides_outer))
