"""Which resources have a destroy-time provisioner, by their whole address, and where `moved` blocks take them."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pytest_tfharness.config.module import Module


def provisioned_blocks(called: Mapping[str, Module]) -> set[str]:
    """`called` has each module by the start of its addresses, such as "module.a.". The addresses have no keys."""
    return {
        prefix + ".".join(resource.labels)
        for prefix, module in called.items()
        for resource in module.all("resource")
        if any(step.reference("when") == "destroy" for step in resource.children("provisioner"))
    }


def after_moves(address: str, called: Mapping[str, Module]) -> str:
    moves = [
        [prefix + re.sub(r"\[.*?\]", "", block.reference(end)) for end in ("from", "to")]
        for prefix, module in called.items()
        for block in module.all("moved")
    ]
    # Each is followed once at most, in whatever order they are written.
    while move := next((move for move in moves if f"{address}.".startswith(f"{move[0]}.")), None):
        moves.remove(move)
        address = move[1] + address.removeprefix(move[0])
    return address
