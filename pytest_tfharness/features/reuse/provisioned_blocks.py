"""Which resources have a destroy-time provisioner, by their whole address, and where `moved` blocks take them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.module import Module
from pytest_tfharness.config.syntax import Block
from pytest_tfharness.model.values import digest

_REFERENCE = re.compile(r"\$\{[\w.\[\]-]+\}")
_READS_NOTHING = re.compile(r"(echo|printf|true|false|exit|sleep|touch|mkdir|rm|rmdir)( [^<`(){}*?\\]*)?")


@dataclass(frozen=True)
class Provisioned:
    """`digest` covers its destroy-time provisioners' text. `texts` are the expressions that can name their files."""

    folder: Path
    digest: str
    texts: list[str]
    may_read_files: bool


def provisioned_blocks(configuration: Configuration) -> dict[str, Provisioned]:
    """By address, without keys."""
    found = {}
    for prefix, module in configuration.called.items():
        for resource in module.all("resource"):
            if steps := [step for step in resource.children("provisioner") if step.reference("when") == "destroy"]:
                said = [{name: a.text.split() for name, a in step.attributes.items()} for step in steps]
                texts = [a.text for step in steps for block in step.walk() for a in block.attributes.values()]
                if re.search(r"\b(self|each)\.", " ".join(texts)):
                    texts += _with_sources([a.text for a in resource.attributes.values()], configuration)
                # A value that is put into a command can hold a command of its own.
                may_read = not all(map(_reads_nothing, steps)) or any("$(" in text or "`" in text for text in texts)
                folder = configuration.folder_of(module)
                found[prefix + ".".join(resource.labels)] = Provisioned(folder, digest(said), texts, may_read)
    return found


def _reads_nothing(step: Block) -> bool:
    """Whether it is certain to be no more than a few shell commands that open no file to read."""
    if step.labels != ("local-exec",) or not step.attributes.keys() <= {"when", "command", "on_failure", "quiet"}:
        return False
    command = _REFERENCE.sub("$value", step.reference("command").strip('"'))
    return all(_READS_NOTHING.fullmatch(part.strip()) for part in re.split(r"[;|&\n]+", command.strip()))


def _with_sources(texts: list[str], configuration: Configuration) -> list[str]:
    """These expressions, and each local, default or module argument that has the name of a value which they use."""
    values = [
        (block.labels[0] if block.type == "variable" else name, attribute.text)
        for module in configuration.called.values()
        for kind in ("locals", "variable", "module")
        for block in module.all(kind)
        for name, attribute in block.attributes.items()
        if kind != "variable" or (name == "default" and block.labels)
    ]
    for text in texts:
        used = re.findall(r"\b(?:var|local)\.([\w-]+)", text)
        texts += [value for name, value in values if name in used and value not in texts]
    return texts


def after_moves(address: str, called: Mapping[str, Module]) -> str:
    """`called` is the configuration's."""
    moves = [
        [prefix + re.sub(r"\[.*?\]", "", block.reference(end)) for end in ("from", "to")]
        for prefix, module in called.items()
        for block in module.all("moved")
    ]
    # Each is followed once at most, in whatever order they are written.
    while move := next((move for move in moves if f"{address}.".startswith(f"{move[0]}.")), None):
        moves.remove(move)
        address = move[1] + address.removeprefix(move[0])
    return address
