"""`--tfh-reuse`: finding the workspace that an earlier run made at the same point of a test, and taking it up."""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_tfharness.client.session import Session
from pytest_tfharness.config.files import data_folder, is_engine_input, is_state
from pytest_tfharness.config.overrides import snapshot
from pytest_tfharness.config.writing import write_file
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.engine.initialiser import read_for_engine
from pytest_tfharness.engine.stored import Unreadable
from pytest_tfharness.features.reuse import authors
from pytest_tfharness.features.reuse.provisioner_files import TEXT, provisioner_inputs
from pytest_tfharness.features.reuse.record import Reuse, obstacle_to_reuse
from pytest_tfharness.features.reuse.resuming import Resume
from pytest_tfharness.features.reuse.store import ReuseStore
from pytest_tfharness.journal import fingerprint, generations, path_record
from pytest_tfharness.journal.entry import SETTINGS_FILE, TYPE_FILE, Entry
from pytest_tfharness.journal.leftovers import cannot_reuse
from pytest_tfharness.journal.runs import HOLDERS_FILE, RunFolder
from pytest_tfharness.journal.settings_history import HISTORY_FILE
from pytest_tfharness.model.choices import Choice
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.values import digest
from pytest_tfharness.offline.decision import decide
from pytest_tfharness.offline.readers import readers_in
from pytest_tfharness.staging.staged import Staged
from pytest_tfharness.staging.transfer import carry
from pytest_tfharness.workspace.allocation import Allocator, Place, explaining_failure, new_folder
from pytest_tfharness.workspace.faults import StateServer
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.spec import WorkspaceSpec
from pytest_tfharness.workspace.working_copy import WorkingCopy


@dataclass
class ReuseAllocator(Allocator):
    """A test or a fixture, as each run knows it. What it makes is told apart by name, engine and order."""

    store: ReuseStore
    key: str
    ignore_environment: bool
    # Shared stacks have names of their own, and any test may be the first to ask for one.
    numbered: bool = True
    # The names of the workspaces that were taken up, for a failure's report.
    taken_up: list[str] = field(default_factory=list)
    _counts: defaultdict[str, Iterator[int]] = field(default_factory=lambda: defaultdict(itertools.count))

    @contextlib.contextmanager
    def place_for(self, session: Session, spec: WorkspaceSpec) -> Iterator[Place]:
        if why := _why_not_reusable(spec):
            session.note_once(f'stack "{spec.name}" is not kept for reuse, since {why}.')
            with new_folder(session) as folder:
                yield Place(folder)
        else:
            with explaining_failure(self.store.journal.folder), _held_place(session, spec, self) as place:
                yield place

    def noise(self, prefix: str, engine: Engine) -> bytes:
        return bytes.fromhex(digest([self.store.seed, self._next("unique", prefix, engine)]))

    def next_id(self, name: str, engine: Engine) -> str:
        return self._next("workspace", name, engine)[:12]

    def _next(self, kind: str, name: str, engine: Engine) -> str:
        key = digest([self.store.journal.folder.name, self.key, kind, name, engine.name, engine.version, engine.image])
        return digest([key, next(self._counts[key]) if self.numbered else 0])


@dataclass(kw_only=True)
class ReusedPlace(Place):
    """A folder in the store that this run holds. The copy of the `earlier` workspace has been set aside."""

    session: Session

    def opened(self, runner: Runner) -> None:
        if self.earlier:
            runner.state.numbers = itertools.count(next_command_number(self.folder))
            if runner.state.home:
                # Reading the state teaches us its secrets, before any command can print one.
                with swallowed(HarnessError):
                    runner.read_state()

    def settle_in(self, new: Entry, copy: WorkingCopy, backend_files: Mapping[str, bytes]) -> Entry:
        """Returns `new`, with all that the earlier workspace holds. It is saved, which ends the swap of copies."""
        session, earlier, env = self.session, self.earlier, copy.environment()
        same_files = all(_read(self.folder / name) == backend_files.get(name) for name in (SETTINGS_FILE, TYPE_FILE))
        if earlier and (earlier.backend != new.backend or not same_files):
            raise cannot_reuse(session.group.home, earlier, "its backend= has changed.")
        entry = super().settle_in(new, copy, backend_files)
        authors.list_new_copy(copy.staged)
        copy.staged = replace(copy.staged, watcher=authors.AuthorsWatcher())
        reuse = Reuse({}, lineage=new.ledgers[-1].lineage if new.ledgers else "")
        if earlier and (kept := earlier.part(Reuse)):
            entry, reuse = _continuing(earlier, new), kept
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
        marks = fingerprint.CurrentSettings(env, entry.id, readers_in(entry, configuration), chosen=chosen).fingerprint
        entry.set_part(replace(reuse, environment=marks))
        entry.kept_in, entry.keep = self.folder.parent.name, True
        RunFolder(self.folder.parent).save(entry, durable=earlier is not None)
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
def _held_place(session: Session, spec: WorkspaceSpec, allocator: ReuseAllocator) -> Iterator[ReusedPlace]:
    """If the block fails, an earlier workspace is left as it was."""
    store, taker = allocator.store, session.client.run
    folder = store.journal.folder / allocator.next_id(spec.stem, spec.engine)
    _claim(session, store, folder.name, spec.name)
    try:
        if earlier := _entry_in(store.journal, folder, spec.name):
            _require_unchanged(session, earlier, spec, allocator)
            earlier = _resume(session, earlier, spec)
            if why := obstacle_to_reuse(earlier):
                raise cannot_reuse(session.group.home, earlier, f"{why}.")
            generations.set_aside(folder, earlier)
        else:
            _clear(folder)
        yield ReusedPlace(folder, earlier, session=session)
    except BaseException:
        # A supervisor that was left to itself may still be at work there.
        if not session.detached:
            if isinstance(entry := store.journal.entry(folder.name), Entry):
                generations.undo_swap(folder, entry)
            elif entry is None:
                _clear(folder)
            store.journal.give_back(folder.name, taker)
        raise
    if earlier:
        allocator.taken_up.append(spec.name)


def _claim(session: Session, store: ReuseStore, workspace: str, name: str) -> None:
    while holder := store.claim(workspace, session.client.run):
        # A worker of this run has crashed, and its supervisor is about to give the workspace back.
        if holder not in session.group.runs():
            who = "`tfharness sweep` or `exec`" if holder == store.journal else f"another run ({holder.folder.name})"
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


def _require_unchanged(session: Session, earlier: Entry, spec: WorkspaceSpec, allocator: ReuseAllocator) -> None:
    reuse = earlier.part(Reuse)
    assert reuse is not None
    then, now = (_treatment(earlier, choices) for choices in (earlier.choices, spec.choices))
    if switched := sorted(name for name in then if then[name] != now[name]):
        change = f"{switched[0]} was {then[switched[0]]} then, and is {now[switched[0]]} now"
        raise cannot_reuse(session.group.home, earlier, f"its mocking has changed. {change}.")
    env = _environment(earlier, spec)
    if allocator.ignore_environment:
        (allocator.store.journal.folder_of(earlier) / HISTORY_FILE).unlink(missing_ok=True)
    elif found := _changed_settings(earlier, reuse, env):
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


def carry_over_from_disk(tree: Path, root: Path, new: Staged) -> None:
    """Give the new copy, which has been listed, what the stack wrote in an earlier run's.

    That includes its changes to the source's files, unless the user has edited those since.
    """
    old, made, changed = Staged(tree, root, None), [], {}
    for place, was in authors.listed(tree, root).files.items():
        # A change to a file of the stack's is the test's, and a change to one of the source's is the stack's.
        if was.author == "stack" and was.content == was.given and not is_engine_input(os.path.basename(place)):
            made.append(Path(f"{tree}{place}"))
        elif was.author == "source" and was.content not in (was.given, "") and was.given != authors.FOLDER:
            changed[place] = was.given
    fresh = authors.last_listed(new.tree).files if changed else {}
    for place, given in changed.items():
        path, target = Path(f"{tree}{place}"), authors.same_place(place, old, new)
        is_plain = path.is_file() and not (path.is_symlink() or is_state(path.name) or is_engine_input(path.name))
        if is_plain and target in fresh and fresh[target].given == given:
            write_file(Path(f"{new.tree}{target}"), path.read_bytes(), new.tree)
    if made or changed:
        carry(sorted(made), old, new)
        authors.list_carried_over(new)


def next_command_number(folder: Path) -> int:
    numbers = (path.name.partition(".")[0] for path in folder.glob("commands/*"))
    return max((int(number) for number in numbers if number.isdigit()), default=0) + 1


def _why_not_reusable(spec: WorkspaceSpec) -> str | None:
    if isinstance(spec.backend, StateServer):
        return "its state server ends with the run"
    if any(is_state(part) for name in spec.files for part in Path(name).parts):
        return "files= gives it a state"
    return None


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None
