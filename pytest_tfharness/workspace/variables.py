"""A workspace's variables: checked, resolved, and written where the engine reads them exactly."""

from __future__ import annotations

import contextlib
import difflib
import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import InitVar, dataclass, field
from pathlib import Path
from typing import Any

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.sensitive import learn_secrets
from pytest_tfharness.config.variable_values import given_by_flags, read_tfvars
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.journal import passed_on
from pytest_tfharness.model import secrets, values
from pytest_tfharness.model.errors import HarnessError, OutputUnavailable, UsageError, nearest, suggest
from pytest_tfharness.protocol.requests import USERS_FILE
from pytest_tfharness.stacks.references import Ref, references, resolve, without_ref
from pytest_tfharness.workspace.sources import VarFile
from pytest_tfharness.workspace.state_handle import StateHandle
from pytest_tfharness.workspace.working_copy import WorkingCopy

Vars = Mapping[str, Any] | None


class MaskedDict(dict[str, Any]):
    """`Workspace.vars`: a dict that shows no secret. `learn` is called after each change."""

    def __init__(self, given: Mapping[str, Any], learn: Callable[[Mapping[str, Any]], None]) -> None:
        super().__init__()
        self._learn = learn
        # The names that hold a default, which the test has not assigned to.
        self.defaulted: set[str] = set()
        self.update(given)

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    def update(self, *args: Any, **named: Any) -> None:
        super().update(given := dict(*args, **named))
        self.defaulted -= given.keys()
        self._learn(self)

    def __repr__(self) -> str:
        return secrets.mask(super().__repr__())


@dataclass
class Variables:
    """An "overlay" is what one command lays over `values`: its `vars=`, and its own `-var` and `-var-file`."""

    copy: WorkingCopy
    state: StateHandle
    given: InitVar[Mapping[str, Any]]
    files: Sequence[VarFile]
    # From `tf_defaults`. Those that the stack declares join `values`.
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # The overlay of the last apply in each named workspace, which a destroy and the assertions take up again.
    applied: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    _overlays: dict[tuple[str, ...], Mapping[str, Any]] = field(default_factory=dict)
    # The names whose default has joined `values`. It does not come back if the test takes it out.
    _offered: set[str] = field(default_factory=set)
    _resolved: dict[Ref, object] = field(default_factory=dict)

    def __post_init__(self, given: Mapping[str, Any]) -> None:
        self.replace(given)

    def for_twin(self, copy: WorkingCopy) -> Variables:
        twin = Variables(copy, self.state, self.values, self.files, self.defaults, dict(self.applied))
        twin.values.defaulted, twin._offered = set(self.values.defaulted), set(self._offered)
        return twin

    @property
    def var_files(self) -> list[Path]:
        return [file.path(self.copy.staged) for file in self.files]

    def replace(self, given: Vars) -> None:
        self.values = MaskedDict(as_mapping(given, "vars"), self.learn)

    def take_defaults(self) -> None:
        """For a new configuration, which may declare other variables."""
        self._settle_defaults()
        self._note_near_misses()
        self.copy.stage_paths(self.values)

    def _settle_defaults(self) -> None:
        """Before each command too, since the test may have edited the stack or a variables file."""
        usable, values = self.usable_defaults(self.defaults), self.values
        for name in (values.defaulted & values.keys()) - usable.keys():
            del values[name]
            self._offered.remove(name)
        taken = self._offered | values.keys()
        if lacking := {name: _copied(value) for name, value in usable.items() if name not in taken}:
            values.update(lacking)
            values.defaulted |= lacking.keys()
            self._offered |= lacking.keys()

    def usable_defaults(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """Those that the stack declares, and that none of the test's `var_files` sets."""
        wanted = self.copy.configuration().variables.keys() - self._set_by_files() if defaults else set()
        return {name: value for name, value in defaults.items() if name in wanted}

    def _set_by_files(self) -> dict[str, str]:
        """Maps each name to the file that sets it. One that cannot be read is the engine's to explain."""
        found: dict[str, str] = {}
        for path in self.var_files:
            with swallowed(UsageError):
                found |= dict.fromkeys(read_tfvars(path), path.name)
        return found

    def _note_near_misses(self) -> None:
        """Defaults and variables files serve many stacks, so a name that this one lacks need not be a mistake."""
        sources = dict.fromkeys(self.defaults, "tf_defaults") | self._set_by_files()
        declared = self.copy.configuration().variables if sources else {}
        unset = [name for name in declared if name not in self.values and name not in sources]
        for name, source in sources.items():
            if name not in declared and (near := difflib.get_close_matches(str(name), unset, 1, 0.8)):
                self.state.session.note_once(
                    f'{source} sets "{name}", which stack "{self.state.name}" does not declare.'
                    f' Did you mean "{near[0]}"?'
                )

    def last_applied(self) -> dict[str, Any]:
        """Less the names that a later version of the stack has dropped, which the test has no way to take back."""
        overlay = self.applied.get(self.copy.named_workspace, {}) if self.applied else {}
        declared = self.copy.configuration().variables if overlay else {}
        return {name: value for name, value in overlay.items() if name in declared}

    def note_applied(self, named_workspace: str, files: Sequence[str]) -> None:
        self.applied[named_workspace] = self._overlays[tuple(files)]

    def check(self, overlay: Vars = None) -> Configuration:
        """The engine only warns of an undeclared name in a file, and then goes on with the default."""
        configuration, given = self.copy.configuration(), {**self.values, **(overlay or {})}
        declared = configuration.variables
        learn_secrets(self.state.secrets, configuration, self.var_files, self.copy.environment())
        self.learn(given)
        if unknown := [name for name in given if name not in declared]:
            name, match = str(unknown[0]), nearest(str(unknown[0]), declared)
            if match and declared[match].sensitive:
                self.state.secrets.learn(given[unknown[0]])
            place = f" ({declared[match].file}:{declared[match].line})" if match else ""
            raise UsageError(
                f'stack "{self.state.name}" declares no variable "{name}".{suggest(name, declared)}{place}'
            )
        values.plain(given, without_ref)
        return configuration

    def write(
        self, spec: CommandSpec, overlay: Vars, mocked_refs: list[Ref] | None = None, undeclared: Collection[str] = ()
    ) -> list[str]:
        """Files for `-var-file`, by their path from the workspace's folder. `-var` would corrupt some values.

        Values from flags go into them too, so that they are masked, and a destroy goes where the apply did.
        A reference that has no value yet takes its mock if `mocked_refs` is a list, and is added to it.
        The names in `undeclared` are accepted although the stack lacks them.
        """
        overlay = as_mapping(overlay, "vars")
        self._settle_defaults()
        configuration = self.check({name: value for name, value in overlay.items() if name not in undeclared})
        overlay.update(given_by_flags(spec.own_flags, configuration))
        files = self._write_values(given_by_flags(spec.env_flags, configuration), configuration)
        for path in self.var_files:
            shown = self.copy.origin(path)
            if not path.is_file():
                raise UsageError(f'stack "{self.state.name}" has no variables file "{shown}".')
            syntax = "tfvars.json" if path.suffix == ".json" else "tfvars"
            files.append(self.store(path.read_bytes(), USERS_FILE + syntax))
            self.copy.aliases[self.state.folder / files[-1]] = str(shown)
        resolved = {}
        for name, value in {**self.values, **overlay}.items():
            try:
                resolved[name] = self.resolved(value, spec, mocked_refs, (name,))
            except OutputUnavailable:
                if spec.evaluates:
                    raise
        files += self._write_values(resolved, configuration)
        self._overlays[tuple(files)] = overlay
        return files

    def in_force(self, files: Sequence[str]) -> dict[str, Any]:
        """The variables, as the test gave them, for which `write` returned those files."""
        return {**self.values, **self._overlays[tuple(files)]}

    def resolved(self, value: object, spec: CommandSpec, mocked_refs: list[Ref] | None, at: values.Steps) -> Any:
        """A value of the test's, as plain data for that command. `at` names it. Raises OutputUnavailable."""
        return values.plain(value, lambda leaf: self._resolve(values.bare(leaf), spec, mocked_refs), at)

    def _resolve(self, value: object, spec: CommandSpec, mocked_refs: list[Ref] | None) -> object:
        if not isinstance(value, Ref):
            return self.copy.led_in(value)
        try:
            found = resolve(value, self.state.name, mocked_refs)
        except OutputUnavailable:
            # A stack must stay destroyable when the one that fed it has gone.
            if (spec.destroys or not spec.evaluates) and value in self._resolved:
                return self._resolved[value]
            raise
        if value not in (mocked_refs or ()):
            self._resolved[value] = found
        return found

    def learn(self, given: Vars) -> None:
        """A command does this first, since pytest shows its arguments if it raises. They may still be junk."""
        if not isinstance(given, Mapping):
            return
        declared = self.copy.last_configuration.variables if self.copy.last_configuration else {}
        hidden = [name for name, found in declared.items() if found.sensitive or found.ephemeral]
        self.state.secrets.learn([given.get(name) for name in hidden])
        self.state.secrets.learn_named(given)

    def _write_values(self, given: Mapping[str, Any], configuration: Configuration) -> list[str]:
        self.learn(given)
        files = []
        fleeting = {name for name, found in configuration.variables.items() if found.ephemeral}
        for ephemeral, suffix in ((False, ".tfvars.json"), (True, ".ephemeral.tfvars.json")):
            if part := {n: value for n, value in given.items() if (n in fleeting) == ephemeral}:
                # Only the text has the keys, and only the values have each secret without JSON's escapes.
                self.pass_on([text := values.dumps(part), part])
                files.append(self.store(text.encode(), suffix))
        return files

    def store(self, content: bytes, suffix: str) -> str:
        """Named by content, so that a later command never changes the file that a teardown depends on."""
        folder, name = self.state.folder, f"variables/{hashlib.sha256(content).hexdigest()[:16]}{suffix}"
        if not (folder / name).exists():
            with _writing_to(folder):
                (folder / "variables").mkdir(mode=0o700, exist_ok=True)
                write_atomically(folder / name, content)
        return name

    def pass_on(self, value: object) -> None:
        """The stack is given `value`. Its errors hide the secrets in that, now and in a later sweep."""
        with _writing_to(self.state.folder):
            passed_on.record(self.state.folder, self.state.secrets.learn_passed_on(value))


@contextlib.contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HarnessError(
            f"cannot write the variables to {folder}: {error.strerror}."
            "\n  The command was not started. Make room, or move TFH_HOME."
        ) from None


def _copied(value: Any) -> Any:
    """So that a test which changes a default list or map changes no other test's. A `Ref` stays itself."""
    return deepcopy(value, {id(ref): ref for ref in references(value)})


def as_mapping(given: object, argument: str) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise UsageError(f"{argument}= takes a mapping, not a {type(given).__name__}.")
    return dict(given or {})
