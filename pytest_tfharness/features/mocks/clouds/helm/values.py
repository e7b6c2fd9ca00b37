"""The values that Helm stores with a release, from its `values` and its `set` arguments."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from pytest_tfharness.features.mocks.proposals import Object
from pytest_tfharness.model.errors import UsageError

_HIDDEN = "(sensitive value)"
_ASSIGNMENT = re.compile(r"((?:\\.|[^=,])+)=(\{(?:\\.|[^}])*\}|(?:\\.|[^,])*)(?:,|\Z)", re.DOTALL)
_STEP = re.compile(r"\[(\d{1,4})\]|((?:\\.|[^.\[])+)", re.DOTALL)
_ITEM = re.compile(r"((?:\\.|[^,}])*)[,}]", re.DOTALL)
_WORDS = {"true": True, "false": False, "null": None}


def stored_values(release: Object, earlier: str | None) -> str:
    """`earlier` is what the last revision stored. Raises UsageError where the provider's apply would fail."""
    if release.get("set_wo_revision"):
        return "{}"
    values: Object = {}
    for text in filter(None, release["values"] or ()):
        if not isinstance(document := _yaml(text, "values") or {}, dict):
            raise UsageError("Helm cannot read one of the release's values: it is not a YAML mapping.")
        values = _merged(values, document)
    for name, value in _assignments(release):
        values = _with(values, name, value)
    if earlier and not release["reset_values"] and (release["reuse_values"] or not values):
        values = _merged(json.loads(earlier), values)
    # As Go writes it.
    text = json.dumps(values, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return re.sub("[<>&\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _assignments(release: Object) -> Iterator[tuple[list[str | int], Any]]:
    for argument in ("set", "set_list", "set_sensitive"):
        for given in release.get(argument) or ():
            name, text, kind = given["name"], given["value"] or "", given.get("type")
            if argument == "set_list":
                text = "{" + ",".join(item for item in text if item is not None) + "}"
            if kind == "literal":
                found = [([name], _yaml(text, f'value for "{name}"'))]
            else:
                found = list(_parsed(name, text, as_text=kind == "string"))
            # What follows a comma in a secret must not come out as a name.
            yield from [(found[0][0], _HIDDEN)] if argument == "set_sensitive" else found


def _parsed(name: str, text: str, *, as_text: bool) -> Iterator[tuple[Any, Any]]:
    """As `helm --set` reads it, so a comma starts another assignment."""
    line, start = f"{name}={text}", 0
    while start < len(line):
        if not (found := _ASSIGNMENT.match(line, start)):
            raise UsageError(
                f'Helm cannot read the value for "{name}": what follows a comma in it has no "=".'
                "\nPut a backslash before each comma that is part of the value."
            )
        steps = [int(index) if index else _unescaped(key) for index, key in _STEP.findall(found[1])]
        if found[2].startswith("{"):
            yield steps, [_scalar(item, as_text) for item in _ITEM.findall(found[2][1:])]
        else:
            yield steps, _scalar(found[2], as_text)
        start = found.end()


def _scalar(escaped: str, as_text: bool) -> Any:
    text = _unescaped(escaped)
    if as_text:
        return text
    is_number = re.fullmatch("0|[1-9][0-9]{0,18}|[-+][0-9]{1,19}", text) and abs(int(text)) < 2**63
    return int(text) if is_number else _WORDS.get(text.lower(), text)


def _unescaped(text: str) -> str:
    return re.sub(r"(?s)\\(.)", r"\1", text)


def _with(held: Any, steps: list[str | int], value: Any) -> Any:
    if not steps:
        return value
    if isinstance(step := steps[0], str):
        members = held if isinstance(held, dict) else {}
        return members | {step: _with(members.get(step), steps[1:], value)}
    items = list(held) if isinstance(held, list) else []
    items += [None] * (step + 1 - len(items))
    items[step] = _with(items[step], steps[1:], value)
    return items


def _merged(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {name: _merged(under.get(name), part) for name, part in over.items()}
    return over


def _yaml(text: str, what: str) -> Any:
    # It is slow to import, and few runs need it.
    import yaml

    try:
        # Helm reads only the first document.
        document = next(yaml.safe_load_all(text), None)
    except yaml.YAMLError as error:
        # The error itself would quote the text, which may be a secret.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UsageError(f"Helm cannot read the release's {what}: the YAML is not valid{where}.") from None
    return _as_json(msgspec.to_builtins(document))


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key if isinstance(key, str) else json.dumps(key): _as_json(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_as_json, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
