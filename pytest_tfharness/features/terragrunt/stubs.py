"""Keeps Terragrunt from evaluating other units in one unit's copy.

To get a dependency's outputs, Terragrunt evaluates it and all that it depends on, and may fetch its source and run its
hooks. That unit has a workspace of its own for those, so here it gets a stub: a `terragrunt.hcl.json`, which Terragrunt
prefers when a path names the folder. The user's file stays as it is, for whatever names that.
"""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from pathlib import Path

from pytest_tfharness.config.files import small_text
from pytest_tfharness.config.writing import opened
from pytest_tfharness.features.terragrunt.layout import JSON_UNIT_FILE, units_below

# A stub calls the stand-in with this word if more than its outputs is wanted, as by `read_terragrunt_config`.
WANTED_WHOLE = "tfharness-wanted-whole"
STUB_BACKEND = "tfharness_stub.tf"
_STUB = json.dumps(
    {
        # With this block, Terragrunt asks the engine for the outputs at once, and does not evaluate the inputs.
        "remote_state": {
            "backend": "local",
            "generate": {"path": STUB_BACKEND, "if_exists": "overwrite"},
            "config": {},
        },
        "inputs": {"stub": f'${{run_cmd("--terragrunt-quiet", get_env("TG_TF_PATH"), "{WANTED_WHOLE}")}}'},
    }
)


def place_stubs(top: Path, own: Path) -> list[Path]:
    """Returns the units that got one. A folder with units in it gets none, since they may include its file."""
    units = units_below(top)
    spared = {own, *own.parents, *(above for unit in units for above in unit.parents)}
    placed = []
    for unit in units:
        if unit not in spared and not os.path.lexists(unit / JSON_UNIT_FILE):
            with opened(unit):
                (unit / JSON_UNIT_FILE).write_text(_STUB, "utf-8")
            placed.append(unit)
    return placed


def has_stub(unit: Path) -> bool:
    return small_text(unit / JSON_UNIT_FILE) == _STUB


def remove_stubs(units: Collection[Path]) -> bool:
    """Returns whether there was any."""
    found = list(filter(has_stub, units))
    for unit in found:
        with opened(unit):
            (unit / JSON_UNIT_FILE).unlink(missing_ok=True)
    return bool(found)
