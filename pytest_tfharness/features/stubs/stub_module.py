"""The text of the module that stands in for a call: variables and outputs, and nothing that a plan would show."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from pytest_tfharness.config.syntax import Block, quote
from pytest_tfharness.features.stubs.stub import Key, Stub
from pytest_tfharness.model import values
from pytest_tfharness.model.addresses import with_key
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.values import Steps
from pytest_tfharness.workspace.deferrals import LATE_ZERO

_KEY = "tfharness_key"
_NO_INPUTS = ("source", "version", "count", "for_each", "providers", "depends_on", _KEY)


def inputs_of(call: Block) -> list[str]:
    return [name for name in call.attributes if name not in _NO_INPUTS]


def repetition(call: Block) -> str | None:
    return next((word for word in ("count", "for_each") if word in call.attributes), None)


def require_fitting_key(call: Block, address: str, key: Key, argument: str) -> None:
    kind = repetition(call)
    if key is not None and kind != ("count" if isinstance(key, int) else "for_each"):
        example = {"count": f"{address}[0]", "for_each": f'{address}["KEY"]', None: address}[kind]
        raise UsageError(
            f"{argument}: there can be no {with_key(address, key)}, since that call has"
            f" {kind or 'neither count nor for_each'}.\n  Write it as {example}."
        )


def key_override(stub: Stub, call: Block) -> str:
    """For the caller's module. It tells each instance which it is."""
    for key in stub.keys:
        require_fitting_key(call, stub.address, key, "stubs")
    key = "tostring(count.index)" if repetition(call) == "count" else "each.key"
    return f"module {quote(stub.names[-1])} {{\n  {_KEY} = {key}\n}}\n"


def variables_text(stub: Stub, call: Block, *, ephemeral: bool) -> str:
    """An `ephemeral` variable takes any value, and another refuses an ephemeral one."""
    # Without a default, the engine would not let an override file give the argument.
    body = "{\n  default   = null\n  ephemeral = true\n}" if ephemeral else "{ default = null }"
    text = "".join(f"variable {quote(name)} {body}\n" for name in inputs_of(call))
    if not stub.keys:
        return text
    if None in stub.outputs:
        return f'{text}variable "{_KEY}" {{ default = "" }}\n'
    before, after = f"In stubs=, {stub.address} has no outputs for its instance ", ". Add that instance, or give"
    message = [quote(before), f"var.{_KEY}", quote(f'{after} "{stub.address}" for all the others.')]
    return f"""{text}variable "{_KEY}" {{
  default = ""
  validation {{
    condition     = contains([{", ".join(quote(str(key)) for key in stub.keys)}], var.{_KEY})
    error_message = join("", [{", ".join(message)}])
  }}
}}
"""


@dataclass(frozen=True)
class OutputsText:
    """`resolved` has each instance's outputs as plain data, by its address, less those that have no value yet."""

    stub: Stub
    resolved: Mapping[str, Mapping[str, Any]]
    # The places that a plan is not to know. Each starts with an instance's address.
    unknown: Collection[Steps] = ()

    def __str__(self) -> str:
        return "".join(f"output {quote(name)} {{\n  value = {self._of(name)}\n}}\n" for name in self.stub.output_names)

    def _of(self, name: str) -> str:
        outputs = self.stub.outputs
        general = self._given_for(None, name) if name in outputs.get(None, ()) else "null"
        if not (keys := [key for key in self.stub.keys if name in outputs[key]]):
            return general
        options = ", ".join([general, *(self._given_for(key, name) for key in keys)])
        positions = ", ".join(f"{quote(str(key))} = {number}" for number, key in enumerate(keys, 1))
        return f"[{options}][lookup({{{positions}}}, var.{_KEY}, 0)]"

    def _given_for(self, key: Key, name: str) -> str:
        address = with_key(self.stub.address, key)
        if name not in self.resolved[address]:
            return f"[null][{LATE_ZERO}]"
        return self._expression(self.stub.outputs[key][name], self.resolved[address][name], (address, name))

    def _expression(self, given: object, plain: Any, at: Steps) -> str:
        """`given` is the same value as the test gave it, which alone shows what is a set."""
        given = values.bare(given)
        if isinstance(plain, dict):
            text = "{" + ", ".join(f"{quote(str(key))} = {item}" for key, item in self._parts(given, plain, at)) + "}"
        elif isinstance(plain, list):
            text = "[" + ", ".join(item for _, item in self._parts(given, plain, at)) + "]"
            text = f"toset({text})" if isinstance(given, Set) else text
        else:
            text = quote(plain) if isinstance(plain, str) else values.dumps(plain)
        return f"[{text}][{LATE_ZERO}]" if at in self.unknown else text

    def _parts(self, given: Any, plain: Any, at: Steps) -> Iterator[tuple[str | int, str]]:
        for step, item in plain.items() if isinstance(plain, dict) else enumerate(plain):
            inner = given[step] if isinstance(given, Mapping | Sequence) else item
            yield step, self._expression(inner, item, (*at, step))
