"""Which validation, condition or assertion a failure is from."""

from __future__ import annotations

import re
from pathlib import Path

from pytest_tfharness.config.module_tree import ModuleTree
from pytest_tfharness.config.outline import RULES, Item, Part
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.diagnostics import Diagnostic
from pytest_tfharness.model.errors import UsageError

_VALIDATION = re.compile(r"(.*)This\s+was\s+checked\s+by\s+the\s+validation\s+rule\s+at\s+(.+?):(\d+),", re.DOTALL)
_KINDS = {
    "Resource precondition failed": "precondition",
    "Resource postcondition failed": "postcondition",
    "Module output value precondition failed": "precondition",
    "Check block assertion failed": "assert",
}


def rules_behind(tree: ModuleTree, diagnostic: Diagnostic) -> list[tuple[Item, Part]]:
    """The rule whose failure the diagnostic reports, or several if it could be any of them.

    There are none for another kind of error. A condition that cannot be evaluated has not failed.
    """
    if diagnostic.summary == "Invalid value for variable" and (found := _VALIDATION.match(diagnostic.detail)):
        message, file, line = found.groups()
        return with_message(_rules_at(tree, tree.file_named(file), int(line), "validation"), message)
    if diagnostic.summary in _KINDS and diagnostic.file and diagnostic.line:
        rules = _rules_at(tree, tree.file_named(diagnostic.file), diagnostic.line, _KINDS[diagnostic.summary])
        return with_message(rules, diagnostic.detail)
    return []


def with_message(rules: list[tuple[Item, Part]], message: str) -> list[tuple[Item, Part]]:
    """Given that one of these rules failed, those that could have given `message`, or else all of them."""
    return [(item, rule) for item, rule in rules if _could_say(rule, message)] or rules


def rules_of(item: Item | None) -> list[tuple[Item, Part]]:
    return [(item, rule) for rule in item.of_kind(*RULES)] if item else []


def _rules_at(tree: ModuleTree, file: Path, line: int, kind: str) -> list[tuple[Item, Part]]:
    """The rules of that kind that span the line. In JSON there can be several."""
    with swallowed(UsageError):
        return [
            (item, rule)
            for item in tree.items(file.parent).values()
            for rule in item.of_kind(kind)
            if item.pieces[0][0] == file and rule.block.line <= line <= rule.last_line
        ]
    return []


def _could_say(rule: Part, message: str) -> bool:
    said, written = " ".join(message.split()), rule.block.value("error_message")
    if isinstance(written, str) and not re.search(r"[$%]\{", written):
        return said == " ".join(written.split())
    # Of a template, only the start is certain.
    attribute = rule.block.attributes.get("error_message")
    start = re.match(r'"([^"\\$%]*)', attribute.text) if attribute else None
    return not start or said.startswith(" ".join(start[1].split()))
