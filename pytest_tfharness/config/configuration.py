"""What a root module and all the modules it calls declare."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.files import as_file_name
from pytest_tfharness.config.module import Module, read_module
from pytest_tfharness.config.requirements import find_requirements
from pytest_tfharness.config.syntax import Block, is_literal, plain

_ENGINE_COMMAND = re.compile(r"(?:(?<![\w.-])|(?<=\\[nt])|(?<=:-))(?:terraform|tofu|terragrunt)(?![\w./-])")


@dataclass(frozen=True)
class Declaration:
    """A variable or an output. `file` is relative to its module; `default` is None unless a literal."""

    name: str
    file: str
    line: int
    sensitive: bool
    ephemeral: bool
    default: object = field(repr=False)
    # Whether the engine takes a `-var` for it as text, rather than as HCL.
    textual: bool


@dataclass(frozen=True)
class Configuration:
    root: Path
    folders: tuple[Path, ...]
    """The root, its local modules, and the downloaded modules once `init` has fetched them."""
    variables: Mapping[str, Declaration]
    outputs: Mapping[str, Declaration]
    backend: str | None
    """The type that the user declared, or "cloud"; `set_backend` does not change it."""
    encrypted: bool
    has_modules: bool
    has_remote_modules: bool
    modules_digest: str
    """Covers the calls made by local modules, so it is the same before and after `init`."""
    providers: Mapping[str, frozenset[str]]
    """Source address to local names."""
    providers_digest: str
    configured_once: frozenset[str]
    """The providers that are certain to have a single configuration."""
    words: frozenset[str] = field(repr=False)
    """A superset of the type names in use."""
    imports: tuple[str, ...]
    """Each `from` and `to`. Those of a child module start with the path of its call, without keys."""
    destroy_provisioners: frozenset[str]
    runs_engine: bool


def read_configuration(root: Path, *, tofu: bool, origin: Callable[[Path], Path] = lambda path: path) -> Configuration:
    """Read the stack in `root`. Errors name a file by the path that `origin` gives for it."""
    graph = _Graph(root, tofu, origin)
    modules = list(graph.modules.values())
    main = modules[0]
    required = find_requirements(modules, tofu=tofu)
    backends = main.settings("backend", "cloud")
    return Configuration(
        root=root,
        folders=tuple(graph.modules),
        variables=_declarations(main, "variable"),
        outputs=_declarations(main, "output"),
        backend=(*backends[-1].labels, backends[-1].type)[0] if backends else None,
        encrypted=bool(main.settings("encryption")),
        has_modules=bool(main.all("module")),
        has_remote_modules=any(call.path is None for module in modules for call in module.calls()),
        modules_digest=_digest(sorted(graph.calls)),
        providers=required.names,
        providers_digest=_digest([list(required.names), sorted(required.constraints)]),
        configured_once=required.configured_once,
        words=frozenset().union(*(document.words for module in modules for document in module.documents)),
        imports=tuple(block.reference("to") for module in modules for block in module.all("import")),
        destroy_provisioners=frozenset(
            ".".join(block.labels)
            for module in modules
            for block in module.all("resource")
            if any(step.reference("when") == "destroy" for step in block.children("provisioner"))
        ),
        runs_engine=any(_ENGINE_COMMAND.search(text) for module in modules for text in _commands(module)),
    )


class _Graph:
    """The modules that calls lead to from the root."""

    def __init__(self, root: Path, tofu: bool, origin: Callable[[Path], Path]) -> None:
        self._root = root
        self._real_root = os.path.realpath(root)
        self._tofu = tofu
        self._origin = origin
        self._installed = _installed_modules(root)
        self.modules: dict[Path, Module] = {}
        self.calls: list[tuple[str, ...]] = []
        self._visit(root, (), (), downloaded=False)

    def _visit(self, folder: Path, names: tuple[str, ...], callers: tuple[Path, ...], downloaded: bool) -> None:
        if folder in callers or (callers and not os.path.isdir(folder)):
            return
        if folder not in self.modules:
            self.modules[folder] = read_module(folder, tofu=self._tofu, origin=self._origin)
        for call in self.modules[folder].calls():
            key = ".".join((*names, call.name))
            if call.path is not None and not downloaded:
                real = os.path.realpath(os.path.normpath(os.path.join(os.path.realpath(folder), call.path)))
                relative = os.path.relpath(real, self._real_root)
                self.calls.append((key, call.source, call.version, relative))
                self._visit(self._locate(relative), (*names, call.name), (*callers, folder), False)
                continue
            if not downloaded:
                self.calls.append((key, call.source, call.version, ""))
            if key in self._installed:
                self._visit(self._locate(self._installed[key]), (*names, call.name), (*callers, folder), True)

    def _locate(self, relative: str) -> Path:
        """Spelt from `root` where that leads to the same place, as the root may be below a link."""
        spelt = os.path.normpath(os.path.join(self._root, relative))
        actual = os.path.normpath(os.path.join(self._real_root, relative))
        return Path(spelt if spelt == actual or os.path.realpath(spelt) == os.path.realpath(actual) else actual)


def _installed_modules(root: Path) -> dict[str, str]:
    try:
        manifest = json.loads((root / ".terraform/modules/modules.json").read_bytes())
        return {entry["Key"]: as_file_name(entry["Dir"]) for entry in manifest["Modules"]}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _declarations(module: Module, kind: str) -> dict[str, Declaration]:
    return {
        block.labels[0]: Declaration(
            name=block.labels[0],
            file=block.file,
            line=block.line,
            sensitive=_is_set(block, "sensitive"),
            ephemeral=_is_set(block, "ephemeral"),
            default=plain(block.value("default")) if is_literal(block.value("default")) else None,
            textual=block.reference("type") in ("", "string", "number", "bool"),
        )
        for block in module.all(kind)
    }


def _is_set(block: Block, name: str) -> bool:
    # What we cannot evaluate counts as true: the safe mistake is to hide a value.
    return block.value(name) not in (None, False, "false", "0")


def _commands(module: Module) -> Iterator[str]:
    for block in (inner for outer in module.blocks for inner in outer.walk()):
        if block.type == "provisioner":
            yield from (attribute.text for attribute in block.attributes.values())
        elif block.type == "data" and block.labels[:1] == ("external",):
            yield block.reference("program")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
