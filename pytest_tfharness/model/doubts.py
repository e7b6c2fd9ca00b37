"""A planned action that may not be the real one, because whoever answered for the provider had to guess."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

from pytest_tfharness.model.changes import Change

_MOST_SHOWN = 10


@dataclass(frozen=True)
class Doubt:
    """A provider call has no address, so the object is known by its `type` and by the `texts` that it holds."""

    type: str
    texts: Mapping[str, str] = field(repr=False)
    # Each action that the real plan could have.
    actions: frozenset[str]
    why: str
    cure: str
    # The name of its resource block, if the doubt holds for that block alone.
    block: str | None = None

    def is_about(self, change: Change) -> bool:
        if (change.mode, change.type) != ("managed", self.type) or change.before is None:
            return False
        return self.block in (None, change.name) and all(
            change.before.get(name) == text for name, text in self.texts.items()
        )


def in_doubt(changes: Iterable[Change], doubts: Iterable[Doubt], actions: Set[str]) -> str:
    """Indented lines for each resource that may or may not really have one of those actions."""
    open_ones = [doubt for doubt in doubts if doubt.actions & actions and doubt.actions - actions]
    lines = [
        f"\n  {change.address}: {doubt.why}." + "".join(f"\n    {line}" for line in doubt.cure.splitlines())
        for change in (changes if open_ones else ())
        # One that is replaced on request, say, is so whatever the provider thinks.
        if change.reason in (None, "replace_because_cannot_update")
        for doubt in open_ones
        if doubt.is_about(change)
    ]
    more = f"\n  and {len(lines) - _MOST_SHOWN} more" if len(lines) > _MOST_SHOWN else ""
    return "".join(lines[:_MOST_SHOWN]) + more
