"""Which resources have a destroy-time provisioner, by their whole address, and where `moved` blocks take them."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pytest_tfharness.config.module import Module
from pytest_tfharness.model.values import digest


def provisioned_blocks(called: Mapping[str, Module]) -> dict[str, str]:
    """Maps each address, without keys, to a digest of what its destroy-time provisioners say.

    `called` has each module by the start of its addresses, such as "module.a.".
    """
    found = {}
    for prefix, module in called.items():
        for resource in module.all("resource"):
            if steps := [step for step in resource.children("provisioner") if step.reference("when") == "destroy"]:
                said = [{name: a.text.split() for name, a in step.attributes.items()} for step in steps]
                found[prefix + ".".join(resource.labels)] = digest(said)
    return found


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
