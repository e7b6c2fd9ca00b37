"""One resource's planned change, and how it reads in a failure."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.model import secrets
from pytest_tfharness.model.addresses import attribute_path, respell
from pytest_tfharness.model.errors import MissingKey, UsageError, suggest
from pytest_tfharness.model.secrets import ALL, Secrets
from pytest_tfharness.model.values import UNKNOWN, Attributes, Steps, marked_paths, marked_values, paths_to

ABSENT = object()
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
    # The change of an output, which tests do not see, has no type.
    type: str = ""
    name: str = ""
    module: str = ""
    key: str | int | None = None
    mode: str = "managed"

    def known(self, *path: str | int) -> Any:
        """The part of `after` at `path`. It fails if any of it is unknown, and names that part."""
        if any(not isinstance(step, str | int) or isinstance(step, bool) for step in path):
            raise UsageError(f'known() takes names and indexes, one each, as in known("rule", 0), not {path!r}.')
        if self.after is None:
            raise UsageError(
                secrets.mask(f"{self.address} has no planned values, because its action is {self.action}.")
                + '\n  Read `before` instead, or leave it out with select(action=["create", "update", "replace"]).'
            )
        value, depth = self.after, 0
        while depth < len(path) and value is not UNKNOWN:
            value = self._step_into(value, path[:depth], path[depth])
            depth += 1
        if unknown := [self._shown(at) for at in paths_to(UNKNOWN, value, path[:depth])]:
            asked, places = attribute_path(path), list(dict.fromkeys(unknown))
            message = f"{self.address}{'.' if asked else ''}{asked} is not known until apply."
            if places != [asked]:
                more = f" and {len(places) - _MOST_ATTRIBUTES} more" if len(places) > _MOST_ATTRIBUTES else ""
                message += f"\n  Unknown: {', '.join(places[:_MOST_ATTRIBUTES])}{more}."
            raise AssertionError(secrets.mask(f"{message}\n  Check it in the state after an apply."))
        return value

    def _step_into(self, value: Any, at: Steps, step: str | int) -> Any:
        if isinstance(value, dict) and step in value:
            return value[step]
        if isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
            return value[step]
        if self._sensitive_part(at) is not None:
            hint = ""
        elif isinstance(value, dict):
            hint = suggest(str(step), value)
        elif isinstance(value, list):
            hint = f"\n  {attribute_path(at)} is a list of length {len(value)}."
        else:
            hint = f"\n  {attribute_path(at)} is {'null' if value is None else 'not a list or a map'}."
        raise MissingKey(secrets.mask(f"{self.address} has no attribute {attribute_path((*at, step))}.{hint}"))

    def _sensitive_part(self, at: Steps) -> Steps | None:
        """The start of `at` that leads to a sensitive value, whose keys are secret too."""
        return next((path for path in marked_paths(self._marks[1]) if at[: len(path)] == path), None)

    def _shown(self, at: Steps) -> str:
        return attribute_path(self._sensitive_part(at) or at)

    def __repr__(self) -> str:
        return secrets.mask(f"<Change {self.action} {self.address}>")


def parse_change(address: str, raw: Mapping[str, Any], known: Secrets) -> Change:
    """Read an entry of a plan's `resource_changes` or `resource_drift`, or an output's change under "change"."""
    change = raw["change"]
    marks = (change.get("before_sensitive"), change.get("after_sensitive"))
    before, after = change.get("before"), _with_unknowns(change.get("after"), change.get("after_unknown"))
    if "type" in raw:
        before, after = (Attributes(address, side) if isinstance(side, dict) else side for side in (before, after))
    parsed = Change(
        address=address,
        action="replace" if len(change["actions"]) > 1 else change["actions"][0],
        before=before,
        after=after,
        replace_paths=change.get("replace_paths") or [],
        previous_address=raw.get("previous_address"),
        importing=change.get("importing") is not None,
        reason=raw.get("action_reason"),
        _marks=marks,
        type=raw.get("type", ""),
        name=raw.get("name", ""),
        module=respell(raw["module_address"]) if "module_address" in raw else "",
        key=raw.get("index"),
        mode=raw.get("mode", "managed"),
    )
    known.learn(sensitive_values(parsed))
    return parsed


def sensitive_marks(change: Change) -> tuple[Any, Any]:
    """The engine's marks for `before` and for `after`."""
    return change._marks  # noqa: SLF001


def sensitive_values(change: Change) -> list[Any]:
    """The parts of `before` and `after` that the engine marks."""
    before, after = sensitive_marks(change)
    return [*marked_values(change.before, before), *marked_values(change.after, after)]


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
    """Each innermost place where two values differ, with what each has at that place."""
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for key in sorted({*before, *after}):
            yield from differences(before.get(key, ABSENT), after.get(key, ABSENT), (*at, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(*pair, (*at, index))
    # Lists of different lengths are unequal before any item is compared, so an unknown item is no trouble.
    elif after is UNKNOWN or before != after or isinstance(before, bool) != isinstance(after, bool):
        yield at, before, after


def is_real(before: Any, after: Any) -> bool:
    """Whether a difference matters. On refresh, providers turn null into an empty collection and back."""
    return not all(side is None or (isinstance(side, list | dict) and not side) for side in (before, after))


def overlap(first: Steps, second: Steps) -> bool:
    """Whether one of two paths is the other, or leads into it."""
    return first[: len(second)] == second[: len(first)]


def describe(
    changes: Iterable[Change],
    known: Secrets = ALL,
    *,
    only_real: bool = False,
    paths: Mapping[str, list[Steps]] | None = None,
) -> str:
    """Indented lines that name each resource, each attribute that differs, and what forces a replacement.

    For an address in `paths`, only those attributes are named.
    """
    listed = list(changes)
    lines = []
    for change in listed[:_MOST_RESOURCES]:
        moved = f"  (moved from {change.previous_address})" if change.previous_address else ""
        action = change.action
        if action == "no-op":
            action = "import" if change.importing else "move"
        lines.append(f"  {action:<8} {change.address}{moved}")
        only = (paths or {}).get(change.address)
        details = _details(change, known, only_real, only) if change.action in ("update", "replace") else []
        if change.reason in _REASONS:
            details.insert(0, f"because {_REASONS[change.reason]}")
        lines += [f"           {detail}" for detail in details]
    if len(listed) > _MOST_RESOURCES:
        lines.append(f"  and {len(listed) - _MOST_RESOURCES} more")
    return known.mask("".join(f"\n{line}" for line in lines))


def _details(change: Change, known: Secrets, only_real: bool, only: list[Steps] | None) -> list[str]:
    forcing, others = [], []
    for at, before, after in differences(change.before, change.after):
        if only is not None and not any(overlap(path, at) for path in only):
            continue
        hidden = any(_marked(marks, at) for marks in sensitive_marks(change))
        sides = (secrets.MASK if hidden and side is not UNKNOWN else _show(side, known) for side in (before, after))
        line = f"{attribute_path(at) or 'value'}: {' -> '.join(sides)}"
        if any(overlap(tuple(path), at) for path in change.replace_paths):
            forcing.append(f"{line}   forces replacement")
        elif only is not None or (
            not (change.action == "replace" and after is UNKNOWN) and (not only_real or is_real(before, after))
        ):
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
    if value is ABSENT:
        return "(absent)"
    text = known.mask(json.dumps(value, ensure_ascii=False, default=str))
    text = text.replace(f'"{UNKNOWN}"', str(UNKNOWN))
    half = _WIDEST_VALUE // 2
    return text if len(text) <= _WIDEST_VALUE else f"{text[:half]}...{text[-half:]}"
