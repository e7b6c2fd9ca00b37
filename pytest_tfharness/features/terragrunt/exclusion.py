"""The settings by which a unit keeps commands away from itself: `exclude` and `prevent_destroy`."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.writing import write_file
from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.terragrunt.layout import AUTOINCLUDE_FILE
from pytest_tfharness.model.errors import UsageError

_LIFTED = b"\nprevent_destroy = false\nexclude {\n  if      = false\n  actions = []\n}\n"


@dataclass(frozen=True)
class Exclusion:
    """An `exclude` block whose condition holds, as Terragrunt has evaluated it."""

    actions: list[str] = field(default_factory=list)
    with_dependencies: bool = False

    def covers(self, command: str) -> bool:
        """Whether `terragrunt run --all` passes over the unit. `command` is "plan" or "apply"."""
        return any(action in ("all", "all_except_output") or action.lower() == command for action in self.actions)


def allow_destroy(config: Path) -> None:
    """Override both settings. A unit's own file wins over those that it includes, and its autoinclude over all."""
    for file in filter(Path.is_file, (config, config.with_name(AUTOINCLUDE_FILE))):
        with swallowed(UsageError, ValueError):
            data = file.read_bytes()
            write_file(file, _lifted_json(data) if file.suffix == ".json" else _lifted(data, file), file.parent)


def _lifted(data: bytes, file: Path) -> bytes:
    body = files.parse(data, file).body
    spans = [block.span for block in body.children("exclude")]
    if own := body.attributes.get("prevent_destroy"):
        spans.append((data.rindex(b"prevent_destroy", 0, own.span[0]), own.span[1]))
    for start, end in sorted(spans, reverse=True):
        # Its lines stay, for the numbers in Terragrunt's errors.
        data = data[:start] + b"\n" * data.count(b"\n", start, end) + data[end:]
    return data + _LIFTED


def _lifted_json(data: bytes) -> bytes:
    return json.dumps({**json.loads(data), "prevent_destroy": False, "exclude": {"if": False, "actions": []}}).encode()
