"""Values given to variables in files, in flags and in the environment."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from pytest_tfharness.config import files, hcl
from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.syntax import Expression, InvalidSyntax, is_literal, plain
from pytest_tfharness.model.errors import UsageError


def read_tfvars(path: Path) -> dict[str, object]:
    """Every name that the file sets. A part of a value that is not a literal is None."""
    return {name: plain(value) for name, value in _assignments(path).items()}


def _assignments(path: Path) -> dict[str, object]:
    body = files.parse(files.read_bytes(path, path), path).body
    if body.blocks:
        raise UsageError(f"{path}:{body.blocks[0].line}: a variables file holds `name = value`, not blocks.")
    return {name: attribute.value for name, attribute in body.attributes.items()}


def given_by_flags(flags: Iterable[tuple[str, str]], configuration: Configuration) -> dict[str, object]:
    """The values that `-var` and `-var-file` give to declared variables. The engine reports any other name."""
    declared, given = configuration.variables, {}
    for flag, text in flags:
        name, _, value = text.partition("=")
        if flag == "var-file":
            given.update(_assignments(configuration.root / files.as_file_name(text)))
        elif flag == "var" and name in declared:
            given[name] = value if declared[name].textual else _parse(value)
    if computed := [name for name, value in given.items() if name in declared and not is_literal(value)]:
        raise UsageError(
            f'the value that a flag gives to "{computed[0]}" is not a literal, so teardown could not repeat it.'
            "\n  Set it in ws.vars instead."
        )
    return {name: plain(value) for name, value in given.items() if name in declared}


def automatic_tfvars(root: Path) -> list[Path]:
    """The files that the engine loads unasked, in its order: a later one wins."""
    names = [name for name in files.names_in(root) if files.is_automatic_tfvars(name)]
    names.sort(key=lambda name: (name not in ("terraform.tfvars", "terraform.tfvars.json"), name))
    return [root / name for name in names if (root / name).is_file()]


def parse_literal(text: str) -> object:
    """The value of an HCL literal, as in `TF_VAR_x`; anything else is the text itself."""
    return value if is_literal(value := _parse(text)) else text


def _parse(text: str) -> object:
    try:
        body = hcl.parse(f"value = {text}\n".encode())
    except (InvalidSyntax, UnicodeError, RecursionError):
        return Expression(text)
    found = body.attributes.get("value")
    return found.value if found and found.text.strip() == text.strip() else Expression(text)
