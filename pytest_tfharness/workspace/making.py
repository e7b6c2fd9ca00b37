"""Making a working directory: the copy, its private state, and its entry in the journal."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import shutil
import uuid
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_tfharness.config.configuration import Configuration, read_configuration
from pytest_tfharness.config.files import OUR_OVERRIDE
from pytest_tfharness.config.staging import Staged, carry_over, stage
from pytest_tfharness.config.writing import redirect
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import private_folder, remove_tree, write_atomically
from pytest_tfharness.model import secrets, values
from pytest_tfharness.model.engine import Engine, dump_engine, full_address, is_tofu, registry
from pytest_tfharness.model.errors import HarnessError, UsageError, suggest
from pytest_tfharness.model.state import empty_state
from pytest_tfharness.relay.reattach import parse_reattach
from pytest_tfharness.supervisor.backends import SETTINGS_FILE, TYPE_FILE
from pytest_tfharness.supervisor.journal import Entry, dump_entry
from pytest_tfharness.supervisor.ledger import Ledger
from pytest_tfharness.supervisor.session import Session
from pytest_tfharness.workspace.directory import Directory
from pytest_tfharness.workspace.faults import StateServer
from pytest_tfharness.workspace.holding import Holding
from pytest_tfharness.workspace.reading import Reader
from pytest_tfharness.workspace.sources import as_path
from pytest_tfharness.workspace.variables import as_mapping

_BACKENDS = {
    "azurerm",
    "consul",
    "cos",
    "gcs",
    "http",
    "kubernetes",
    "local",
    "oci",
    "oss",
    "pg",
    "remote",
    "s3",
}


_claimed_servers: weakref.WeakSet[StateServer] = weakref.WeakSet()


@dataclass(frozen=True)
class Blueprint:
    """The arguments of `tf.workspace` that shape the copy, checked."""

    name: str
    source: Path | None
    files: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str | None] = field(default_factory=dict)
    backend: object = None
    dev_overrides: Mapping[str, str] = field(default_factory=dict)
    destroy_imported: bool = False


def checked_env(env: object, reattach: str | Mapping[str, Any] | None) -> dict[str, str | None]:
    checked: dict[str, str | None] = {}
    for name, value in as_mapping(env, "env").items():
        if isinstance(value, bool) or not isinstance(value, str | int | os.PathLike | None):
            raise UsageError(f"env[{name!r}] must be text, or None to unset it, not a {type(value).__name__}.")
        if not isinstance(name, str) or not name or "=" in name or "\0" in f"{name}{value}":
            raise UsageError(f"{name!r} cannot be set in the environment: its name or value is not allowed there.")
        checked[name] = None if value is None else str(value)
    if reattach is not None:
        checked["TF_REATTACH_PROVIDERS"] = json.dumps(parse_reattach(reattach))
    return checked


def checked_overrides(overrides: object, engine: Engine) -> dict[str, str]:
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


@contextlib.contextmanager
def _new_folder(session: Session) -> Iterator[Path]:
    folder = session.client.run.folder / os.urandom(4).hex()
    try:
        yield private_folder(folder)
    except BaseException as error:
        remove_tree(folder)
        if isinstance(error, OSError):
            raise HarnessError(f"cannot make a workspace in {folder.parent}: {error}") from None
        raise


def _register(session: Session, entry: Entry, staged: Staged, env: Mapping[str, str | None]) -> Directory:
    client = session.client
    # Not waited for: the supervisor may still be starting, and it takes requests in order.
    client.send("register", entry=dump_entry(entry), env=engine_environment(os.environ, env))
    reader = Reader(staged, entry.engine["name"] == "opentofu")
    return Directory(Holding(session, client, entry), entry.name, reader, dict(env))


def make(session: Session, engine: Engine, blueprint: Blueprint, owner: str, given: Sequence[str]) -> Directory:
    """`given` is what the variables say about paths."""
    with _new_folder(session) as folder:
        tofu = is_tofu(engine)
        staged = stage(blueprint.source, folder / "tree", tofu=tofu, files=blueprint.files, given=given)
        configuration = read_configuration(staged.root, tofu=tofu, origin=Reader(staged, tofu).origin)
        entry = Entry(
            id=folder.name,
            name=blueprint.name,
            test=owner,
            source=str(blueprint.source or "inline"),
            folder=str(folder),
            engine=dump_engine(engine),
            root=str(staged.root.relative_to(folder)),
            top=str(staged.top) if staged.top else None,
            mirror=str(session.settings.mirror) if session.settings.mirror else None,
            dev_overrides=dict(blueprint.dev_overrides),
            destroy_imported=blueprint.destroy_imported,
            keep=session.settings.keep == "always",
        )
        _choose_backend(entry, blueprint, configuration)
        return _register(session, entry, staged, blueprint.env)


def _choose_backend(entry: Entry, blueprint: Blueprint, configuration: Configuration) -> None:
    backend, folder = blueprint.backend, Path(entry.folder)
    if isinstance(backend, StateServer):
        entry.backend, entry.server = "server", backend._id
        # What is on it belongs to the first workspace. For a later one it is like any real backend.
        entry.ledgers = {} if backend in _claimed_servers else {"default": Ledger()}
        _claimed_servers.add(backend)
    elif backend is None or (backend == "keep" and not configuration.backend):
        # OpenTofu's interim snapshots leave finished resources out unless a state file was there first.
        # With encryption on, it would refuse a plain one.
        encrypted = configuration.encrypted or engine_environment(os.environ, blueprint.env).get("TF_ENCRYPTION")
        entry.ledgers = {"default": Ledger(lineage="" if encrypted else str(uuid.uuid4()))}
        # A state that came in `files=` stays, and its other lineage marks what it holds as not ours.
        if not encrypted and not (configuration.root / "terraform.tfstate").exists():
            write_atomically(configuration.root / "terraform.tfstate", empty_state(entry.ledgers["default"].lineage))
    elif backend == "keep" or isinstance(backend, Mapping):
        settings = values.plain(backend) if isinstance(backend, Mapping) else {}
        if len(settings) == 1 and (kind := next(iter(settings))) in _BACKENDS and isinstance(settings[kind], dict):
            settings = settings[kind]
            write_atomically(folder / TYPE_FILE, kind.encode())
        elif configuration.backend is None or (configuration.backend == "cloud" and settings):
            raise UsageError(
                f'stack "{entry.name}" declares no backend for those settings.'
                '\n  Name its type too, as in backend={"http": {"address": ...}}.'
            )
        secrets.learn_named(settings)
        write_atomically(folder / SETTINGS_FILE, values.dumps(settings).encode())
        entry.backend = "remote"
    else:
        hint = suggest(backend, ["keep"]) if isinstance(backend, str) and backend.lower()[:1] == "k" else ""
        raise UsageError(f'backend= takes "keep", a mapping of settings or tf.state_server(), not {backend!r}.{hint}')


def point_at_needs(directory: Directory, needs: Sequence[Directory]) -> None:
    """Make a path such as `../net/terraform.tfstate` lead to the needed workspace, not to its source."""
    staged = directory.reader.staged
    for need in needs:
        source = need.reader.staged.origin(need.root)
        if staged.top and need.reader.staged.top and source.is_relative_to(staged.top):
            place = source.relative_to(staged.top)
            if not any(module.is_relative_to(staged.tree / place) for module in directory.configuration().folders):
                redirect(staged.tree, place, need.root)


def _copy(staged: Staged, tree: Path) -> Staged:
    """Without the state, and without what points at it."""
    names = ("terraform.tfstate*", ".terraform.tfstate.lock.info", "errored.tfstate", f"*{OUR_OVERRIDE}")
    state = shutil.ignore_patterns(*names)

    def ignore(folder: str, names: list[str]) -> set[str]:
        return state(folder, names) if Path(folder) in (staged.root, staged.root / ".terraform") else set()

    shutil.copytree(staged.tree, tree, symlinks=True, ignore=ignore)
    return dataclasses.replace(staged, tree=tree, root=tree / staged.root.relative_to(staged.tree))


def make_twin(original: Directory) -> Directory:
    holding = original.holding
    staged = _copy(original.reader.staged, holding.folder / f"twin-{next(holding.numbers)}")
    reader = dataclasses.replace(original.reader, staged=staged)
    return Directory(holding, f"{original.name} (twin)", reader, dict(original.env))


def make_scratch(original: Directory, state: bytes) -> Directory:
    """A copy with a state of its own, of which teardown destroys nothing."""
    session = original.holding.session
    with _new_folder(session) as folder:
        staged = _copy(original.reader.staged, folder / "tree")
        write_atomically(staged.root / "terraform.tfstate", state)
        was = original.holding.entry
        entry = Entry(
            folder.name, was.name, was.test, was.source, str(folder), was.engine, str(staged.root.relative_to(folder)),
            was.top, was.mirror, dev_overrides=was.dev_overrides, scratch=True,
        )  # fmt: skip
        return _register(session, entry, staged, {**original.env, "TF_WORKSPACE": None})


def borrow(session: Session, owners: Entry, env: Mapping[str, str | None]) -> Directory:
    """A view of a shared stack that another process applied."""
    with _new_folder(session) as folder:
        theirs = Path(owners.folder)
        staged = Staged(theirs / "tree", theirs / owners.root, Path(owners.top) if owners.top else None)
        entry = dataclasses.replace(
            owners,
            id=folder.name,
            folder=str(folder),
            root=str(staged.root),
            backend="local" if owners.backend == "local" else "remote",
            server=None,
            borrowed=True,
        )
        return _register(session, entry, staged, env)


def swap_source(directory: Directory, source: Path, files: Mapping[str, Any], given: Sequence[str]) -> None:
    """Replace the copy, at the same path where the layout allows. The old one stays for teardown."""
    holding, old, tofu = directory.holding, directory.reader.staged, directory.reader.tofu
    entry, folder = holding.entry, holding.folder
    incoming = folder / f"incoming-{next(holding.numbers)}"
    new = stage(source, incoming, tofu=tofu, files=files, given=given)
    read_configuration(new.root, tofu=tofu, origin=new.origin)
    carry_over(old, new)
    root = new.root.relative_to(incoming)
    changes = {"generation": entry.generation + 1, "root": str("tree" / root), "top": str(new.top)}
    # The supervisor makes the swap, so that a kill cannot part it from its record in the journal.
    holding.client.ask("swap", workspace=entry.id, incoming=incoming.name, **changes)
    vars(entry).update(changes)
    directory.reader.staged = dataclasses.replace(new, tree=old.tree, root=old.tree / root)
