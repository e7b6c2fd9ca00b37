"""Override blocks that skip the provisioners which would connect to a mocked machine.

An override replaces all the provisioners of its resource, so those that are to run are written out again.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.module import Module
from pytest_tfharness.config.syntax import Attribute, Block, quote
from pytest_tfharness.model.values import digest
from pytest_tfharness.offline.decision import Decision

_CONNECTING = ("remote-exec", "file")
_KEYWORDS = ("when", "on_failure")
# The first word of a reference, such as `self`, `var` or `aws_instance`.
_REFERENCE = re.compile(r"(?<![\w.\"-])([a-z][\w-]*)\.[a-zA-Z_]")


@dataclass(frozen=True)
class Skipped:
    """`override` is the block to add to the module in `folder`."""

    folder: Path
    resource: str
    kinds: list[str]
    override: str


def skipped_provisioners(configuration: Configuration, decision: Decision) -> Iterator[Skipped]:
    for module in configuration.modules if decision.offline is not None else ():
        for resource in module.all("resource"):
            steps = [step for step in resource.children("provisioner") if step.labels]
            skipped = [
                step
                for step in steps
                if step.labels[0] in _CONNECTING
                and not _reaches_real_machine(configuration, decision, module, resource, step)
            ]
            if skipped:
                kinds = list(dict.fromkeys(step.labels[0] for step in skipped))
                override = _override(resource, steps, skipped)
                yield Skipped(configuration.folder_of(module), ".".join(resource.labels), kinds, override)


def _reaches_real_machine(
    configuration: Configuration, decision: Decision, module: Module, resource: Block, step: Block
) -> bool:
    """Whether the provisioner may connect.

    A made-up address may be a stranger's, so the host must be seen to come from the test or from a real object.
    """
    if not decision.real_programs:
        return False
    if not decision.mocked and not decision.mocked_types:
        return True
    real = {"var"} if module is configuration.modules[0] else set()
    for address in decision.real:
        real |= configuration.types.get(address, frozenset()) - decision.mocked_types.get(address, frozenset())
    if resource.labels[0] in real:
        real.add("self")
    return set(_REFERENCE.findall(_host(step) or _host(resource))) <= real


def _connections(block: Block) -> list[dict[str, str]]:
    """The arguments of its `connection`, as HCL. In JSON, that block reads as an attribute."""
    if found := block.attributes.get("connection"):
        bodies = found.value if isinstance(found.value, list) else [found.value]
        return [{name: _from_json(value) for name, value in body.items()} for body in bodies if isinstance(body, dict)]
    return [{name: a.text for name, a in child.attributes.items()} for child in block.children("connection")]


def _host(block: Block) -> str:
    return next((connection["host"] for connection in _connections(block) if "host" in connection), "")


def _override(resource: Block, steps: list[Block], skipped: list[Block]) -> str:
    lines = [f"resource {' '.join(map(quote, resource.labels))} {{"]
    if all(step in skipped for step in steps if step.labels[0] in _CONNECTING):
        # The engine evaluates it for any provisioner, and it may read a key that only the user's machine has.
        lines += _block("connection", {"host": '"skipped"'})
    for step in steps:
        keywords = {name: step.reference(name) for name in _KEYWORDS if name in step.attributes}
        arguments = {n: _as_hcl(a) for n, a in step.attributes.items() if n not in (*_KEYWORDS, "connection")}
        if step in skipped:
            # Its expressions are still evaluated, so a mistake in one is found and the order of creation holds.
            used = "".join(f"{text}\n," for text in (*arguments.values(), _host(step) or _host(resource)) if text)
            nothing = {"command": '"true"', "working_dir": f"substr(jsonencode([{used}]), 0, 0)"}
            lines += _block('provisioner "local-exec"', keywords | nothing)
        else:
            nested = [line for connection in _connections(step) for line in _block("connection", connection)]
            lines += _block(f"provisioner {quote(step.labels[0])}", keywords | arguments, nested)
    return "\n".join([*lines, "}", ""])


def _block(header: str, arguments: dict[str, str], nested: list[str] | None = None) -> list[str]:
    return [f"{header} {{", *(f"{name} = {text}" for name, text in arguments.items()), *(nested or ()), "}"]


def _as_hcl(attribute: Attribute) -> str:
    return _from_json(attribute.value) if attribute.is_json else attribute.text


def _from_json(value: object) -> str:
    if isinstance(value, dict):
        return "{\n" + "".join(f"({_from_json(key)}) = {_from_json(item)}\n" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_from_json, value))}]"
    if not isinstance(value, str):
        return json.dumps(value)
    if value.startswith("${") and value.endswith("}") and value.count("${") == 1:
        # A template that is one interpolation gives its value, which need not be text.
        return f"({value[2:-1]}\n)"
    # A string in JSON is a template with no escapes, as a heredoc is.
    end = f"END_{digest(value)[:8]}"
    return f'trimsuffix(<<{end}\n{value}\n{end}\n, "\\n")'
