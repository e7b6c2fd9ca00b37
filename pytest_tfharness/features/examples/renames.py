"""Suggests a `moved` block where a plan deletes one resource and creates what looks like the same one."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from pytest_tfharness.model.addresses import without_keys, without_last_key
from pytest_tfharness.model.changes import Change, differences, is_real
from pytest_tfharness.model.plan import Plan
from pytest_tfharness.model.values import UNKNOWN

_MODULE_STEP = re.compile(r'module\.[\w-]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?\.')
# A release may well edit these while it moves a resource.
_LABELS = {"tags", "tags_all", "labels", "terraform_labels", "effective_labels", "description"}
_MOST_PAIRS = 10_000


def advice_on_renames(plan: Plan, folders: Mapping[str, str]) -> str:
    """Lines to end a failure with. `folders` has each module's folder, by the start of its addresses."""
    blocks: dict[str, dict[str, None]] = {}
    pairs = list(_renames(plan))
    for old, new in pairs:
        module = _common_module(old.address, new.address)
        start, end = old.address.removeprefix(module), new.address.removeprefix(module)
        if _moves_whole(old, new, pairs, plan):
            start, end = without_last_key(start), without_last_key(end)
        block = f"\n  moved {{\n    from = {start}\n    to   = {end}\n  }}"
        blocks.setdefault(folders.get(without_keys(module), module), {})[block] = None
    return "".join(
        f"\nThat looks like a rename. If it is, add this to {_named(folder)}:{''.join(found)}"
        for folder, found in blocks.items()
    )


def _moves_whole(old: Change, new: Change, pairs: Sequence[tuple[Change, Change]], plan: Plan) -> bool:
    """Whether one block without keys will do: every instance goes the same way, and keeps its key."""
    start, end = without_last_key(old.address), without_last_key(new.address)
    moved = [
        (first, second)
        for first, second in pairs
        if without_last_key(first.address) == start or without_last_key(second.address) == end
    ]
    kept = (change for change in plan.select(type=old.type).values() if change.before and change.action != "delete")
    return all(
        (without_last_key(first.address), without_last_key(second.address), first.key) == (start, end, second.key)
        for first, second in moved
    ) and not any(without_last_key(change.address) in (start, end) for change in kept)


def _named(folder: str) -> str:
    return "the root module" if folder == "." else f"the module in {folder}"


def _renames(plan: Plan) -> Iterator[tuple[Change, Change]]:
    """Where several would do, as among the instances of one block, the most similar addresses are paired first."""
    deleted, created = (plan.select(action=action).values() for action in ("delete", "create"))
    pairs = [(old, new) for old in deleted for new in created if old.type == new.type][:_MOST_PAIRS]
    alike = [(old, new) for old, new in pairs if _is_same_object(old.before, new.after)]
    taken: set[str] = set()
    for old, new in sorted(alike, key=lambda pair: -SequenceMatcher(None, pair[0].address, pair[1].address).ratio()):
        if taken.isdisjoint((old.address, new.address)):
            taken |= {old.address, new.address}
            yield old, new


def _is_same_object(before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
    """A plan to create lacks what the cloud will fill in, and only what it does have can disagree."""
    return not any(
        isinstance(new, str | int | float | list | dict) and new != [] and is_real(old, new) and at[0] not in _LABELS
        for at, old, new in differences(before, after)
        if new is not UNKNOWN
    )


def _common_module(first: str, second: str) -> str:
    end = 0
    while (step := _MODULE_STEP.match(first, end)) and second.startswith(step[0], end):
        end = step.end()
    return first[:end]
