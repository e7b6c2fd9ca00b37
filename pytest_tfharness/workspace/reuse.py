"""`--tfh-reuse`: finding the workspace that an earlier run made at the same point of a test, and taking it up."""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_tfharness.client.session import Session
from pytest_tfharness.config.overrides import snapshot
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.engine.initialiser import read_for_engine
from pytest_tfharness.engine.statefile import data_folder
from pytest_tfharness.engine.stored import Unreadable
from pytest_tfharness.journal import fingerprint, generations, path_record
from pytest_tfharness.journal.entry import Entry, Reuse
from pytest_tfharness.journal.leftovers import cannot_reuse
from pytest_tfharness.journal.runs import HOLDERS_FILE, RunFolder
from pytest_tfharness.journal.settings_history import HISTORY_FILE
from pytest_tfharness.journal.shelf import Shelf
from pytest_tfharness.model.choices import Choice
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.values import digest
from pytest_tfharness.offline.decision import decide
from pytest_tfharness.offline.readers import readers_in
from pytest_tfharness.protocol.requests import Resume
from pytest_tfharness.staging import authors, carry_over_from_disk
from pytest_tfharness.staging.provisioner_files import TEXT, provisioner_inputs
from pytest_tfharness.workspace.working_copy import WorkingCopy

if TYPE_CHECKING:
    from pytest_tfharness.workspace.spec import WorkspaceSpec


@dataclass
class Seat:
    """A test or a fixture, as each run knows it. What it makes is told apart by name, engine and order."""

    shelf: Shelf
    key: str
    ignore_environment: bool
    # Shared stacks have names of their own, and any test may be the first to ask for one.
    numbered: bool = True
    # The names of the workspaces that were taken up, for a failure's report.
    taken_up: list[str] = field(default_factory=list)
    _counts: defaultdict[str, Iterator[int]] = field(default_factory=lambda: defaultdict(itertools.count))

    def noise(self, prefix: str, engine: Engine) -> bytes:
        """For the next name that `tf.unique` gives with that prefix."""
        return bytes.fromhex(digest([self.shelf.seed, self._next("unique", prefix, engine)]))

    def next_id(self, name: str, engine: Engine) -> str:
        return self._next("workspace", name, engine)[:12]

    def _next(self, kind: str, name: str, engine: Engine) -> str:
        key = digest([self.shelf.journal.folder.name, self.key, kind, name, engine.name, engine.version, engine.image])
        return digest([key, next(self._counts[key]) if self.numbered else 0])


@dataclass(frozen=True)
class Spot:
    """A place on the shelf that this run holds. `earlier` is the workspace that was there, with its copy set aside."""

    shelf: Shelf
    folder: Path
    earlier: Entry | None

    def settle_in(self, session: Session, new: Entry, copy: WorkingCopy) -> Entry:
        """The entry to register: `new`, with all that the earlier workspace holds. It is saved, which ends the swap."""
        env, entry = copy.environment(), new
        authors.list_new_copy(copy.staged)
        reuse = Reuse(self.shelf.journal.folder.name, {}, lineage=new.ledgers[-1].lineage if new.ledgers else "")
        if (earlier := self.earlier) and earlier.reuse:
            entry, reuse = _continuing(earlier, new), earlier.reuse
            old_tree = self.folder / f"tree-{earlier.generation}"
            old_root = old_tree / Path(earlier.root).relative_to("tree")
            try:
                carry_over_from_disk(old_tree, old_root, copy.staged)
            except Unreadable as error:
                raise cannot_reuse(session.group.home, earlier, str(error)) from None
            if reuse.provisioned and not (old_tree / authors.LISTING_FILE).exists():
                reuse = replace(reuse, provisioned=_with_all_inputs(reuse, earlier, self.folder, copy))
            generations.move_into(self.folder, entry, generations.next_generation(self.folder, entry), new.root, env)
            # Each run of a test starts in the same named workspace.
            (data_folder(copy.root, env) / "environment").unlink(missing_ok=True)
        configuration = copy.configuration()
        text = "".join(snapshot(configuration, copy.staged.tree).values())
        chosen = {*copy.env, *session.changed_variables(), *fingerprint.mentioned_in(text)}
        marks = fingerprint.Surroundings(env, entry.id, readers_in(entry, configuration), chosen=chosen).fingerprint
        entry.reuse, entry.keep = replace(reuse, environment=marks), True
        self.shelf.journal.save(entry, durable=earlier is not None)
        return entry


def _with_all_inputs(reuse: Reuse, earlier: Entry, folder: Path, copy: WorkingCopy) -> dict[str, dict[str, str]]:
    """Release 0.1.0 noted only a provisioner's scripts. The copy that it applied has the other files.

    If that cannot be read, the provisioners count as edited.
    """
    inputs, now = earlier.latest_inputs(), {}
    tree = folder / f"tree-{inputs.generation}"
    root = tree / Path(inputs.root).relative_to("tree")
    with swallowed(UsageError):
        configuration = read_for_engine(copy.engine, root, copy.environment())
        now = provisioner_inputs(configuration, tree, authors.listed(tree, root).files, ())
    return {block: now.get(block, {}) | {TEXT: then.get(TEXT, "")} for block, then in reuse.provisioned.items()}


def _continuing(earlier: Entry, new: Entry) -> Entry:
    return replace(
        earlier,
        name=new.name,
        test=new.test,
        source=new.source,
        engine=new.engine,
        top=new.top,
        mirror=new.mirror,
        dev_overrides=new.dev_overrides,
        choices=new.choices,
        given_env=new.given_env,
        remote_states=new.remote_states,
        wrapper=new.wrapper,
        features=earlier.features | new.features,
        destroy_imported=new.destroy_imported,
        restored=None,
        problem=None,
    )


@contextlib.contextmanager
def spot_for(session: Session, spec: WorkspaceSpec, seat: Seat) -> Iterator[Spot]:
    """If the block fails, an earlier workspace is left as it was."""
    shelf, taker = seat.shelf, session.client.run
    folder = shelf.journal.folder / seat.next_id(spec.stem, spec.engine)
    _claim(session, shelf, folder.name, spec.name)
    try:
        if earlier := _entry_in(shelf.journal, folder, spec.name):
            _require_unchanged(session, earlier, spec, seat)
            earlier = _resume(session, earlier, spec)
            if why := earlier.obstacle_to_reuse():
                raise cannot_reuse(session.group.home, earlier, f"{why}.")
            generations.set_aside(folder, earlier)
        else:
            _clear(folder)
        yield Spot(shelf, folder, earlier)
    except BaseException:
        # A supervisor that was left to itself may still be at work there.
        if not session.detached:
            if isinstance(entry := shelf.journal.entry(folder.name), Entry):
                generations.undo_swap(folder, entry)
            elif entry is None:
                _clear(folder)
            shelf.release(folder.name, taker)
        raise
    if earlier:
        seat.taken_up.append(spec.name)


def _claim(session: Session, shelf: Shelf, workspace: str, name: str) -> None:
    while holder := shelf.claim(workspace, session.client.run):
        # A worker of this run has crashed, and its supervisor is about to give the workspace back.
        if holder not in session.group.runs():
            who = "`tfharness sweep` or `exec`" if holder == shelf.journal else f"another run ({holder.folder.name})"
            raise UsageError(
                f'stack "{name}" cannot be reused now: {who} is using its workspace, {workspace}.'
                "\n  Wait for that to end, or run without --tfh-reuse to get a workspace of your own."
            )
        time.sleep(0.05)


def _entry_in(journal: RunFolder, folder: Path, name: str) -> Entry | None:
    entry = journal.entry(folder.name)
    if isinstance(entry, Unreadable):
        raise UsageError(
            f'stack "{name}" cannot be reused: {entry}'
            "\n  It is left as it is. Destroy what its state holds by hand, and then delete that folder."
        )
    return entry


def _clear(folder: Path) -> None:
    """Of what a run that never made its entry has left."""
    for path in folder.iterdir():
        if path.name != HOLDERS_FILE:
            remove_tree(path) if path.is_dir() else path.unlink()


def _treatment(entry: Entry, choices: Sequence[Choice]) -> dict[str, str]:
    """What these choices make of each thing that the workspace has used."""
    decision = decide(choices, entry.providers, entry.types)
    found = dict.fromkeys(entry.providers, "real")
    found |= dict.fromkeys(decision.mocked, "mocked") | dict.fromkeys(decision.refused, "refused")
    for address, types in entry.types.items():
        mocked = decision.mocked_types.get(address, ())
        found |= {f"the type {name}": "mocked" if name in mocked else found[address] for name in types}
    if entry.runs_programs:
        found["the work of its programs"] = "real" if decision.real_programs else "cut off"
    return found


def _require_unchanged(session: Session, earlier: Entry, spec: WorkspaceSpec, seat: Seat) -> None:
    assert earlier.reuse
    then, now = (_treatment(earlier, choices) for choices in (earlier.choices, spec.choices))
    if switched := sorted(name for name in then if then[name] != now[name]):
        change = f"{switched[0]} was {then[switched[0]]} then, and is {now[switched[0]]} now"
        raise cannot_reuse(session.group.home, earlier, f"its mocking has changed. {change}.")
    env = _environment(earlier, spec)
    if seat.ignore_environment:
        (seat.shelf.journal.folder_of(earlier) / HISTORY_FILE).unlink(missing_ok=True)
    elif found := _changed_settings(earlier, earlier.reuse, env):
        raise cannot_reuse(
            session.group.home,
            earlier,
            f"its credentials or account may have changed: {', '.join(found)}."
            "\n  If they still lead to the same account, run once with --tfh-ignore-environment.",
        )


def _changed_settings(earlier: Entry, reuse: Reuse, env: dict[str, str]) -> list[str]:
    """Those that are known to matter. After any other change, the providers must find each object again."""
    found = fingerprint.differences(reuse.environment, env, earlier.id)
    return [str(change) for change in found if (change.redirects or change.is_credential) and not change.is_input]


def _environment(earlier: Entry, spec: WorkspaceSpec) -> dict[str, str]:
    env = engine_environment({**os.environ, **spec.shim_env}, spec.env)
    return path_record.as_commands_had_it(Path(earlier.folder), env)


def _resume(session: Session, earlier: Entry, spec: WorkspaceSpec) -> Entry:
    env = _environment(earlier, spec)
    pending = session.client.send(Resume(earlier, env))
    session.wait(pending.answer, lambda: None)
    entry, notes = pending.result()
    for note in notes:
        session.listener.note(note)
    return entry
