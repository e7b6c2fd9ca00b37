"""Values given to variables in files and in the environment."""

from __future__ import annotations

from pathlib import Path

from pytest_tfharness.config import files, hcl
from pytest_tfharness.config.syntax import InvalidSyntax, is_literal, plain
from pytest_tfharness.model.errors import UsageError


def read_tfvars(path: Path) -> dict[str, object]:
    """Every name that the file sets. A part of a value that is not a literal is None."""
    body = files.parse(files.read_bytes(path, path), path).body
    if body.blocks:
        raise UsageError(f"{path}:{body.blocks[0].line}: a variables file holds `name = value`, not blocks.")
    return {name: plain(attribute.value) for name, attribute in body.attributes.items()}


def automatic_tfvars(root: Path) -> list[Path]:
    """The files that the engine loads unasked, in its order: a later one wins."""
    names = [name for name in files.names_in(root) if files.is_automatic_tfvars(name)]
    names.sort(key=lambda name: (name not in ("terraform.tfvars", "terraform.tfvars.json"), name))
    return [root / name for name in names if (root / name).is_file()]


def parse_literal(text: str) -> object:
    """The value of an HCL literal, as in `TF_VAR_x`; anything else is the text itself."""
    try:
        body = hcl.parse(f"value = {text}\n".encode())
    except (InvalidSyntax, UnicodeError, RecursionError):
        return text
    found = body.attributes.get("value")
    return found.value if found and found.text.strip() == text.strip() and is_literal(found.value) else text
