"""A stack's outputs, and why one is missing."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_tfharness.model import secrets
from pytest_tfharness.model.errors import OutputUnavailable, StateUnreadable, nearest, suggest
from pytest_tfharness.model.state import State


@dataclass(frozen=True)
class Applied:
    """How far the last apply got. The state leaves a null output out, so only a complete apply shows one."""

    incomplete: bool = False
    complete: bool = False
    nulls: tuple[str, ...] = ()

    @classmethod
    def whole(cls, state: State, declared: Iterable[str]) -> Applied:
        stored = _stored_outputs(state)
        return cls(complete=True, nulls=tuple(name for name in declared if name not in stored))


def _stored_outputs(state: State) -> dict[str, Any]:
    """The outputs that are not null. A refresh stores null for one that it cannot know yet, so null says nothing."""
    return {name: found for name, found in (state.raw.get("outputs") or {}).items() if found["value"] is not None}


class Outputs(Mapping[str, Any]):
    """A read-only snapshot of plain Python values."""

    def __init__(
        self,
        stack: str,
        state: State | StateUnreadable,
        declared: Mapping[str, str],
        applied: Applied,
        *,
        torn_down: bool,
    ) -> None:
        """`declared` maps each output's name to its file and line."""
        self._stack = stack
        self._declared = declared
        self._applied = applied
        self._torn_down = torn_down
        self._unreadable = state if isinstance(state, StateUnreadable) else None
        stored = _stored_outputs(state) if isinstance(state, State) else {}
        self._sensitive = {name for name, output in stored.items() if output.get("sensitive")}
        self._stored: dict[str, Any] = dict.fromkeys(applied.nulls)
        # Copies, so that a test which changes a list changes nobody else's.
        self._stored.update({name: copy.deepcopy(output["value"]) for name, output in stored.items()})

    @property
    def _values(self) -> dict[str, Any]:
        if self._unreadable:
            message = f'the outputs of stack "{self._stack}" cannot be read: {self._unreadable}'
            raise OutputUnavailable(message, "state-unreadable")
        return self._stored

    def __getitem__(self, name: str) -> Any:
        if name in self._values:
            return self._values[name]
        if name not in self._declared:
            raise not_declared(self._stack, name, self._declared)
        missing = f'output "{name}" of stack "{self._stack}" has no value'
        if self._torn_down or self._applied.complete:
            why = "the workspace has been torn down" if self._torn_down else "it was added after the last apply"
            raise OutputUnavailable(f"{missing}: {why}.", "not-applied")
        if not self._applied.incomplete:
            advice = "Apply it first, or let tf.apply_all() apply the stacks in order."
            raise OutputUnavailable(f"{missing}: the stack is not applied.\n  {advice}", "not-applied")
        why = "the last apply is still running, failed, or covered only part of the configuration"
        raise OutputUnavailable(f"{missing}: {why}.", "incomplete-apply")

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._values))

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def get(self, name: str, default: Any = None) -> Any:
        return self._values.get(name, default)

    def __repr__(self) -> str:
        if self._unreadable:
            return "<Outputs of an unreadable state>"
        return secrets.masked_repr(self, self._sensitive)


def not_declared(stack: str, name: str, declared: Mapping[str, str]) -> OutputUnavailable:
    match = nearest(str(name), declared)
    hint = suggest(str(name), declared) + (f" ({declared[match]})" if match else "")
    return OutputUnavailable(f'stack "{stack}" declares no output "{name}".{hint}', "not-declared")
