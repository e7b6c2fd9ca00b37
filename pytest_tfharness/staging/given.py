"""What a command is given besides the configuration, as text in which to look for paths."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from pytest_tfharness.config.files import small_text


def given_texts(
    variables: Mapping[str, object] = {},
    var_files: Iterable[Path] = (),
    env: Mapping[str, str | None] = {},
    args: Iterable[str] = (),
) -> list[str]:
    """For the `given` of `stage` and `widen`. A relative one of `var_files` is taken from the stack's folder."""
    texts = [*_strings(list(variables.values()), set()), *args]
    texts += [small_text(path) if path.is_absolute() else f"-var-file={path}" for path in var_files]
    for name, value in env.items():
        if value and name.startswith("TF_VAR_"):
            texts.append(value)
        elif value and name.startswith("TF_CLI_ARGS"):
            texts += value.split()
    return texts


def _strings(value: object, seen: set[int]) -> Iterator[str]:
    if isinstance(value, str | os.PathLike):
        yield os.fsdecode(value)
    elif isinstance(value, Mapping | list | tuple | set | frozenset) and id(value) not in seen:
        # A value that holds itself is refused later, once we know whether it is a secret.
        seen.add(id(value))
        for item in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from _strings(item, seen)
