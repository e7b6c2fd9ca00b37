"""The argument `stubs=`, checked."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.model import values
from pytest_tfharness.model.addresses import parts_of, with_key, without_keys, without_last_key
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.stacks.references import without_ref
from pytest_tfharness.workspace.variables import as_mapping

Key = str | int | None
_NAME = r"[^\W\d][\w-]*"
_STEP = re.compile(rf'module\.({_NAME})(\[(?:\d+|"(?:[^"\\]|\\.)*")\])?')


@dataclass
class Stub:
    """`address` has no keys. `outputs` are by instance key, and those under None serve every instance."""

    address: str
    outputs: dict[Key, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    # True once a copy has had the call. A later version of the stack may drop it.
    found: bool = False

    @property
    def names(self) -> list[str]:
        """Those of the calls that lead to it from the root module, its own last."""
        return self.address.split(".")[1::2]

    @property
    def keys(self) -> list[str | int]:
        return [key for key in self.outputs if key is not None]

    @property
    def output_names(self) -> list[str]:
        return sorted({name for outputs in self.outputs.values() for name in outputs})


def steps_of(address: object, argument: str) -> list[tuple[str, Key]]:
    """The name and the key of each call in an address."""
    if isinstance(address, str) and re.fullmatch(rf"{_STEP.pattern}(?:\.{_STEP.pattern})*", address):
        try:
            return [(step[1], parts_of(step[0])[2]) for step in _STEP.finditer(address)]
        except ValueError:
            pass  # A key has an escape that HCL lacks.
    bare = isinstance(address, str) and re.fullmatch(_NAME, address)
    hint = f'Did you mean "module.{address}"?' if bare else 'One looks like "module.a", or "module.a.module.b".'
    raise UsageError(f"{argument}: {address!r} is not the address of a module call.\n  {hint}")


def read_stubs(given: object) -> list[Stub]:
    stubs: dict[str, Stub] = {}
    for address, outputs in as_mapping(given, "stubs").items():
        key, call = steps_of(address, "stubs")[-1][1], without_keys(address)
        if without_last_key(address) != call:
            raise UsageError(
                f"stubs: only the last call in {address} can have a key, since all instances of a module run the"
                f' same code.\n  Use "{with_key(call, key)}".'
            )
        stubs.setdefault(call, Stub(call)).outputs[key] = _checked_outputs(address, outputs)
    for stub in stubs.values():
        if inner := [other for other in stubs if other.startswith(f"{stub.address}.")]:
            raise UsageError(f"stubs: {inner[0]} would never be called, since {stub.address} is a stub too.")
        for key in stub.keys:
            if lacking := set(stub.output_names) - {*stub.outputs[key], *stub.outputs.get(None, ())}:
                raise UsageError(
                    f'stubs: {with_key(stub.address, key)} lacks the output "{min(lacking)}", which another instance'
                    f' has.\n  Give it there too, or under "{stub.address}" for every instance.'
                )
    return list(stubs.values())


def _checked_outputs(address: str, outputs: object) -> dict[str, Any]:
    if not isinstance(outputs, Mapping):
        raise UsageError(f"stubs: {address} takes a dict of outputs, not a {type(outputs).__name__}. It may be empty.")
    for name, value in outputs.items():
        if not isinstance(name, str) or not re.fullmatch(_NAME, name):
            raise UsageError(f"stubs: {name!r} cannot be the name of an output of {address}.")
        values.plain(value, without_ref, (name,))
    return dict(outputs)
