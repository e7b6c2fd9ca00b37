"""What a reused workspace's entry keeps, and what in an entry rules reuse out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar

from pytest_tfharness.engine.stored import Damaged
from pytest_tfharness.journal.entry import Entry


@dataclass
class Reuse:
    """What a later run must agree with in order to take a workspace up."""

    NAME: ClassVar[str] = "reuse"

    # The environment that it was last taken up in, as a fingerprint with its credentials.
    environment: dict[str, str]
    # That of the state which it was first given. Another one means that the test has written a state of its own.
    lineage: str = ""
    # The resources, without keys, that had a destroy-time provisioner when they were applied, with its inputs.
    provisioned: dict[str, dict[str, str]] = field(default_factory=dict)
    # The objects of those that have `create_before_destroy`, whose provisioner the engine skips in a replacement.
    created_first: list[str] = field(default_factory=list)


def obstacle_to_reuse(entry: Entry) -> str | None:
    try:
        reuse = entry.part(Reuse)
    except Damaged as error:
        return str(error).removesuffix(".")
    # Once an edit drops it from the source, the next apply would destroy it.
    if spared := entry.spared():
        return f"it holds {spared[0]}, which it did not create"
    if dropped := [was.address for ledger in entry.ledgers for was in ledger.left_the_state()]:
        return f"it dropped {dropped[0]} from its state"
    # The next run would write it again, over all that this one created.
    if reuse and (ledger := entry.ledger_of("default")) and reuse.lineage not in ("", ledger.lineage):
        return "the test writes its state"
    if reuse and reuse.created_first:
        return f"{reuse.created_first[0]} has both create_before_destroy and a destroy-time provisioner"
    return None
