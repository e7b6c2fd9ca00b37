"""Expressions that give a variable's value with some parts unknown. None holds a value, which may be a secret."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_tfharness.config.module import Module
from pytest_tfharness.config.syntax import quote
from pytest_tfharness.features.unknowns.detours import local_for
from pytest_tfharness.model.values import Steps
from pytest_tfharness.workspace.deferrals import LATE_ZERO


def hiding_locals(root: Module, places: Sequence[Steps]) -> str:
    """A `locals` block, to override those of the detours. Each of `places` starts with a variable's name."""
    lines = []
    for block in root.all("variable"):
        name, typed = block.labels[0], block.reference("type") not in ("", "any")
        if inner := _below(places, name):
            lines.append(f"  {local_for(name)} = {_hidden(f'var.{name}', inner, 0, typed=typed)}\n")
    return f"locals {{\n{''.join(lines)}}}\n"


def _below(places: Sequence[Steps], step: str | int) -> list[Steps]:
    return [steps[1:] for steps in places if steps[0] == step]


def _hidden(value: str, places: Sequence[Steps], depth: int, *, typed: bool) -> str:
    """`value` is an expression, whose type the engine has already converted to the declared one."""
    if () in places:
        # `distinct` moves a sensitive or ephemeral mark to its list, from where an unknown element takes it.
        # With no declared type, the unknown has none either: a tuple's type would give its length away.
        return f"distinct([{value}])[{LATE_ZERO}]" if typed else f"distinct([[{value}]])[0][{LATE_ZERO}]"
    key, item, steps = f"key{depth}", f"item{depth}", list(dict.fromkeys(place[0] for place in places))
    is_map = isinstance(steps[0], str)
    cases = [(f"{key} == {quote(s) if isinstance(s, str) else s}", _below(places, s)) for s in steps]
    if typed and not is_map:
        # A set has no order, so any of its elements may be the one that was meant.
        cases.insert(0, (f"!can({value}[0])", [place[1:] for place in places]))
    # Not a conditional, which would convert the elements to one type.
    options = (f"[for _ in [0] : {_hidden(item, inner, depth + 1, typed=typed)} if {test}]" for test, inner in cases)
    element, loop = f"concat({', '.join(options)}, [{item}])[0]", f"for {key}, {item} in {value} :"
    rebuilt = f"{{{loop} {key} => {element}}}" if is_map else f"[{loop} {element}]"
    # This conditional does convert, from a tuple or an object back to the declared list, set or map.
    return f"({value} == null ? {value} : {rebuilt})" if typed else rebuilt
