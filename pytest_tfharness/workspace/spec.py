"""The arguments of `tf.workspace`, and their checks."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_tfharness.client.session import Session
from pytest_tfharness.engine.mirror import check_mirror
from pytest_tfharness.engine.shims import engine_for
from pytest_tfharness.model.choices import Choice, Names
from pytest_tfharness.model.engine import Engine, full_address, registry
from pytest_tfharness.model.errors import UsageError, strings, suggest
from pytest_tfharness.model.values import Deferred
from pytest_tfharness.relay.reattach import parse_reattach
from pytest_tfharness.stacks.references import producers
from pytest_tfharness.workspace.runner import Handle, Runner, runners_of
from pytest_tfharness.workspace.runner_hooks import RunnerHooks
from pytest_tfharness.workspace.sources import PathLike, VarFile, as_path, find_var_file, look_up
from pytest_tfharness.workspace.variables import Vars, as_mapping

Files = Mapping[str, str | bytes | Path] | None
Env = Mapping[str, str | os.PathLike[str] | None] | None
_KEYS = ("vars", "env", "mock", "real", "module_sources")


@dataclass(frozen=True)
class FeatureArgument:
    """An argument of `tf.workspace` that is a feature's. The stacks that `given` refers to become dependencies."""

    name: str
    given: Mapping[str, Any] = field(repr=False)
    make_hooks: Callable[[Runner], RunnerHooks]


@dataclass(frozen=True)
class WorkspaceSpec:
    """The arguments of `tf.workspace`, checked. `owner` is the test or fixture that gave them."""

    name: str
    # The name before any number was added to tell it from others. Unlike the name, it is the same in each run.
    stem: str
    owner: str
    source: Path | None
    engine: Engine
    shim_env: Mapping[str, str]
    files: Mapping[str, Any]
    vars: Mapping[str, Any]
    default_vars: Mapping[str, Any]
    var_files: Sequence[VarFile]
    env: Mapping[str, str | Path | None]
    backend: object
    needs: Sequence[Runner]
    dev_overrides: Mapping[str, str]
    destroy_imported: bool
    exclude: Sequence[str]
    folder: str | None
    module_sources: Mapping[str, Path]
    # Those of the defaults, which the stack need not use.
    default_sources: Mapping[str, Path]
    feature_defaults: Mapping[str, Any]
    git_ref: str | None
    # Where `source` may be at that ref, since it need not be in the work tree.
    candidates: Sequence[Path]
    # Where a relative path was looked for.
    folders: Sequence[Path]
    # What is to be mocked and what real, the least specific first.
    choices: Sequence[Choice]
    remote_states: Mapping[str, Runner | Mapping[str, Any]]
    hook_makers: Sequence[Callable[[Runner], RunnerHooks]] = ()
    for_features: Sequence[FeatureArgument] = ()
    # Whether the stack must use each name that the workspace itself is to mock.
    checks_names: bool = True
    # Whether those of `default_sources` that are in the stack's repository are taken as they were at its git ref.
    sources_at_ref: bool = False


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The arguments of `tf.workspace`, as a test gave them."""

    name: str | None = None
    source: PathLike | None = None
    vars: Vars = None
    env: Env = None
    mock: Names = None
    real: Names = None
    remote_states: Mapping[str, object] | None = None
    hcl: str | None = None
    files: Files = None
    var_files: PathLike | Iterable[PathLike] = ()
    backend: object = None
    needs: object = ()
    reattach: str | Mapping[str, Any] | None = None
    dev_overrides: Mapping[str, PathLike] | None = None
    destroy_imported: bool = False
    exclude: str | Iterable[str] = ()
    git_ref: str | None = None
    folder: str | None = None
    module_sources: Mapping[str, PathLike] | None = None
    for_features: Sequence[FeatureArgument] = ()

    def checked(
        self, session: Session, engine: Engine, folders: Sequence[Path], defaults: Defaults, owner: str
    ) -> WorkspaceSpec:
        """`folders` are where a relative path is looked for. The result has its stem for a name."""
        needs, remote_states = runners_of(self.needs, "needs="), _checked_remote_states(self.remote_states)
        if session.settings.mirror:
            check_mirror(session.settings.mirror)
        added = _checked_files(self.source, self.hcl, self.files)
        if not isinstance(self.name, str | None):
            raise UsageError(f"a stack's name is text, not {self.name!r}.")
        if self.git_ref is not None and self.source is None:
            raise UsageError("git_ref= needs the path of a stack, and this one is inline.")
        candidates = [] if self.source is None else [place / as_path(self.source, "stack") for place in folders]
        if self.source is None or self.git_ref is not None:
            found = next(filter(Path.is_dir, candidates), next(iter(candidates), None))
        else:
            found = look_up(self.source, folders, "stack")
        stack = [found] if found and found.is_dir() else []
        engine, shim_env = engine_for(engine, [*stack, *folders][0], session.group.home)
        stem = self.name or (os.fsencode(found.name).decode("utf-8", "replace") if found else "stack")
        choices = [*defaults.choices, Choice.checked("workspace", self.mock, self.real)]
        upstream = [found for found in remote_states.values() if isinstance(found, Runner)]
        with_refs = [remote_states, *(argument.given for argument in self.for_features)]
        upstream += [found for found in producers(with_refs) if isinstance(found, Runner)]
        return WorkspaceSpec(
            name=stem,
            stem=stem,
            owner=owner,
            source=found,
            engine=engine,
            shim_env=shim_env,
            files=added,
            vars=as_mapping(self.vars, "vars"),
            default_vars=defaults.vars,
            var_files=self._found_var_files(added, stack or candidates, folders),
            env=_checked_env({**defaults.env, **as_mapping(self.env, "env")}, self.reattach),
            backend=self.backend,
            needs=list(dict.fromkeys([*needs, *upstream])),
            dev_overrides=_checked_overrides(self.dev_overrides, engine),
            destroy_imported=self.destroy_imported,
            exclude=strings(self.exclude, "exclude"),
            folder=self.folder,
            module_sources=_found_modules(self.module_sources, [*folders, *stack]),
            default_sources=defaults.module_sources,
            feature_defaults=defaults.for_features,
            git_ref=self.git_ref,
            candidates=candidates,
            folders=folders,
            choices=list(filter(None, choices)),
            remote_states=remote_states,
            for_features=self.for_features,
        )

    def _found_var_files(
        self, added: Mapping[str, Any], stacks: Sequence[Path], folders: Sequence[Path]
    ) -> list[VarFile]:
        names = [self.var_files] if isinstance(self.var_files, str | os.PathLike) else self.var_files
        paths = [as_path(name, "variables file") for name in names]
        at_ref = self.git_ref is not None
        return [
            VarFile([path]) if path in map(Path, added) else find_var_file(path, stacks, folders, at_ref=at_ref)
            for path in paths
        ]


def _checked_env(env: Mapping[str, object], reattach: str | Mapping[str, Any] | None) -> dict[str, str | Path | None]:
    checked: dict[str, str | Path | None] = {}
    for name, value in env.items():
        if isinstance(value, Deferred):
            raise UsageError(f"env[{name!r}]: tf.unknown() can only be in a variable's value, or in a stub's output.")
        if isinstance(value, bool) or not isinstance(value, str | int | os.PathLike | None):
            raise UsageError(f"env[{name!r}] must be text, or None to unset it, not a {type(value).__name__}.")
        if not isinstance(name, str) or not name or "=" in name or "\0" in f"{name}{value}":
            raise UsageError(f"{name!r} cannot be set in the environment: its name or value is not allowed there.")
        checked[name] = None if value is None else Path(value) if isinstance(value, os.PathLike) else str(value)
    if reattach is not None:
        checked["TF_REATTACH_PROVIDERS"] = json.dumps(parse_reattach(reattach))
    return checked


def _checked_remote_states(given: object) -> dict[str, Runner | Mapping[str, Any]]:
    found: dict[str, Runner | Mapping[str, Any]] = {}
    for key, source in as_mapping(given, "remote_states").items():
        if not isinstance(key, str) or not isinstance(source, Handle | Mapping):
            raise UsageError(
                "remote_states= maps the name of a terraform_remote_state to a workspace or to a dict of outputs,"
                f" not {key!r} to a {type(source).__name__}."
            )
        found[key] = runners_of(source, "")[0] if isinstance(source, Handle) else dict(source)
    return found


def _checked_overrides(overrides: object, engine: Engine) -> dict[str, str]:
    checked = {}
    for source, given in as_mapping(overrides, "dev_overrides").items():
        path = as_path(given, "dev_overrides").absolute()
        folder, prefix = (
            path.parent if path.is_file() else path,
            f"terraform-provider-{source.rpartition('/')[2]}",
        )
        if not any(folder.glob(f"{prefix}*")):
            raise UsageError(f'dev_overrides for "{source}": {folder} holds no file named {prefix}.')
        checked[full_address(source, registry(engine))] = str(folder)
    return checked


def _checked_files(source: object, hcl: str | None, files: object) -> dict[str, Any]:
    added = as_mapping(files, "files")
    if hcl is not None:
        added["main.tf"] = hcl
    if source is None and not added:
        raise UsageError("a workspace needs a stack: give the path of its folder, hcl= or files=.")
    if isinstance(source, str) and "{" in source and "\n" in source:
        raise UsageError("the first argument is the path of a stack. Pass inline configuration as hcl=.")
    return added


def _found_modules(given: object, folders: Sequence[Path]) -> dict[str, Path]:
    return {source: look_up(path, folders, "module") for source, path in as_mapping(given, "module_sources").items()}


@dataclass(frozen=True)
class Defaults:
    """What the `tf_defaults` fixture gives to every workspace."""

    vars: Mapping[str, Any] = field(default_factory=dict, repr=False)
    env: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # What is mocked and real around a workspace, the least specific first.
    choices: Sequence[Choice] = ()
    module_sources: Mapping[str, Path] = field(default_factory=dict)
    for_features: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, given: object, folders: Sequence[Path], feature_keys: Sequence[str]) -> Defaults:
        """Its choices are left out, since they depend on those of the fixtures that it overrides."""
        if not isinstance(given, Mapping):
            raise UsageError(
                f"the tf_defaults fixture must give a dict, not {type(given).__name__}."
                '\n  For example: return {"vars": {"region": "eu-west-1"}, "mock": ["aws"]}'
            )
        keys = [*_KEYS, *feature_keys]
        if unknown := [str(key) for key in given if key not in keys]:
            raise UsageError(f'the tf_defaults fixture cannot give "{unknown[0]}".{suggest(unknown[0], keys)}')
        return cls(
            vars=as_mapping(given.get("vars"), "in tf_defaults, vars"),
            env=as_mapping(given.get("env"), "in tf_defaults, env"),
            module_sources=_found_modules(given.get("module_sources"), folders),
            for_features={key: given[key] for key in feature_keys if given.get(key) is not None},
        )
