"""A command's variables: checked, resolved, and written where the engine reads them exactly."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.mentions import small_text
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.model import secrets, values
from pytest_tfharness.model.errors import HarnessError, UsageError, nearest, suggest
from pytest_tfharness.stacks.references import Ref


class Variables(dict[str, Any]):
    """`Workspace.vars`: a dict that shows no secret."""

    def __init__(self, given: Mapping[str, Any], sensitive: Callable[[], Collection[str]]) -> None:
        super().__init__()
        self._sensitive = sensitive
        self.update(given)

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    def update(self, *args: Any, **named: Any) -> None:
        super().update(*args, **named)
        secrets.learn([self.get(name) for name in self._sensitive()])

    def __repr__(self) -> str:
        return secrets.mask(super().__repr__())


def as_mapping(given: object, argument: str) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise UsageError(f"{argument}= takes a mapping, not a {type(given).__name__}.")
    return dict(given or {})


def check_names(stack: str, given: Mapping[str, object], configuration: Configuration) -> None:
    """The engine only warns of an undeclared name in a file, and then goes on with the default."""
    declared = configuration.variables
    secrets.learn([value for name, value in given.items() if name in declared and declared[name].sensitive])
    for name in (name for name in given if name not in declared):
        match = nearest(str(name), declared)
        if match and declared[match].sensitive:
            secrets.learn(given[name])
        place = f" ({declared[match].file}:{declared[match].line})" if match else ""
        raise UsageError(f'stack "{stack}" declares no variable "{name}".{suggest(str(name), declared)}{place}')


def check_values(given: Mapping[str, object]) -> None:
    values.plain(given, lambda value: None if isinstance(value, Ref) else value)


def paths_in(given: Mapping[str, object], var_files: Sequence[Path]) -> list[str]:
    """Text for staging, so that a variable which leads to a sibling folder leads to a copy of it."""
    found = [small_text(str(path)) for path in var_files if path.is_absolute()]

    def leaf(value: object) -> object:
        if isinstance(value, str | os.PathLike) and (text := os.fsdecode(value)).startswith("../"):
            found.append(f'"{text}"')
        return None if isinstance(value, Ref) else value

    # A bad value is refused later, once we know whether it is a secret.
    with swallowed(UsageError):
        values.plain(given, leaf)
    return found


def write_variables(
    folder: Path, given: Mapping[str, object], configuration: Configuration, leaf: Callable[[object], object]
) -> list[str]:
    """Files for `-var-file`, by their path from `folder`. `-var` and `TF_VAR_` would corrupt some values."""
    resolved = values.plain(given, leaf)
    declared = configuration.variables
    secrets.learn([value for name, value in resolved.items() if declared[name].sensitive or declared[name].ephemeral])
    names = []
    for ephemeral in (False, True):
        if part := {name: value for name, value in resolved.items() if declared[name].ephemeral == ephemeral}:
            suffix = ".ephemeral.tfvars.json" if ephemeral else ".tfvars.json"
            names.append(store(folder, values.dumps(part).encode(), suffix))
    return names


def store(folder: Path, content: bytes, suffix: str) -> str:
    """Named by content, so that a later command never changes the file that a teardown depends on."""
    name = f"variables/{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
    if not (folder / name).exists():
        try:
            (folder / "variables").mkdir(mode=0o700, exist_ok=True)
            write_atomically(folder / name, content)
        except OSError as error:
            raise HarnessError(
                f"cannot write the variables to {folder}: {error.strerror}."
                "\n  The command was not started. Make room, or move TFH_HOME."
            ) from None
    return name
