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
from pytest_tfharness.config.writing import write_file
from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.terragrunt.invocation import CACHE, PREPARE_ONLY, Invocation, Setting
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.values import json_document

UNIT_FILES = ("terragrunt.hcl", "terragrunt.hcl.json")
STACK_FILE = "terragrunt.stack.hcl"
GENERATED = ".terragrunt-stack"
_FETCHING_FILE = ".tfharness-source.hcl.json"
_RUNS_PROGRAMS = re.compile(r"\b(?:run_cmd|read_terragrunt_config|sops_decrypt_file)\s*\(")
_OUTPUTS = re.compile(r'\bdependency\.[\w-]+\.outputs(?:(?:\.|\[")([\w-]+))?')


class TerragruntFailed(HarnessError):
    """Its text is Terragrunt's own. The caller adds the unit's name."""


@dataclass(frozen=True)
class Dependency:
    """`name` is None where the unit has no `dependency` block of its own for it, as for a path in `dependencies`."""

    name: str | None
    folder: Path
    reads_outputs: bool = False
    mocks: Sequence[str] = ()
    # Whether Terragrunt fills in from the mocks any output that the applied unit lacks.
    merges_mocks: bool = False


def is_unit(folder: Path) -> bool:
    return any((folder / name).is_file() for name in UNIT_FILES)


@dataclass
class UnitReader:
    """`workspace` is the folder that holds the copy, and gets Terragrunt's output."""

    setting: Setting
    workspace: Path
    # The other units whose outputs Terragrunt has asked for.
    consulted: set[Path] = field(default_factory=set)
    _numbers: itertools.count[int] = field(default_factory=itertools.count)

    def generate_stack(self) -> None:
        """It fetches the units' sources, so it has the network unless a stack file can run a program."""
        runs_programs = any(_RUNS_PROGRAMS.search(small_text(file)) for file in self.workspace.rglob(STACK_FILE))
        self._run(["stack", "generate"], None if runs_programs else self._for_fetching)

    def render(self) -> dict[str, Any]:
        """The configuration, with mocks or blanks for the dependencies' outputs."""
        try:
            said = self._render({})
        except TerragruntFailed:
            # Terragrunt can do without an output in most places, but not in a hook's command or an operand.
            if not (readers := [file for file in self.workspace.rglob("*.hcl") if _OUTPUTS.search(small_text(file))]):
                raise
            with contextlib.ExitStack() as stack:
                for file in readers:
                    stack.enter_context(self._inputs_optional(file))
                said = self._render(_blank_outputs(readers))
        return dict(json.loads(json_document(said, "generate") or "{}"))

    def fetch(self, rendered: Mapping[str, Any]) -> Path:
        """Have Terragrunt get the source, which needs no outputs. Returns the folder in which the engine is to run."""
        file = self.setting.unit / _FETCHING_FILE
        wrapper = self.setting.offline.wrapper() if self.setting.offline else []
        text = json.dumps(_fetching_part(rendered, wrapper)).replace("${", "$${").replace("%{", "%%{")
        write_file(file, text.encode(), self.workspace)
        try:
            _, folders = self._run(["run", f"--config={file}", *PREPARE_ONLY], self._for_fetching)
        finally:
            file.unlink()
        return folders[-1]

    @property
    def _for_fetching(self) -> Setting:
        offline = self.setting.offline
        return replace(self.setting, offline=offline and replace(offline, cutoff=None))

    def _render(self, outputs: Mapping[str, object]) -> str:
        def answer(cwd: Path) -> Mapping[str, object]:
            if outermost := next((folder for folder in reversed(cwd.parents) if folder.name == CACHE), None):
                self.consulted.add(outermost.parent)
            return outputs

        return self._run(["render", "--json"], replace(self.setting, outputs=answer))[0]

    @contextlib.contextmanager
    def _inputs_optional(self, file: Path) -> Iterator[None]:
        """No blank suits every use of an output, and each command works the inputs out again."""
        data, inputs = file.read_bytes(), None
        with swallowed(UsageError):
            inputs = parse(data, file).body.attributes.get("inputs")
        if inputs is None or file.is_symlink():
            yield
            return
        start, end = inputs.span
        write_file(file, b"%btry(%b, {})%b" % (data[:start], data[start:end], data[end:]), self.workspace)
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
        if invocation.exit_code:
            raise TerragruntFailed(invocation.error_text())
        said = output.read(output.stdout).decode("utf-8", "replace")
        # The file has the backend's settings, credentials included.
        output.stdout.unlink()
        return said, folders


def _blank_outputs(files: Iterable[Path]) -> dict[str, object]:
    names = {name for file in files for name in _OUTPUTS.findall(small_text(file)) if name}
    # HCL takes this text as a number and as a bool too.
    return {name: {"sensitive": False, "type": "string", "value": "1"} for name in names}


def dependencies_in(rendered: Mapping[str, Any], unit: Path) -> list[Dependency]:
    def folder(path: str) -> Path:
        found = Path(os.path.realpath(unit / path))
        return found.parent if found.name in UNIT_FILES else found

    found = [
        Dependency(
            name,
            folder(block["config_path"]),
            reads_outputs=not block.get("skip"),
            mocks=list(block.get("mock_outputs") or ()),
            merges_mocks=bool(block.get("mock_outputs_merge_with_state"))
            or block.get("mock_outputs_merge_strategy_with_state") not in (None, "no_merge"),
        )
        for name, block in (rendered.get("dependency") or {}).items()
        if block.get("enabled") is not False
    ]
    return found + [Dependency(None, folder(path)) for path in (rendered.get("dependencies") or {}).get("paths") or ()]


def _fetching_part(rendered: Mapping[str, Any], wrapper: Sequence[str]) -> dict[str, Any]:
    """A generated file can hold a blank for an output, so only those are written that each command writes anew.

    `wrapper` goes before the command of each hook.
    """

    def is_rewritten(block: Mapping[str, Any] | None) -> bool:
        return bool(block and block["if_exists"].startswith("overwrite"))

    given = rendered.get("terraform") or {}
    terraform = {name: given.get(name) for name in ("source", "include_in_copy", "exclude_from_copy")}
    for kind in ("before_hook", "after_hook", "error_hook"):
        terraform[kind] = {
            name: _settings(
                {**hook, "commands": ["init-from-module"], "execute": [*wrapper, *hook["execute"]], "name": None}
            )
            for name, hook in (given.get(kind) or {}).items()
            if "init-from-module" in hook["commands"]
        }
    generated = rendered.get("generate") or {}
    remote_state = rendered.get("remote_state") or {}
    return _settings(
        {
            "terraform": _settings(terraform),
            "download_dir": rendered.get("download_dir"),
            "generate": {name: _settings(block) for name, block in generated.items() if is_rewritten(block)},
            "remote_state": _settings(remote_state) if is_rewritten(remote_state.get("generate")) else None,
        }
    )


def _settings(block: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that are set. A `config` and a file's `contents` are required even if they are empty."""
    return {
        name: value for name, value in block.items() if value not in (None, "", {}) or name in ("config", "contents")
    }
