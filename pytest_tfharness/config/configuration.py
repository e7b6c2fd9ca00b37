"""What a root module and all the modules it calls declare."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tfharness.config.files import as_file_name
from pytest_tfharness.config.module import Module, ModuleCall, read_module
from pytest_tfharness.config.requirements import find_requirements
from pytest_tfharness.config.syntax import Block, is_literal, plain
from pytest_tfharness.config.testfiles import TestFiles, read_test_files
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.values import digest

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
    data: Path
    """Where the engine keeps its working data: `.terraform`, or `TF_DATA_DIR`."""
    folders: tuple[Path, ...]
    """The root, its local modules, its test files' helpers, and the downloaded modules once they are there."""
    variables: Mapping[str, Declaration]
    outputs: Mapping[str, Declaration]
    backend: str | None
    """The type that the user declared, or "cloud"; `set_backend` does not change it."""
    backend_settings: str
    """The text of that block's settings."""
    encrypted: bool
    has_const_variables: bool
    has_computed_sources: bool
    has_modules: bool
    has_remote_modules: bool
    modules_digest: str
    """Covers the calls made by local modules, so it is the same before and after `init`."""
    providers: Mapping[str, frozenset[str]]
    """Source address to local names."""
    types: Mapping[str, frozenset[str]]
    """Source address to the types in use, such as "aws_vpc" and "data.aws_ami"."""
    providers_digest: str
    configured_once: frozenset[str]
    """The providers that are certain to have a single configuration."""
    words: frozenset[str] = field(repr=False)
    """A superset of the type names in use."""
    imports: Mapping[str, str]
    """For each `import` block: a pattern for its `to` without keys, and its id if that is a literal."""
    destroy_provisioners: frozenset[str]
    never_destroyed: frozenset[str]
    """Both are patterns for resources without keys: those with `when = destroy`, and with `destroy = false`."""
    runs_engine: bool
    modules: Sequence[Module] = field(repr=False)
    called: Mapping[str, Module] = field(repr=False)
    """Each module by the start of its addresses: "" for the root, and such as "module.a." for another."""
    test_files: TestFiles = field(repr=False)

    def folder_of(self, module: Module) -> Path:
        return next(folder for folder, other in zip(self.folders, self.modules, strict=True) if other is module)

    def test_declarations(self) -> list[Declaration]:
        """The variables that a test file can set: those of any module, and its own."""
        own = Module(tuple(block for block in self.test_files.blocks("variable") if block.labels), ())
        return [found for module in (*self.modules, own) for found in declarations(module, "variable").values()]


def read_configuration(
    root: Path,
    *,
    tofu: bool,
    data: Path | None = None,
    tests: str | None = "tests",
    origin: Callable[[Path], Path] = lambda path: path,
) -> Configuration:
    """Read the stack in `root`. Errors name a file by the path that `origin` gives for it.

    `tests` is the folder of its test files, or None for an engine that reads none.
    """
    data = data or root / ".terraform"
    test_files = read_test_files(root, tests) if tests else TestFiles()
    graph = _Graph(root, data, tofu, origin, test_files.helpers)
    modules = list(graph.modules.values())
    main = modules[0]
    # OpenTofu needs each provider that a test file has a block for, even if no module uses it.
    in_tests = tuple(block for block in test_files.blocks("provider") if block.labels and tofu)
    required = find_requirements([replace(main, blocks=main.blocks + in_tests), *modules[1:]], tofu=tofu)
    backends = main.settings("backend", "cloud")
    calls = [*test_files.helpers, *(call for module in modules for call in module.calls())]
    return Configuration(
        root=root,
        data=data,
        folders=tuple(graph.modules),
        variables=declarations(main, "variable"),
        outputs=declarations(main, "output"),
        backend=(*backends[-1].labels, backends[-1].type)[0] if backends else None,
        backend_settings=" ".join(a.text for b in backends[-1:] for part in b.walk() for a in part.attributes.values()),
        has_const_variables=any(_is_set(block, "const") for block in main.all("variable")),
        has_computed_sources=any(call.computed for call in calls),
        encrypted=bool(main.settings("encryption")),
        has_modules=bool(calls),
        has_remote_modules=any(call.path is None for call in calls),
        modules_digest=digest(sorted(graph.calls)),
        providers=required.names,
        types=required.types,
        providers_digest=digest([list(required.names), sorted(required.constraints)]),
        configured_once=required.configured_once,
        words=test_files.words.union(*(document.words for module in modules for document in module.documents)),
        imports={
            ("" if module is main else "*.") + _without_index(block.reference("to")): block.literal_text("id") or ""
            for module in modules
            for block in module.all("import")
        },
        destroy_provisioners=_resources_with(modules, "provisioner", lambda step: step.reference("when") == "destroy"),
        never_destroyed=_resources_with(modules, "lifecycle", lambda rules: rules.value("destroy") is False),
        runs_engine=any(_ENGINE_COMMAND.search(text) for module in modules for text in _commands(module)),
        modules=modules,
        called=graph.called,
        test_files=test_files,
    )


class _Graph:
    """The modules that calls lead to from the root."""

    def __init__(
        self, root: Path, data: Path, tofu: bool, origin: Callable[[Path], Path], helpers: Sequence[ModuleCall]
    ) -> None:
        self._root = root
        self._real_root = os.path.realpath(root)
        self._tofu = tofu
        self._origin = origin
        self._installed = installed_modules(data)
        self.modules: dict[Path, Module] = {}
        self.called: dict[str, Module] = {}
        self.calls: list[tuple[str, ...]] = []
        self._visit(root, (), (), downloaded=False)
        for helper in helpers:
            # A helper that does not parse matters only to the commands that load it, and they report it.
            with swallowed(UsageError):
                self._follow(root, helper, (), (), downloaded=False)

    def _visit(self, folder: Path, names: tuple[str, ...], callers: tuple[Path, ...], downloaded: bool) -> None:
        if folder in callers or (callers and not os.path.isdir(folder)):
            return
        if folder not in self.modules:
            self.modules[folder] = read_module(folder, tofu=self._tofu, origin=self._origin)
        self.called["".join(f"module.{name}." for name in names)] = self.modules[folder]
        for call in self.modules[folder].calls():
            self._follow(folder, call, names, (*callers, folder), downloaded)

    def _follow(
        self, folder: Path, call: ModuleCall, names: tuple[str, ...], callers: tuple[Path, ...], downloaded: bool
    ) -> None:
        names = (*names, call.name)
        key = ".".join(names)
        if call.path is not None and not downloaded:
            real = os.path.realpath(os.path.normpath(os.path.join(os.path.realpath(folder), call.path)))
            relative = os.path.relpath(real, self._real_root)
            self.calls.append((key, call.source, call.version, relative))
            self._visit(self._locate(relative), names, callers, downloaded=False)
            return
        if not downloaded:
            self.calls.append((key, call.source, call.version, ""))
        if key in self._installed:
            self._visit(self._locate(self._installed[key]), names, callers, downloaded=True)

    def _locate(self, relative: str) -> Path:
        """A module's folder. The root may be below a link, so its spelling is kept if that leads to the same place."""
        spelt = os.path.normpath(os.path.join(self._root, relative))
        actual = os.path.normpath(os.path.join(self._real_root, relative))
        return Path(spelt if spelt == actual or os.path.realpath(spelt) == os.path.realpath(actual) else actual)


def installed_modules(data: Path) -> dict[str, str]:
    """Maps the key of each module call, such as "network.subnets", to its folder from the root."""
    try:
        manifest = json.loads((data / "modules/modules.json").read_bytes())
        return {entry["Key"]: as_file_name(entry["Dir"]) for entry in manifest["Modules"]}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def declarations(module: Module, kind: str) -> dict[str, Declaration]:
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


def _resources_with(modules: Sequence[Module], child: str, fits: Callable[[Block], bool]) -> frozenset[str]:
    return frozenset(
        ("" if module is modules[0] else "*.") + ".".join(block.labels)
        for module in modules
        for block in module.all("resource")
        if any(map(fits, block.children(child)))
    )


def _without_index(reference: str) -> str:
    """The reference without its indexes, each of which can be any expression, with its own brackets and strings."""
    text = re.sub(r'"(?:[^"\\]|\\.)*"|\s', "", reference.removeprefix("${").removesuffix("}"))
    while (shorter := re.sub(r"\[[^\[\]]*\]", "", text)) != text:
        text = shorter
    return text if re.fullmatch(r"[\w.-]+", text) else "*"


def _is_set(block: Block, name: str) -> bool:
    # What we cannot evaluate counts as true: the safe mistake is to hide a value.
    return block.value(name) not in (None, False, "false", "0")


def _commands(module: Module) -> Iterator[str]:
    for block in (inner for outer in module.blocks for inner in outer.walk()):
        if block.type == "provisioner":
            yield from (attribute.text for attribute in block.attributes.values())
        elif block.type == "data" and block.labels[:1] == ("external",):
            yield block.reference("program")
