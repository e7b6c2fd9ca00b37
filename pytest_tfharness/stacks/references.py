"""Values that one stack takes from another, looked up when a command needs them."""

# Only this module reads a `Ref`, whose fields are private to keep them from tests.
# ruff: noqa: SLF001

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

from pytest_tfharness.model.errors import OutputUnavailable, UsageError
from pytest_tfharness.model.outputs import Outputs, not_declared
from pytest_tfharness.model.values import bare

NO_MOCK: Any = object()


class Producer(Protocol):
    name: str

    def outputs(self) -> Outputs: ...

    def declared_outputs(self) -> Mapping[str, str]: ...

    def remote_state(self) -> Mapping[str, Any]: ...


class UndeclaredOutput(OutputUnavailable, UsageError):
    """A reference that can never have a value is also a mistake in the test."""

    __module__ = "pytest_tfharness"


@dataclass(frozen=True, eq=False, repr=False)
class Ref:
    """A lazy value for another workspace's `vars`. Index it to take part of an output."""

    _producer: Producer
    # None stands for the producer's backend settings.
    _output: str | None
    _mock: Any = NO_MOCK
    _steps: tuple[str | int, ...] = ()

    def __getitem__(self, step: str | int) -> Ref:
        return Ref(self._producer, self._output, self._mock, (*self._steps, step))

    def __repr__(self) -> str:
        what = "remote_state" if self._output is None else f"ref({self._output!r})"
        return f"<{what}{''.join(f'[{step!r}]' for step in self._steps)} of {self._producer.name!r}>"

    def _too_soon(self, *_: object) -> NoReturn:
        raise UsageError(f"{self!r} has no value yet: put it in vars= whole, or read ws.outputs after an apply.")

    __format__ = __str__ = __iter__ = _too_soon


def references(value: object, depth: int = 0) -> Iterator[Ref]:
    value = bare(value)
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, Mapping | Sequence | Set) and not isinstance(value, str | bytes) and depth < 100:
        for item in value.values() if isinstance(value, Mapping) else value:
            # A value that contains itself is refused later, with its name.
            if item is not value:
                yield from references(item, depth + 1)


def without_ref(value: object) -> object:
    """A `leaf` for `values.plain`, where what a reference comes to does not matter yet."""
    return None if isinstance(value := bare(value), Ref) else value


def producers(value: object) -> list[Producer]:
    return [ref._producer for ref in references(value)]


def check_declared(ref: Ref, consumer: str) -> None:
    declared = ref._producer.declared_outputs()
    if ref._output is not None and ref._output not in declared:
        cause = not_declared(ref._producer.name, ref._output, declared)
        raise UndeclaredOutput(f'{cause}\n  Stack "{consumer}" refers to it.', "not-declared")


def resolve(ref: Ref, consumer: str, mocked_refs: list[Ref] | None) -> object:
    """The real value. If there is none yet and `mocked_refs` is a list, the mock, which is added to it."""
    check_declared(ref, consumer)
    try:
        value = ref._producer.remote_state() if ref._output is None else ref._producer.outputs()[ref._output]
    except OutputUnavailable as error:
        has_mock = ref._mock is not NO_MOCK
        if mocked_refs is None or not has_mock or error.reason == "state-unreadable":
            hint = " Its mock serves plans only." if has_mock and mocked_refs is None else ""
            raise OutputUnavailable(f'{error}\n  Stack "{consumer}" needs it.{hint}', error.reason) from None
        mocked_refs.append(ref)
        value = ref._mock
    try:
        for step in ref._steps:
            value = value[step]  # type: ignore[index]
    except (LookupError, TypeError):
        raise UsageError(f'stack "{consumer}" needs {ref!r}, but the value has no part {step!r}.') from None
    return value
