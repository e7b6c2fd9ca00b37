"""`interface`: a call that worked at the baseline must still be a valid call."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.configuration import declarations
from pytest_tfharness.config.files import has_configuration
from pytest_tfharness.config.module import Module, read_module
from pytest_tfharness.features.examples.baseline import Baseline
from pytest_tfharness.features.examples.failure import CheckFailed
from pytest_tfharness.features.examples.variables import required_variables
from pytest_tfharness.model.errors import nearest
from pytest_tfharness.model.state import count


def check_interface(folder: Path, baseline: Baseline) -> None:
    if not has_configuration(folder):
        raise CheckFailed(f"since {baseline.name}, the module is gone from this folder, which would break its callers.")
    # OpenTofu's own files take the place of others, so the module can have two interfaces.
    has_two = any(name.endswith((".tofu", ".tofu.json")) for name in files.names_in(folder))
    found: dict[str, None] = {}
    for tofu in (False, True) if has_two else (False,):
        if (old := baseline.module(folder, tofu=tofu)).documents:
            found |= dict.fromkeys(breaks(old, read_module(folder, tofu=tofu)))
    if found:
        lines = "".join(f"\n  {line}" for line in found)
        raise CheckFailed(f"since {baseline.name}, {count(len(found), 'change')} would break a caller:{lines}")


def breaks(old: Module, new: Module) -> Iterator[str]:
    for kind in ("variable", "output"):
        before, now = declarations(old, kind), declarations(new, kind)
        for name in (name for name in before if name not in now):
            renamed = nearest(name, now.keys() - before.keys(), cutoff=0.75)
            yield f'{kind} "{name}" is gone' + (f'; was it renamed to "{renamed}"?' if renamed else "")
    before, now, was_required = declarations(old, "variable"), declarations(new, "variable"), required_variables(old)
    for name in (name for name in required_variables(new) if name not in was_required):
        change = "has lost its default, so it is now required" if name in before else "is new and required"
        yield f'variable "{name}" {change} ({now[name].file}:{now[name].line})'
