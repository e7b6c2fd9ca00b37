"""Creating the workspace of a Terragrunt unit, and one for each unit that it depends on."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pytest_tfharness.client.session import Session
from pytest_tfharness.config.files import is_configuration, is_state, names_in, small_text
from pytest_tfharness.config.overrides import set_backend
from pytest_tfharness.config.remote_state_blocks import keys_for, remote_state_blocks
from pytest_tfharness.engine.confinement import why_impossible
from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.engine.initialiser import read_for_engine
from pytest_tfharness.features.terragrunt.dependencies import UnitDependencies, UnitHooks, unit_of
from pytest_tfharness.features.terragrunt.generated import write_drafts
from pytest_tfharness.features.terragrunt.invocation import Setting
from pytest_tfharness.features.terragrunt.layout import (
    GENERATED,
    STACK_FILE,
    UNIT_FILE,
    config_file,
    hcl_files,
    is_unit,
    split_config,
    stack_of,
)
from pytest_tfharness.features.terragrunt.mock_outputs import make_merging_optional, write_reporter
from pytest_tfharness.features.terragrunt.offline import Offline
from pytest_tfharness.features.terragrunt.program import find_terragrunt
from pytest_tfharness.features.terragrunt.reading import Dependency, TerragruntFailed, UnitReader, merges_mocks
from pytest_tfharness.features.terragrunt.record import WRAPPER, Unit
from pytest_tfharness.features.terragrunt.stubs import has_stub
from pytest_tfharness.model import secrets
from pytest_tfharness.model.choices import in_effect
from pytest_tfharness.model.engine import is_tofu
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.offline.cutoff import Cutoff
from pytest_tfharness.offline.refusals import ALLOW_PROGRAMS, refused_offline, require_matches
from pytest_tfharness.relay.wire.sockets import SocketFolder
from pytest_tfharness.stacks.graph import dependency_graph
from pytest_tfharness.staging.making import stage_project
from pytest_tfharness.staging.places import ancestors
from pytest_tfharness.staging.project import is_common
from pytest_tfharness.staging.reach import Climb, Reach, find_climb
from pytest_tfharness.staging.staged import Staged
from pytest_tfharness.workspace import creation
from pytest_tfharness.workspace.factory import Factory
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.scope import Scope
from pytest_tfharness.workspace.sources import PathLike, as_path, look_up
from pytest_tfharness.workspace.spec import Arguments, WorkspaceSpec
from pytest_tfharness.workspace.working_copy import WorkingCopy


def create_unit(factory: Factory, unit: PathLike, arguments: Arguments) -> Runner:
    with factory.learning_secrets(arguments) as early:
        source, config = _find_unit(unit, factory.host.folders())
        nearest = next(filter(Path.is_dir, (source, *source.parents)))
        name = factory.unused_name(source.name) if arguments.name is None else arguments.name
        spec = factory.spec_for(replace(arguments, name=name, source=nearest), early)
        return _UnitMaker(factory, factory.host.session, factory.host.scope()).make(
            replace(spec, source=source), config
        )


def _find_unit(given: PathLike, folders: Sequence[Path]) -> tuple[Path, str]:
    """The unit's folder, and its `config` as in `Unit`. One that a stack file generates need not exist yet."""
    for folder in folders:
        path, config = split_config(Path(os.path.realpath(folder / as_path(given, "terragrunt()"))))
        if config.endswith((".hcl", ".hcl.json")):
            return path, config
        if not config and (is_unit(path) or (stack_of(path) and not (path / STACK_FILE).is_file())):
            return path, ""
    path = look_up(given, folders, "unit")
    if (path / STACK_FILE).is_file():
        raise UsageError(
            f'{path} is a Terragrunt stack, not a unit.\n  Name one of its units: "{given}/{GENERATED}/NAME".'
        )
    below = sorted(file.parent.name for file in path.glob("*/terragrunt.hcl"))
    advice = (
        f"These subfolders have one: {', '.join(below[:8])}." if below else "For a plain stack, use tf.workspace()."
    )
    raise UsageError(f"{path} is not a Terragrunt unit: it has no terragrunt.hcl.\n  {advice}")


@dataclass
class _UnitMaker:
    factory: Factory
    session: Session
    scope: Scope

    def make(self, spec: WorkspaceSpec, config: str) -> Runner:
        assert spec.source
        runner = self._make(replace(spec, checks_names=False), spec.source, config, ())
        configurations = [each.copy.configuration() for each in dependency_graph([runner])]
        if not any(found.has_remote_modules for found in configurations):
            required = {address: names for found in configurations for address, names in found.providers.items()}
            types = {a: set().union(*(found.types.get(a, ()) for found in configurations)) for a in required}
            require_matches(spec.choices, required, types, runner.name)
        return runner

    def _make(self, spec: WorkspaceSpec, source: Path, config: str, dependents: tuple[Path, ...]) -> Runner:
        # A unit's name can change with the others that are open, and its path cannot.
        allocation = self.scope.allocator().place_for(self.session, replace(spec, stem=str(source / config)))
        with _offline(spec) as offline, allocation as place:
            folder, home, stack = place.folder, self.session.group.home, None if config else stack_of(source)
            staged = stage_project(
                stack or source,
                folder / "tree",
                reach_of_unit,
                tofu=is_tofu(spec.engine),
                home=home,
                roots=spec.folders,
            )
            try:
                reader = self._reader(spec, staged, source, folder, offline, generated=stack is not None)
                reader.setting = replace(reader.setting, config=config)
                source, unit = _origin(staged, reader.setting.unit), reader.setting.unit
                rendered = reader.render()
                exclusion = reader.exclusion(rendered)
                blocks = self._dependencies(spec, reader, rendered, staged, (*dependents, source / config))
                may_merge = False
                if any(block.reads_outputs for block, _ in blocks):
                    may_merge = make_merging_optional(hcl_files(reader.tree), reader.tree) or merges_mocks(rendered)
                    write_reporter(config_file(unit, config))
                root = _fetch(spec, reader, rendered)
                generated = [os.path.relpath(file, unit) for file in write_drafts(rendered, root, reader.tree)]
                copy = _working_copy(spec, staged, unit, root, rendered)
            except TerragruntFailed as error:
                said = secrets.mask(staged.in_users_terms(str(error))).replace("\n", "\n  ")
                raise UsageError(f'Terragrunt cannot read unit "{spec.name}" ({source}):\n  {said}') from None
            needs = list(dict.fromkeys(runner for _, runner in blocks))
            earlier = place.earlier and place.earlier.part(Unit)
            stored = Unit(
                os.path.relpath(unit, folder.resolve()),
                str(reader.setting.program),
                bool(rendered.get("prevent_destroy")) or bool(earlier and earlier.protected),
                config,
                may_merge,
                generated,
                "guesses" if generated else "outputs",
            )
            # Its dependencies get those of the remote states that they read.
            states = _remote_states_in(copy, spec.remote_states) if dependents else spec.remote_states
            upstream = [found for found in states.values() if isinstance(found, Runner)]
            dependencies = UnitDependencies(source, stored, folder, blocks, exclusion)
            makers = list(spec.hook_makers)
            makers.append(partial(UnitHooks, dependencies))
            settled = replace(spec, source=source, needs=[*needs, *upstream], remote_states=states, hook_makers=makers)
            entry = creation.new_entry(self.session, settled, folder, copy.staged)
            # A place may save the entry before any hook has seen it.
            entry.wrapper = WRAPPER
            entry.set_part(stored)
            runner = creation.enrol(self.session, settled, entry, copy, place)
        hidden = [name for name, found in copy.configuration().variables.items() if found.sensitive]
        runner.state.secrets.learn([(rendered.get("inputs") or {}).get(name) for name in hidden])
        runner.state.secrets.learn_named(rendered.get("inputs"))
        return self.factory.own(self.scope, runner, spec)

    def _reader(
        self,
        spec: WorkspaceSpec,
        staged: Staged,
        source: Path,
        folder: Path,
        offline: Offline | None,
        *,
        generated: bool,
    ) -> UnitReader:
        env = WorkingCopy(staged, spec.engine, spec.env, spec.shim_env, spec.folders).environment()
        secrets.ALL.learn_named(env)
        try:
            program, _ = find_terragrunt(self.session.group.home, env)
        except UsageError as error:
            raise UsageError(f'unit "{spec.name}" cannot be run: {error}') from None
        top = staged.root.resolve()
        setting = Setting(program, top, env, spec.engine, outputs=lambda _: {}, offline=offline)
        reader = UnitReader(setting, folder.resolve(), staged.tree.resolve())
        if generated:
            reader.generate_stack(top)
            below = source.relative_to(_origin(staged, top))
            unit = next(filter(is_unit, (top / below, top / GENERATED / below)), None)
            if unit is None:
                made = [str(file.parent.relative_to(top)) for file in top.glob(f"{GENERATED}/**/terragrunt.hcl")]
                raise UsageError(
                    f'{_origin(staged, top) / STACK_FILE} generates no unit "{below}".{suggest(str(below), made)}'
                )
            reader.setting = replace(reader.setting, unit=unit)
        return reader

    def _dependencies(
        self,
        spec: WorkspaceSpec,
        reader: UnitReader,
        rendered: Mapping[str, Any],
        staged: Staged,
        chain: tuple[Path, ...],
    ) -> list[tuple[Dependency, Runner]]:
        unit, found = reader.setting.unit, reader.dependencies(rendered)
        # Terragrunt asks for outputs in a unit's folder, which then is all that we know of who is meant.
        configs = {unit: reader.setting.config}
        for block in found:
            if block.reads_outputs and configs.setdefault(block.folder, block.config) != block.config:
                names = sorted(name or UNIT_FILE for name in (block.config, configs[block.folder]))
                raise UsageError(
                    f'unit "{spec.name}" needs both {" and ".join(names)} in {_origin(staged, block.folder)}.'
                    "\n  Give each a folder of its own."
                )
        blocks = [(block, self._dependency(spec, block, staged, chain)) for block in found]
        others = filter(None, map(unit_of, dependency_graph(runner for _, runner in blocks)))
        source = _origin(staged, unit)
        upstream = [Path(os.path.normpath(unit / os.path.relpath(other.source, source))) for other in others]
        if any(block.stack or block.config or not has_stub(block.folder) for block in found):
            reader.generate_stacks_of(upstream)
        reader.keep_stubs(upstream)
        return blocks

    def _dependency(self, spec: WorkspaceSpec, block: Dependency, staged: Staged, chain: tuple[Path, ...]) -> Runner:
        """The latest workspace that this test or fixture has for that unit, or else a new one."""
        source = _origin(staged, block.folder)
        if not block.folder.is_relative_to(staged.tree.resolve()):
            raise UsageError(
                f'unit "{spec.name}" depends on {source} by an absolute path, which leads out of its copy.'
                "\n  Make the path relative, or start it with get_repo_root()."
            )
        if not block.config and not is_unit(block.folder):
            raise UsageError(f'unit "{spec.name}" depends on {source}, which has no terragrunt.hcl.')
        if (path := source / block.config) in chain:
            cycle = " -> ".join(f'"{unit.name}"' for unit in (*chain[chain.index(path) :], path))
            raise UsageError(f"the units depend on each other in a cycle: {cycle}.")
        for runner in reversed(self.scope.runners):
            alike = runner.copy.engine == spec.engine and in_effect(runner.state.choices) == in_effect(spec.choices)
            alike &= spec.env.items() <= runner.copy.env.items()
            if (
                (unit := unit_of(runner))
                and unit.source / unit.stored.config == path
                and alike
                and not runner.state.fate
            ):
                return runner
        return self._make(
            replace(spec, name=self.factory.unused_name(source.name), vars={}), source, block.config, chain
        )


@contextlib.contextmanager
def _offline(spec: WorkspaceSpec) -> Iterator[Offline | None]:
    with contextlib.closing(SocketFolder()) as private:
        offline = Offline.of(spec.choices, Cutoff(list(spec.env), private.new_path))
        if offline and offline.cutoff and (why := why_impossible()):
            what = f"runs Terragrunt, and programs cannot be cut off from the network: {why}"
            raise refused_offline(spec.name, offline.decision, what, ALLOW_PROGRAMS)
        yield offline


def _remote_states_in(copy: WorkingCopy, given: Mapping[str, Any]) -> dict[str, Any]:
    return {key: given[key] for found in remote_state_blocks(copy.configuration()) for key in keys_for(found, given)}


def _origin(staged: Staged, path: Path) -> Path:
    """The user's own path for one that Terragrunt gives, which has its links resolved."""
    tree = staged.tree.resolve()
    return staged.origin(staged.tree / path.relative_to(tree)) if path.is_relative_to(tree) else path


def _fetch(spec: WorkspaceSpec, reader: UnitReader, rendered: Mapping[str, Any]) -> Path:
    unit, tree = reader.setting.unit, reader.tree
    if not (unit / (rendered.get("download_dir") or ".")).resolve().is_relative_to(tree):
        raise UsageError(
            f'the download_dir of unit "{spec.name}" is outside its copy: {rendered["download_dir"]}.'
            "\n  The state would be kept there. Leave it out, or start it with get_repo_root()."
        )
    return reader.fetch(rendered)


def _working_copy(
    spec: WorkspaceSpec, staged: Staged, unit: Path, fetched: Path, rendered: Mapping[str, Any]
) -> WorkingCopy:
    root = staged.tree / fetched.relative_to(staged.tree.resolve())
    if not any(map(is_configuration, os.listdir(root))):
        raise UsageError(
            f'unit "{spec.name}" ({_origin(staged, unit)}) has no code: there is no .tf file in its folder or its'
            " source, and it generates none."
        )
    for name in filter(is_state, os.listdir(root)):
        remove_tree(root / name) if (root / name).is_dir() else (root / name).unlink()
    # This is done so early for the sake of a hook that runs the engine by its name.
    set_backend(root, "local", {})
    terraform = rendered.get("terraform") or {}
    # The test's process must know which named workspace holds the state.
    chosen = [
        (block.get("env_vars") or {}).get("TF_WORKSPACE") for block in (terraform.get("extra_arguments") or {}).values()
    ]
    named = next(filter(None, chosen), None)
    env = {"TF_WORKSPACE": named, **spec.env} if named else spec.env
    copy = WorkingCopy(replace(staged, root=root, plan=None), spec.engine, env, spec.shim_env, spec.folders)
    module = Path(os.path.normpath(unit / (terraform.get("source") or ".")))

    def find_origin(file: Path) -> Path:
        originals = (Path(os.path.normpath(start / os.path.relpath(file, root))) for start in (unit, module))
        if original := next(filter(Path.is_file, originals), None):
            copy.aliases[file] = str(_origin(staged, original))
        return copy.origin(file)

    for folder in read_for_engine(copy.engine, root, copy.environment(), None, find_origin).folders:
        for file in folder.iterdir():
            find_origin(file)
    return copy


def reach_of_unit(unit: str) -> Reach:
    """Only Terragrunt can say what a unit reads, so its copy takes in the whole project.

    Outside a repository, the project goes as high as the files that the unit may include, and where they lead.
    """
    paths: set[str] = set()
    climb = Climb()
    for height, folder in enumerate((unit, *ancestors(unit))):
        found = [os.path.join(folder, name) for name in names_in(folder) if name.endswith((".hcl", ".hcl.json"))]
        if found := list(filter(os.path.isfile, found)):
            # An included file's paths start from the unit more often than from the file's own folder.
            theirs = find_climb(list(map(small_text, found)))
            climb |= Climb(max(height + min(theirs.height, 1), theirs.height), theirs.names)
            paths.update(found)
        if is_common(folder):
            break
    return Reach(frozenset([unit]), frozenset(paths), climb, "Terragrunt may read any file")
