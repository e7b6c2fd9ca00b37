"""`remote_states=`: a state file for each `terraform_remote_state` that the test stands something in for."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Protocol, runtime_checkable

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.model import values
from pytest_tfharness.model.errors import OutputUnavailable
from pytest_tfharness.model.state import empty_state
from pytest_tfharness.stacks.references import Ref, resolve


@runtime_checkable
class Upstream(Protocol):
    def stored_outputs(self) -> Mapping[str, Any]:
        """As its state has them. Raises OutputUnavailable unless it has been applied whole."""


@dataclass
class RemoteStates:
    """Each is a copy of the outputs, so the stack reads no backend, and its teardown needs none."""

    stack: str
    given: Mapping[str, Upstream | Mapping[str, Any]]
    _last: dict[str, bytes] = field(default_factory=dict)

    def states(self, spec: CommandSpec, mocked_refs: list[Ref] | None) -> dict[str, bytes]:
        """The content of a state file for each key. `mocked_refs` is as for a `Ref`."""

        def resolved(value: object) -> object:
            return resolve(value, self.stack, mocked_refs) if isinstance(value, Ref) else value

        for key, source in self.given.items():
            try:
                self._last[key] = _state_with(_outputs_of(source, resolved))
            except OutputUnavailable as error:
                # A stack must stay destroyable when the one that fed it has gone.
                if spec.evaluates and not (spec.destroys and key in self._last):
                    needed = f'Stack "{self.stack}" needs it for remote_states["{key}"].'
                    cure = "tf.apply_all(ws) applies a stack after those that it needs."
                    raise OutputUnavailable(f"{error}\n  {needed} {cure}", error.reason) from None
        return dict(self._last)


def _outputs_of(source: Upstream | Mapping[str, Any], leaf: Callable[[object], object]) -> Mapping[str, Any]:
    if isinstance(source, Upstream):
        return source.stored_outputs()
    return {name: {"value": value, "type": _type_of(value)} for name, value in values.plain(source, leaf).items()}


def _state_with(outputs: Mapping[str, Any]) -> bytes:
    return values.dumps(values.loads(empty_state("remote-state")) | {"outputs": dict(outputs)}).encode()


def _type_of(value: object) -> object:
    if isinstance(value, dict):
        return ["object", {name: _type_of(item) for name, item in value.items()}]
    if isinstance(value, list):
        return ["tuple", list(map(_type_of, value))]
    if isinstance(value, bool):
        return "bool"
    if isinstance(value, int | float | Decimal):
        return "number"
    return "dynamic" if value is None else "string"
