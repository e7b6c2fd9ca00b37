"""What a command can show of one part of a configuration."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator, Sequence

from pytest_tfharness.config.conditions import rules_behind
from pytest_tfharness.config.module_tree import ModuleTree
from pytest_tfharness.config.outline import Item, Part
from pytest_tfharness.model.diagnostics import Diagnostic


class Verdict(enum.IntEnum):
    """Of several verdicts on one part, the highest stands."""

    MISSED = 0
    # The engine did not show whether it was covered.
    UNSHOWN = 1
    COVERED = 2


Finding = tuple[Item, Part, Verdict]


def failed_conditions(tree: ModuleTree, diagnostics: Iterable[Diagnostic]) -> Iterator[Finding]:
    for diagnostic in diagnostics:
        yield from one_of(rules_behind(tree, diagnostic))


def one_of(rules: Sequence[tuple[Item, Part]]) -> Iterator[Finding]:
    """One of these rules failed, which covers it only if there is no other."""
    return ((item, rule, Verdict.COVERED if len(rules) == 1 else Verdict.UNSHOWN) for item, rule in rules)
