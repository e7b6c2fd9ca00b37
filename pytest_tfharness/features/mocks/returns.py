"""The supervisor's end of `provider.returns`. The rules can be functions, so they stay in pytest's process."""

from __future__ import annotations

import asyncio
import queue
import threading
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypedDict

from pytest_tfharness.engine.stored import Format
from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.proposals import Object
from pytest_tfharness.features.mocks.questions import Question, Ruling
from pytest_tfharness.features.mocks.real_providers import RealProvider
from pytest_tfharness.model import values
from pytest_tfharness.model.addresses import attribute_path
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.model.values import Steps
from pytest_tfharness.relay import typed_values
from pytest_tfharness.relay.shapes import Shape, secret_texts


class _Returns(TypedDict):
    answers: dict[str, Any]


RETURNS = Format(1, _Returns, loads=values.loads, dumps=values.dumps)


class Returns:
    """Asks pytest about each type that has a rule. Safe from any thread.

    A destroy reads the data sources again, perhaps in a sweep, so what they were given is stored in `file`.
    """

    def __init__(self, file: Path) -> None:
        # For each provider and type that has a rule: the attributes that its mappings give.
        self.attributes: dict[tuple[str, str], set[str]] = {}
        # For each provider: the names under which the defaults have rules for it.
        self.default_names: dict[str, list[str]] = {}
        self._file = file
        self._questions: queue.SimpleQueue[Question | None] = queue.SimpleQueue()
        self._open: list[Future[Ruling | None]] = []
        self._gone = False
        self._lock = threading.Lock()
        self._stored: dict[str, Any] = found["answers"] if (found := RETURNS.read(file)) else {}

    async def values_for(self, provider: str, name: str, shape: Shape, value: dict[str, Any]) -> Mapping[str, Any]:
        """Raises UsageError if a rule's function does."""
        if (provider, name) not in self.attributes and not self._stored:
            return {}
        key = mock_values.digest(name, value).hex()
        ruling = None
        if (provider, name) in self.attributes:
            known = {
                k: mock_values.to_plain(shape.members[k], v) for k, v in value.items() if not typed_values.is_unknown(v)
            }
            question = Question(provider, name, known, secret_texts(shape, value), self.default_names.get(provider, []))
            ruling = await asyncio.shield(asyncio.wrap_future(self._ask(question)))
        if ruling is None:
            # While a test can be asked, what is stored may be an earlier run's, from a rule that has gone since.
            return dict(self._stored.get(key, {})) if self._gone else {}
        if ruling.error:
            raise UsageError(ruling.error)
        if name.startswith("data.") and self._stored.get(key, {}) != ruling.values:
            self._stored[key] = ruling.values
            RETURNS.write(self._file, {"answers": self._stored})
        return ruling.values

    def exchange(self, ruling: Ruling | None) -> Question | None:
        """Take the ruling on the last question, and wait for the next. None means that there will be no more."""
        with self._lock:
            if ruling and self._open:
                self._open.pop(0).set_result(ruling)
        return self._questions.get()

    def hang_up(self) -> None:
        with self._lock:
            self._gone = True
            while self._open:
                self._open.pop().set_result(None)
            self._questions.put(None)

    def _ask(self, question: Question) -> Future[Ruling | None]:
        future: Future[Ruling | None] = Future()
        with self._lock:
            if self._gone:
                future.set_result(None)
            else:
                self._open.append(future)
                self._questions.put(question)
        return future


async def check_declaration(
    real: RealProvider, origin: str, name: str, given: Mapping[str, Any], where: Mapping[str, Any]
) -> None:
    """Raises UsageError for a type that the provider lacks, and for what `check_rule` refuses."""
    try:
        # Without a name, it would be the provider's own block.
        shape = (await real.schema(name if name.rpartition(".")[2] else "?")).shape
    except KeyError:
        hint = suggest(name, await real.type_names())
        raise UsageError(f'{origin}returns(): {real.launch.address} has no type "{name}".{hint}') from None
    try:
        check_rule(shape, given)
        mock_values.from_plain(shape, where, Shape.blank)
    except UsageError as error:
        raise UsageError(f'{origin}returns("{name}"): {error}') from None


def check_rule(shape: Shape, given: Mapping[str, Any]) -> None:
    """Raises UsageError for an attribute that the type lacks or never holds, and for a value of the wrong type."""
    mock_values.from_plain(shape, given, Shape.blank)
    if unkept := [name for name in given if shape.members[name].write_only]:
        raise UsageError(f'"{unkept[0]}" is write-only, so no object ever holds a value for it.')


def overlay(
    name: str, shape: Shape, value: Object, config: Object, given: Mapping[str, Any], *, settled: bool = False
) -> Object:
    """`value` with what a rule has `given`. Raises UsageError if the configuration says otherwise.

    An object that is `settled` exists already, and takes only the values that are unknown.
    """
    try:
        return dict(_overlay(shape, value, config, given, (), settled) if given else value)
    except UsageError as error:
        raise UsageError(f'returns("{name}"): {error}') from None


def _overlay(shape: Shape, value: Any, config: Any, given: Any, at: Steps, settled: bool) -> Any:
    if (shape.kind == "object" and isinstance(value, dict) and given is not None) or mock_values.correspond(
        value, given
    ):
        configured = dict(typed_values.parts(config))

        def part(step: Any, inner: Shape, held: Any) -> Any:
            if isinstance(given, dict) and step not in given:
                return held
            return _overlay(inner, held, configured.get(step), given[step], (*at, step), settled)

        if shape.kind != "dynamic" and (shape.kind != "set" or len(value) == 1):
            return mock_values.reshaped(shape, value, part)
    if typed_values.is_unknown(value) or (config == shape.blank() and not settled):
        return mock_values.from_plain(shape, given, _left_to_the_mock, at)
    if settled or _agrees(shape, value, given):
        return value
    raise UsageError(f'it gives "{attribute_path(at)}" another value than the configuration does.')


def _left_to_the_mock(shape: Shape) -> Any:
    return shape.blank() if shape.settable and not shape.computed else mock_values.UNKNOWN


def _agrees(shape: Shape, value: Any, given: Any) -> bool:
    if mock_values.count_unknowns(value):
        return False
    held = mock_values.to_plain(shape, value)
    if shape.kind == "set" and isinstance(held, list) and isinstance(given, list):
        return all(item in held for item in given) and all(item in given for item in held)
    return bool(held == given)
