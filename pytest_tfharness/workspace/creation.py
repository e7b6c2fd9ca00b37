"""Creating a workspace: the copy, its private state, and its entry in the journal."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_tfharness.client.session import Session
from pytest_tfharness.config.files import data_folder
from pytest_tfharness.config.remote_state_blocks import require_known
from pytest_tfharness.config.writing import redirect
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import private_folder, write_atomically
from pytest_tfharness.engine.statefile import local_state_path, local_workspaces
from pytest_tfharness.journal import passed_on
from pytest_tfharness.journal.entry import SETTINGS_FILE, TYPE_FILE, Entry
from pytest_tfharness.journal.ledger import Ledger
from pytest_tfharness.model import secrets, values
from pytest_tfharness.model.engine import dump_engine, is_tofu
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.model.state import empty_state, new_lineage
from pytest_tfharness.offline.decision import decide
from pytest_tfharness.offline.refusals import Conflicts, require_matches
from pytest_tfharness.protocol.requests import Register, SwapSource
from pytest_tfharness.staging.checkout import Checkout, check_out
from pytest_tfharness.staging.making import stage
from pytest_tfharness.staging.reach import given_texts
from pytest_tfharness.staging.staged import Staged
from pytest_tfharness.staging.transfer import carry_over, duplicate
from pytest_tfharness.workspace.allocation import Allocator, Place, new_folder
from pytest_tfharness.workspace.faults import StateServer, lend_names, server_id
from pytest_tfharness.workspace.names import StackNames
from pytest_tfharness.workspace.probes import Probes
from pytest_tfharness.workspace.remote_states import RemoteStates
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.sources import places_of
from pytest_tfharness.workspace.spec import WorkspaceSpec
from pytest_tfharness.workspace.state_handle import StateHandle
from pytest_tfharness.workspace.variables import Variables
from pytest_tfharness.workspace.working_copy import WorkingCopy

_BACKENDS = {"azurerm", "consul", "cos", "gcs", "http", "kubernetes", "local", "oci", "oss", "pg", "remote", "s3"}


def create(session: Session, spec: WorkspaceSpec, allocator: Allocator) -> Runner:
    with allocator.place_for(session, spec) as place:
        folder = place.folder
        source: Path | Checkout | None = spec.source
        if spec.git_ref is not None:
            source = check_out(spec.candidates, spec.git_ref, folder / "checkout")
        given = given_texts(spec.vars, places_of(spec.var_files), engine_environment(os.environ, spec.env))
        staged = _stage(session, spec, source, folder / "tree", spec.files, given)
        copy = WorkingCopy(staged, spec.engine, spec.env, spec.shim_env, spec.folders)
        runner = enrol(session, spec, new_entry(session, spec, folder, staged), copy, place)
    point_at_needs(runner)
    return runner


def enrol(session: Session, spec: WorkspaceSpec, entry: Entry, copy: WorkingCopy, place: Place) -> Runner:
    """Give a new copy its state, and hand it to the supervisor."""
    copy.stage_paths(spec.vars)
    backend_files = _choose_backend(entry, spec.backend, copy)
    _check_mocks(session, entry, copy, spec)
    runner = _register(session, place.settle_in(entry, copy, backend_files), copy, spec)
    place.opened(runner)
    return runner


def _stage(
    session: Session,
    spec: WorkspaceSpec,
    source: Path | Checkout | None,
    tree: Path,
    files: Mapping[str, Any],
    given: Sequence[str],
    *,
    first: bool = True,
) -> Staged:
    exclude, data = list(spec.exclude), os.path.normpath(spec.env.get("TF_DATA_DIR") or ".")
    if data != "." and not os.path.isabs(data):
        # As `.terraform` does, the user's own would point at their real backend.
        exclude.append(data if data.startswith("../") else f"/{data}")
    default_sources = spec.default_sources
    if spec.sources_at_ref and isinstance(source, Checkout):
        default_sources = {key: source.version_of(folder) or folder for key, folder in default_sources.items()}
    return stage(
        source,
        tree,
        tofu=is_tofu(spec.engine),
        files=files,
        given=given,
        exclude=exclude,
        folder=spec.folder,
        module_sources=spec.module_sources,
        default_sources=default_sources,
        home=session.group.home,
        roots=spec.folders,
        first=first,
    )


def new_entry(session: Session, spec: WorkspaceSpec, folder: Path, staged: Staged) -> Entry:
    return Entry(
        id=folder.name,
        name=spec.name,
        test=spec.owner,
        source=str(spec.source or "inline"),
        folder=str(folder),
        engine=dump_engine(spec.engine),
        root=str(staged.root.relative_to(folder)),
        top=str(staged.top) if staged.top else None,
        mirror=str(session.settings.mirror) if session.settings.mirror else None,
        dev_overrides=dict(spec.dev_overrides),
        choices=list(spec.choices),
        given_env=list(spec.env),
        remote_states=list(spec.remote_states),
        destroy_imported=spec.destroy_imported,
        keep=session.settings.keep == "always",
    )


def _check_mocks(session: Session, entry: Entry, copy: WorkingCopy, spec: WorkspaceSpec) -> None:
    """So that the error comes from the line at fault. The supervisor checks again, with the remote modules too."""
    if not entry.choices and not entry.remote_states:
        return
    configuration = copy.configuration()
    if spec.checks_names and not configuration.has_remote_modules:
        require_matches(entry.choices, configuration.providers, configuration.types, entry.name)
        require_known(configuration, entry.remote_states, entry.name)
    conflicts = Conflicts(
        native=not session.settings.relay,
        container=bool(spec.engine.image),
        real_backend=entry.backend == "remote",
        runs_engine=configuration.runs_engine,
        supplied=entry.dev_overrides,
    )
    decision = decide(entry.choices, configuration.providers, configuration.types)
    for address in sorted({*decision.mocked, *decision.mocked_types}):
        conflicts.require_none(address, entry.name, decision)


def _register(session: Session, entry: Entry, copy: WorkingCopy, spec: WorkspaceSpec) -> Runner:
    client, known = session.client, Secrets(secrets.ALL)
    known.learn_passed_on(json.dumps([spec.env, spec.backend], default=repr))
    # An earlier run's state can hold a secret that the stack which gave it has since replaced.
    known.learn(passed_on.recorded(Path(entry.folder)))
    state = StateHandle(
        session=session,
        client=client,
        name=entry.name,
        folder=Path(entry.folder),
        secrets=known,
        probes=Probes(entry.name),
        remote_states=RemoteStates(entry.name, spec.remote_states),
        home=copy if entry.backend == "local" else None,
        server=entry.server,
        borrowed=entry.borrowed,
        scratch=entry.scratch,
        lasting=bool(entry.kept_in),
        wrapper=entry.wrapper,
        choices=entry.choices,
    )
    variables = Variables(copy, state, dict(spec.vars), spec.var_files, spec.default_vars)
    runner = Runner(entry.name, copy, state, variables, spec.needs, spec.hook_makers, spec.feature_defaults)
    state.names = StackNames(runner)
    if isinstance(spec.backend, StateServer) and entry.server:
        lend_names(spec.backend, state.names)
    for hook in runner.hooks:
        hook.extend_entry(entry)
    # This is not waited for, since the supervisor may still be starting, and it takes requests in order.
    client.send(Register(entry, copy.environment(), spec.checks_names))
    return runner


def _choose_backend(entry: Entry, backend: object, copy: WorkingCopy) -> dict[str, bytes]:
    """Returns the files that are to go beside the entry, by name."""
    configuration, files = copy.configuration(), {}
    if isinstance(backend, StateServer):
        entry.backend, entry.server = "server", server_id(backend)
    elif backend is None or (backend == "keep" and not configuration.backend):
        # A state that came in `files=` stays, and its other lineage marks what it holds as not ours.
        entry.ledgers = [Ledger(named, new_lineage()) for named in local_workspaces(configuration.root)]
        # OpenTofu's interim snapshots leave finished resources out unless a state file was there first.
        # With encryption on, it would refuse a plain one.
        if not configuration.encrypted and not entry.ledger_of("default"):
            entry.ledgers.append(Ledger("default", lineage := new_lineage()))
            write_atomically(configuration.root / "terraform.tfstate", empty_state(lineage))
    elif backend == "keep" or isinstance(backend, Mapping):
        settings = values.plain(backend) if isinstance(backend, Mapping) else {}
        if len(settings) == 1 and (kind := next(iter(settings))) in _BACKENDS and isinstance(settings[kind], dict):
            settings = settings[kind]
            files[TYPE_FILE] = kind.encode()
        elif configuration.backend is None or (configuration.backend == "cloud" and settings):
            raise UsageError(
                f'stack "{entry.name}" declares no backend for those settings.'
                '\n  Name its type too, as in backend={"http": {"address": ...}}.'
            )
        secrets.ALL.learn_named(settings)
        files[SETTINGS_FILE] = values.dumps(settings).encode()
        entry.backend = "remote"
    else:
        hint = suggest(backend, ["keep"]) if isinstance(backend, str) and backend.lower()[:1] == "k" else ""
        raise UsageError(f'backend= takes "keep", a mapping of settings or tf.state_server(), not {backend!r}.{hint}')
    return files


def point_at_needs(runner: Runner) -> None:
    """Make a path such as `../net/terraform.tfstate` lead to the needed workspace, not to its source."""
    staged = runner.copy.staged
    for need in runner.needs:
        source = need.copy.staged.origin(need.copy.root)
        if staged.top and need.copy.staged.top:
            place = staged.copy_of(source).relative_to(staged.tree)
            if not any(module.is_relative_to(staged.tree / place) for module in runner.copy.configuration().folders):
                redirect(staged.tree, place, need.copy.root)


def _duplicate(copy: WorkingCopy, tree: Path) -> WorkingCopy:
    staged = duplicate(copy.staged, tree)
    data = data_folder(staged.root, copy.environment())
    if data.is_relative_to(tree):
        # It says where the original's state is.
        (data / "terraform.tfstate").unlink(missing_ok=True)
    return replace(copy, staged=staged)


def create_twin(original: Runner) -> Runner:
    state = original.state
    copy = _duplicate(original.copy, state.folder / f"twin-{next(state.numbers)}")
    variables = original.variables.for_twin(copy)
    twin = Runner(
        f"{original.name} (twin)", copy, state, variables, original.needs, original.hook_makers, original.defaults
    )
    twin.under_test = original.under_test
    return twin


def create_scratch(original: Runner, spec: WorkspaceSpec, state: bytes) -> Runner:
    """A copy with a state of its own, of which teardown destroys nothing."""
    session, named = original.state.session, original.copy.named_workspace
    with new_folder(session) as folder:
        copy = _duplicate(original.copy, folder / "tree")
        copy.env = {**copy.env, "TF_WORKSPACE": named}
        entry = replace(
            new_entry(session, spec, folder, copy.staged), scratch=True, original=original.state.id, keep=False
        )
        vars = {**original.variables.values, **original.variables.last_applied()}
        files = original.variables.files
        spec = replace(
            spec,
            vars=vars,
            default_vars={},
            feature_defaults={},
            var_files=files,
            checks_names=False,
            hook_makers=original.hook_makers,
        )
        scratch = _register(session, entry, copy, spec)
        scratch.state.secrets.learn_from(original.state.secrets)
        path = local_state_path(copy.root, named)
        private_folder(path.parent)
        if copy.configuration().encrypted:
            # Only the engine can encrypt it.
            write_atomically(folder / "plain.tfstate", state)
            scratch.run(scratch.prepare(["state", "push", "-force", str(folder / "plain.tfstate")], None, None))
        else:
            write_atomically(path, state)
        return scratch


def borrow(session: Session, spec: WorkspaceSpec, owners: Entry) -> Runner:
    """A view of a shared stack that another process applied."""
    with new_folder(session) as folder:
        theirs = Path(owners.folder)
        staged = Staged(theirs / "tree", theirs / owners.root, Path(owners.top) if owners.top else None)
        entry = replace(
            owners,
            id=folder.name,
            folder=str(folder),
            root=str(staged.root),
            backend="local" if owners.backend == "local" else "remote",
            server=None,
            borrowed=True,
            lender=owners.id,
            kept_in=None,
            features={},
            losses=[],
        )
        copy = WorkingCopy(staged, spec.engine, spec.env, spec.shim_env)
        return _register(session, entry, copy, spec)


def swap_source(runner: Runner, spec: WorkspaceSpec, source: Path | Checkout, files: Mapping[str, Any]) -> None:
    """Replace the copy, at the same path where the layout allows. The old one stays for teardown."""
    state, copy, old = runner.state, runner.copy, runner.copy.staged
    incoming = state.folder / f"incoming-{next(state.numbers)}"
    given = given_texts(runner.variables.values, places_of(runner.variables.files), copy.environment())
    new = _stage(state.session, spec, source, incoming, files, given, first=False)
    replace(copy, staged=new).configuration()
    carry_over(old, new)
    if old.watcher:
        old.watcher.swapped(old, new)
    root = new.root.relative_to(incoming)
    # The supervisor makes the swap, so that a kill cannot part it from its record in the journal.
    state.client.ask(SwapSource(state.id, incoming, root, new.top, copy.environment()))
    copy.staged = replace(new, tree=old.tree, root=old.tree / root, watcher=old.watcher)
    runner.variables.take_defaults()
    point_at_needs(runner)
    for hook in runner.hooks:
        hook.source_copied()
