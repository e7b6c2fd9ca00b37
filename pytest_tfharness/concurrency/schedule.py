"""Runs the nodes of a graph in parallel, each as soon as those it waits for have succeeded."""

from __future__ import annotations

import graphlib
import queue
import threading
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from typing import Generic, TypeVar

# Stacks mostly wait for a cloud, so this is not the number of cores.
DEFAULT_JOBS = 10

Node = TypeVar("Node")
T = TypeVar("T")


class Schedule(Generic[Node]):
    """`work` says whether a node succeeded. The dependents of a failure never start.

    If it raises, that node has failed, and `run` raises the error once no other node is running.
    """

    def __init__(self, waits_for: Mapping[Node, Collection[Node]], work: Callable[[Node], bool], jobs: int) -> None:
        self._sorter = graphlib.TopologicalSorter(waits_for)
        self._sorter.prepare()
        self._work = work
        self._jobs = jobs
        self.cancelled = False

    def run(self) -> None:
        finished: queue.SimpleQueue[tuple[Node, bool]] = queue.SimpleQueue()
        errors: list[BaseException] = []

        def attempt(node: Node) -> None:
            succeeded = False
            try:
                succeeded = self._work(node)
            except BaseException as error:
                errors.append(error)
            finally:
                finished.put((node, succeeded))

        ready: list[Node] = []
        running = 0
        while True:
            ready += self._sorter.get_ready()
            while ready and running < self._jobs and not self.cancelled:
                try:
                    threading.Thread(target=attempt, args=(ready.pop(0),), daemon=True).start()
                    running += 1
                except RuntimeError as error:
                    errors.append(error)
            if not running:
                break
            node, succeeded = finished.get()
            running -= 1
            if succeeded:
                self._sorter.done(node)
        if errors:
            raise errors[0]


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run `work` in a thread, out of reach of the signals that pytest turns into exceptions."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
