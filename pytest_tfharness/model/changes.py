"""One resource's planned change, and how it reads in a failure."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.model import secrets
from pytest_tfharness.model.addresses import attribute_path
from pytest_tfharness.model.secrets import ALL, Secrets
from pytest_tfharness.model.values import UNKNOWN, Attributes, Steps

_ABSENT = object()
_MOST_RESOURCES, _MOST_ATTRIBUTES, _WIDEST_VALUE = 20, 12, 80
_REASONS = {
    "replace_because_tainted": "it is tainted",
    "replace_by_request": "replace= asked for it",
    "replace_by_triggers": "replace_triggered_by forces replacement",
    "delete_because_no_resource_config": "the configuration no longer has it; if it was renamed, add a moved block",
    "delete_because_no_module": "the configuration no longer has its module",
    "delete_because_wrong_repetition": "its block changed between count, for_each and neither",
    "delete_because_count_index": "its index is beyond count",
    "delete_because_each_key": "its key is no longer in for_each",
    "delete_because_no_move_target": "it was moved to an address that the configuration does not have",
}


@dataclass(frozen=True, repr=False)
class Change:
    """`before` is None for a create, and `after` for a delete. `action` may be "no-op"."""

    address: str
    action: str
    before: Any
    after: Any
    replace_paths: list[list[str | int]] = field(default_factory=list)
    previous_address: str | None = None
    importing: bool = False
    reason: str | None = None
    _marks: tuple[Any, Any] = (False, False)

    def __repr__(self) -> str:
        return secrets.mask(f"<Change {self.action} {self.address}>")


def parse_change(address: str, raw: Mapping[str, Any], known: Secrets) -> Change:
    """From an entry of a plan's `resource_changes` or `resource_drift`, or a wrapped output change."""
    change = raw["change"]
    marks = (change.get("before_sensitive"), change.get("after_sensitive"))
    before, after = change.get("before"), _with_unknowns(change.get("after"), change.get("after_unknown"))
    known.learn_marked(before, marks[0])
    known.learn_marked(after, marks[1])
    if "type" in raw:
        before, after = (Attributes(address, side) if isinstance(side, dict) else side for side in (before, after))
    return Change(
        address=address,
        action="replace" if len(change["actions"]) > 1 else change["actions"][0],
        before=before,
        after=after,
        replace_paths=change.get("replace_paths") or [],
        previous_address=raw.get("previous_address"),
        importing=change.get("importing") is not None,
        reason=raw.get("action_reason"),
        _marks=marks,
    )


def _with_unknowns(value: Any, unknown: Any) -> Any:
    if unknown is True:
        return UNKNOWN
    if isinstance(unknown, dict) and unknown and isinstance(value, dict):
        names = sorted({*value, *(name for name, mark in unknown.items() if mark is True)})
        return {name: _with_unknowns(value.get(name), unknown.get(name)) for name in names}
    if isinstance(unknown, list) and isinstance(value, list) and len(unknown) == len(value):
        return [_with_unknowns(item, mark) for item, mark in zip(value, unknown, strict=True)]
    return value


def differences(before: Any, after: Any, at: Steps = ()) -> Iterator[tuple[Steps, Any, Any]]:
    """Each innermost place where two values differ, with what stands there in each."""
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for key in sorted({*before, *after}):
            yield from differences(before.get(key, _ABSENT), after.get(key, _ABSENT), (*at, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, (*at, index))
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield at, before, after


def is_real(before: Any, after: Any) -> bool:
    """False where null only turned into an empty collection or back, as providers do on refresh."""
    return not all(side is None or side == [] or side == {} for side in (before, after))


def describe(changes: Iterable[Change], known: Secrets = ALL, *, only_real: bool = False) -> str:
    """Indented lines that name each resource, each attribute that differs, and what forces a replacement."""
    listed = list(changes)
    lines = []
    for change in listed[:_MOST_RESOURCES]:
        moved = f"  (moved from {change.previous_address})" if change.previous_address else ""
        action = change.action if change.action != "no-op" else "import" if change.importing else "move"
        lines.append(f"  {action:<8} {change.address}{moved}")
        details = _details(change, known, only_real) if change.action in ("update", "replace") else []
        if change.reason in _REASONS:
            details.insert(0, f"because {_REASONS[change.reason]}")
        lines += [f"           {detail}" for detail in details]
    if len(listed) > _MOST_RESOURCES:
        lines.append(f"  and {len(listed) - _MOST_RESOURCES} more")
    return known.mask("".join(f"\n{line}" for line in lines))


def _details(change: Change, known: Secrets, only_real: bool) -> list[str]:
    forcing, others = [], []
    for at, before, after in differences(change.before, change.after):
        hidden = any(_marked(marks, at) for marks in change._marks)  # noqa: SLF001
        sides = (secrets.MASK if hidden and side is not UNKNOWN else _show(side, known) for side in (before, after))
        line = f"{attribute_path(at) or 'value'}: {' -> '.join(sides)}"
        if any(tuple(path[: len(at)]) == at[: len(path)] for path in change.replace_paths):
            forcing.append(f"{line}   forces replacement")
        # Every computed attribute of a replaced resource becomes unknown, which explains nothing.
        elif not (change.action == "replace" and after is UNKNOWN) and (not only_real or is_real(before, after)):
            others.append(line)
    lines = forcing + others
    more = [f"and {len(lines) - _MOST_ATTRIBUTES} more"] if len(lines) > _MOST_ATTRIBUTES else []
    return lines[:_MOST_ATTRIBUTES] + more


def _marked(marks: Any, at: Steps) -> bool:
    """Whether the value at `at`, one that holds it, or one inside it is sensitive."""
    if isinstance(marks, list):
        marks = dict(enumerate(marks))
    if not isinstance(marks, dict):
        return marks is True
    return _marked(marks.get(at[0]), at[1:]) if at else any(_marked(mark, ()) for mark in marks.values())


def _show(value: Any, known: Secrets) -> str:
    if value is _ABSENT:
        return "(absent)"
    text = known.mask(json.dumps(value, ensure_ascii=False, default=str))
    text = text.replace(f'"{UNKNOWN}"', str(UNKNOWN))
    half = _WIDEST_VALUE // 2
    return text if len(text) <= _WIDEST_VALUE else f"{text[:half]}...{text[-half:]}"
