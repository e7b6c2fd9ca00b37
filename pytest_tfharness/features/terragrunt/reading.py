"""What Terragrunt says of a unit before any of its dependencies is applied, and getting the unit's source."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pytest_tfharness.config.files import parse, small_text
from pytest_tfharness.config.writing import opened, write_file
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.features.terragrunt.exclusion import Exclusion
from pytest_tfharness.features.terragrunt.invocation import PREPARE_ONLY, Invocation, Setting
from pytest_tfharness.features.terragrunt.layout import (
    AUTOINCLUDE_FILE,
    CACHE,
    GENERATED,
    STACK_FILE,
    hcl_files,
    split_config,
    stack_of,
    units_below,
)
from pytest_tfharness.features.terragrunt.stubs import place_stubs, remove_stubs
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.values import json_document

_FETCHING_FILE = ".tfharness-source.hcl.json"
# Terragrunt refuses a source with no code, and the unit may generate all of its own.
_SOME_CODE = "tfharness_fetching.tf"
_HOOKS = ("before_hook", "after_hook", "error_hook")
_RUNS_PROGRAMS = re.compile(r"\b(?:run_cmd|read_terragrunt_config|sops_decrypt_file)\s*\(")
_OUTPUTS = re.compile(r'\bdependency\.[\w-]+\.outputs(?:(?:\.|\[")([\w-]+))?')
# What does for each setting while the unit is read, if it cannot be worked out without the outputs.
_MEANWHILE = {
    **dict.fromkeys(("inputs", "env_vars", "config"), b"{}"),
    **dict.fromkeys(("arguments", "required_var_files", "optional_var_files"), b"[]"),
    **dict.fromkeys(("contents", "iam_role", "working_dir"), b'""'),
    **dict.fromkeys(("if", "disable"), b"false"),
    "execute": b'["true"]',
    "prevent_destroy": b"true",
}


class TerragruntFailed(HarnessError):
    """Its text is Terragrunt's own. The caller adds the unit's name."""


@dataclass(frozen=True)
class Dependency:
    """`name` is None where the unit has no `dependency` block of its own for it, as for a path in `dependencies`."""

    name: str | None
    folder: Path
    # As in `Unit`.
    config: str = ""
    reads_outputs: bool = False
    # False if it is in a file that the unit reads, where `terragrunt run --all` does not look.
    declared: bool = True
    # The stack that it is part of, if the unit depends on the whole of that.
    stack: Path | None = None


@dataclass
class UnitReader:
    """`workspace` is the folder that holds the copy, `tree`, and gets Terragrunt's output."""

    setting: Setting
    workspace: Path
    tree: Path
    # The other units whose outputs Terragrunt has asked for.
    _consulted: set[Path] = field(default_factory=set)
    _stacks: set[Path] = field(default_factory=set)
    _stubbed: list[Path] = field(default_factory=list)
    _numbers: itertools.count[int] = field(default_factory=itertools.count)

    def generate_stack(self, folder: Path) -> None:
        """It fetches the units' sources, so it has the network unless a stack file can run a program."""
        self._stacks.add(folder)
        # What was generated earlier may be out of date.
        remove_tree(folder / GENERATED)
        stacks = [file for file in hcl_files(self.tree) if file.name == STACK_FILE]
        runs_programs = any(_RUNS_PROGRAMS.search(small_text(file)) for file in stacks)
        # A stub must not be copied into a generated unit.
        remove_stubs(self._stubbed)
        self._run(["stack", "generate"], replace(self.setting if runs_programs else self._for_fetching, unit=folder))

    def generate_stacks_of(self, paths: Iterable[Path]) -> None:
        """Generate each stack that these paths lead into, unless that is done."""
        stacks = {stack for path in paths if path.is_relative_to(self.tree) and (stack := stack_of(path))}
        if new := sorted(stacks - self._stacks):
            for stack in new:
                self.generate_stack(stack)
            self._stub_others()

    def render(self) -> dict[str, Any]:
        """The configuration, with mocks or blanks for the dependencies' outputs."""
        self._stub_others()
        if any(file.name == STACK_FILE and file.parent not in self._stacks for file in hcl_files(self.tree)):
            paths = self._discovered().get("dependencies") or ()
            self.generate_stacks_of(split_config(self._resolved(path))[0] for path in paths)
        try:
            said = self._render({})
        except TerragruntFailed:
            # Terragrunt can do without an output in most places, but not in a hook's command or an operand.
            if not (readers := [file for file in hcl_files(self.tree) if _OUTPUTS.search(small_text(file))]):
                raise
            with contextlib.ExitStack() as stack:
                for file in readers:
                    stack.enter_context(self._outputs_optional(file))
                said = self._render(_blank_outputs(readers))
        return dict(json.loads(json_document(said, "generate") or "{}"))

    def dependencies(self, rendered: Mapping[str, Any]) -> list[Dependency]:
        blocks = [
            (name, block["config_path"], not block.get("skip"))
            for name, block in (rendered.get("dependency") or {}).items()
            if block.get("enabled") is not False
        ]
        blocks += [(None, path, False) for path in (rendered.get("dependencies") or {}).get("paths") or ()]
        found = [each for name, path, reads in blocks for each in self._units_at(path, name, reads_outputs=reads)]
        read = {each.folder for each in found if each.reads_outputs}
        return found + [Dependency(None, unit, "", True, declared=False) for unit in sorted(self._consulted - read)]

    def exclusion(self, rendered: Mapping[str, Any]) -> Exclusion:
        """As `terragrunt run --all` has it, which knows no outputs when it chooses its units."""
        block = rendered.get("exclude")
        if block and not self.setting.config and (discovered := self._discovered()):
            block = discovered.get("exclude")
        if not block or not block.get("if"):
            return Exclusion()
        return Exclusion(list(block.get("actions") or ()), bool(block.get("exclude_dependencies")))

    def keep_stubs(self, needed: Iterable[Path]) -> None:
        """Any other unit's folder is as the user has it again."""
        remove_stubs(set(self._stubbed).difference(needed))

    def fetch(self, rendered: Mapping[str, Any]) -> Path:
        """Have Terragrunt get the source, which needs no outputs. Returns the folder in which the engine is to run."""
        file = self.setting.unit / _FETCHING_FILE
        wrapper = self.setting.offline.wrapper() if self.setting.offline else []
        text = json.dumps(fetching_part(rendered, wrapper)).replace("${", "$${").replace("%{", "%%{")
        write_file(file, text.encode(), self.workspace)
        try:
            # Terragrunt would merge it into our file, and all that it gives is in `rendered` already.
            with _set_aside(self.setting.unit / AUTOINCLUDE_FILE):
                _, folders = self._run(["run", f"--config={file}", *PREPARE_ONLY], self._for_fetching)
        finally:
            file.unlink()
        (folders[-1] / _SOME_CODE).unlink()
        return folders[-1]

    @property
    def _for_fetching(self) -> Setting:
        offline = self.setting.offline
        return replace(self.setting, offline=offline and replace(offline, cutoff=None))

    def _stub_others(self) -> None:
        self._stubbed += place_stubs(self.tree, self.setting.unit)

    def _resolved(self, path: str) -> Path:
        return Path(os.path.realpath(self.setting.unit / path))

    def _units_at(self, path: str, name: str | None, *, reads_outputs: bool) -> list[Dependency]:
        folder, config = split_config(self._resolved(path))
        if config or not (folder / STACK_FILE).is_file() or not folder.is_relative_to(self.tree):
            return [Dependency(name, folder, config, reads_outputs)]
        found = []
        for unit in units_below(folder / GENERATED):
            below = [part for part in unit.relative_to(folder).parts if part != GENERATED]
            found.append(Dependency(name and "/".join([name, *below]), unit, "", reads_outputs, stack=folder))
        return found

    def _discovered(self) -> Mapping[str, Any]:
        """What `terragrunt find` says of the unit. It needs no dependency to exist, and leaves errors to `render`."""
        with swallowed(TerragruntFailed, ValueError):
            said = self._run(["find", "--json", "--dependencies", "--exclude"])[0]
            return next((found for found in json.loads(said) if found["path"] == "."), {})
        return {}

    def _render(self, outputs: Mapping[str, object]) -> str:
        def answer(cwd: Path) -> Mapping[str, object]:
            if outermost := next((folder for folder in reversed(cwd.parents) if folder.name == CACHE), None):
                self._consulted.add(outermost.parent)
            return outputs

        return self._run(["render", *self.setting.config_flags, "--json"], replace(self.setting, outputs=answer))[0]

    @contextlib.contextmanager
    def _outputs_optional(self, file: Path) -> Iterator[None]:
        """No blank suits every use of an output, and each command works these settings out again."""
        data = changed = file.read_bytes()
        with swallowed(UsageError):
            changed = data if file.is_symlink() or file.suffix == ".json" else _with_optional_outputs(data, file)
        if changed == data:
            yield
            return
        write_file(file, changed, self.workspace)
        try:
            yield
        finally:
            write_file(file, data, self.workspace)

    def _run(self, words: Sequence[str], setting: Setting | None = None) -> tuple[str, list[Path]]:
        """What it printed, and the folders in which it called the engine for the unit."""
        output, folders = CommandOutput(self.workspace, f"terragrunt-{next(self._numbers)}"), []
        with contextlib.closing(Invocation(setting or self.setting, words, output)) as invocation:
            for call in invocation.calls():
                folders.append(call.cwd)
                call.answer()
        if invocation.outdated:
            return self._run(words, setting)
        if invocation.exit_code:
            raise TerragruntFailed(invocation.error_text())
        said = output.read(output.stdout).decode("utf-8", "replace")
        # The file has the backend's settings, credentials included.
        output.stdout.unlink()
        return said, folders


@contextlib.contextmanager
def _set_aside(file: Path) -> Iterator[None]:
    if not os.path.lexists(file):
        yield
        return
    with opened(file.parent):
        aside = file.rename(file.with_name(f".tfharness-{file.name}"))
    try:
        yield
    finally:
        with opened(file.parent):
            aside.rename(file)


def _with_optional_outputs(data: bytes, file: Path) -> bytes:
    found = [
        (attribute.span, _MEANWHILE[name])
        for block in parse(data, file).body.walk()
        # Such a hook runs when the source is fetched, as it has been read.
        if block.type != "locals" and "init-from-module" not in block.reference("commands")
        for name, attribute in block.attributes.items()
        if name == "inputs" or (name in _MEANWHILE and _OUTPUTS.search(attribute.text))
    ]
    for (start, end), meanwhile in sorted(found, reverse=True):
        # Nothing may follow a heredoc's marker on its line.
        gap = b"\n" if data.startswith(b"<<", start) else b""
        data = b"%btry(%b%b, %b)%b" % (data[:start], data[start:end], gap, meanwhile, data[end:])
    return data


def _blank_outputs(files: Iterable[Path]) -> dict[str, object]:
    names = {name for file in files for name in _OUTPUTS.findall(small_text(file)) if name}
    # HCL takes this text as a number and as a bool too.
    return {name: {"sensitive": False, "type": "string", "value": "1"} for name in names or ["any"]}


def merges_mocks(rendered: Mapping[str, Any]) -> bool:
    """Whether one of the unit's own `dependency` blocks says anything of merging."""
    blocks = (rendered.get("dependency") or {}).values()
    return any(value for block in blocks for name, value in block.items() if name.startswith("mock_outputs_merge"))


def fetching_part(rendered: Mapping[str, Any], wrapper: Sequence[str]) -> dict[str, Any]:
    """A unit that gets the same source into the same folder. `wrapper` goes before the command of each hook."""
    given = rendered.get("terraform") or {}
    terraform = {name: value for name, value in given.items() if name != "extra_arguments"}
    if "mutable" in given:
        # Otherwise each file is a read-only link into the user's own store of sources.
        terraform["mutable"] = True
    for kind in _HOOKS:
        terraform[kind] = {
            name: _settings(
                {**hook, "commands": ["init-from-module"], "execute": [*wrapper, *hook["execute"]], "name": None}
            )
            for name, hook in (given.get(kind) or {}).items()
            if "init-from-module" in hook["commands"]
        }
    remote_state = rendered.get("remote_state") or {}
    # Its file can hold a blank for an output, so it is written only if each command writes it anew.
    is_rewritten = (remote_state.get("generate") or {}).get("if_exists", "").startswith("overwrite")
    return _settings(
        {
            "terraform": _settings(terraform),
            "download_dir": rendered.get("download_dir"),
            "generate": {"code": {"path": _SOME_CODE, "if_exists": "overwrite", "contents": ""}},
            "remote_state": _settings(remote_state) if is_rewritten else None,
        }
    )


def _settings(block: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that are set. A `config` is required even if it is empty."""
    return {name: value for name, value in block.items() if value not in (None, "", {}) or name == "config"}
