"""Commands over stacks that depend on each other."""

from __future__ import annotations

import copy
import graphlib
import textwrap
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, NoReturn, Protocol, Self, TypeVar

from pytest_tfharness.client.session import Session
from pytest_tfharness.concurrency.schedule import Schedule, in_background
from pytest_tfharness.model.errors import HarnessError, MissingKey, UsageError, suggest


class GraphNode(Protocol):
    name: str

    def dependencies(self) -> Sequence[Self]: ...


S = TypeVar("S", bound=GraphNode)
T = TypeVar("T")


class ByStack(dict[Any, T]):
    """Keyed by workspace, in dependency order. A workspace's name works as a key too."""

    def __contains__(self, key: object) -> bool:
        return any(key is stack or key == stack.name for stack in self)

    def get(self, key: object, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def __missing__(self, name: object) -> T:
        for stack, value in self.items():
            if stack.name == name:
                return value
        raise MissingKey(f"no stack {name!r} took part.{suggest(str(name), (stack.name for stack in self))}")


def dependency_graph(roots: Iterable[S]) -> dict[S, Sequence[S]]:
    """The stacks and all they depend on, each after its dependencies."""
    graph: dict[S, Sequence[S]] = {}
    unvisited = list(roots)
    for stack in unvisited:
        if stack not in graph:
            graph[stack] = stack.dependencies()
            unvisited += graph[stack]
    try:
        return {stack: graph[stack] for stack in graphlib.TopologicalSorter(graph).static_order()}
    except graphlib.CycleError as error:
        cycle = " -> ".join(f'"{stack.name}"' for stack in reversed(error.args[1]))
        raise UsageError(f"the stacks depend on each other in a cycle: {cycle}.") from None


def without(graph: Mapping[S, Sequence[S]], left_out: Container[object]) -> dict[S, Sequence[S]]:
    """A stack that needs one of those waits for what that one needs. `graph` has each after its dependencies."""
    needs: dict[S, list[S]] = {}
    for stack, direct in graph.items():
        found = (each for need in direct for each in (needs[need] if need in left_out else [need]))
        needs[stack] = list(dict.fromkeys(found))
    return {stack: found for stack, found in needs.items() if stack not in left_out}


def run_graph(
    session: Session, graph: Mapping[S, Sequence[S]], work: Callable[[S], T], jobs: int, done: str
) -> dict[S, T]:
    """Do `work` for each stack after its dependencies. `done` is the word for a success, such as "applied"."""
    values: dict[S, T] = {}
    errors: dict[S, HarnessError] = {}
    bugs: list[Exception] = []

    def attempt(stack: S) -> bool:
        try:
            values[stack] = work(stack)
        except HarnessError as error:
            errors[stack] = error
        except Exception as bug:
            bugs.append(bug)
        return stack in values

    def stop() -> None:
        schedule.cancelled = True
        session.halt()

    schedule = Schedule(graph, attempt, jobs)
    running = in_background(schedule.run)
    session.wait(running, stop)
    running.result()
    if bugs:
        raise bugs[0]
    if errors:
        _fail(graph, values, errors, done)
    return {stack: values[stack] for stack in graph}


def _fail(
    graph: Mapping[S, Sequence[S]], values: Mapping[S, object], errors: Mapping[S, HarnessError], done: str
) -> NoReturn:
    """Raise an error of the first failure's type, which says what happened to every stack."""
    fates = {}
    for stack, needs in graph.items():
        missing = ", ".join(need.name for need in needs if need not in values)
        fates[stack] = done if stack in values else "failed" if stack in errors else f"not started: needs {missing}"
    width = max(len(stack.name) for stack in graph)
    table = "\n".join(f"{stack.name:<{width}}  {fate}" for stack, fate in fates.items())
    causes = "\n\n".join(map(str, errors.values()))
    combined = copy.copy(next(iter(errors.values())))
    combined.args = (f"{len(errors)} of {len(graph)} stacks failed:\n{textwrap.indent(table, '  ')}\n\n{causes}",)
    combined.fates = {stack.name: fate.partition(":")[0] for stack, fate in fates.items()}
    raise combined
