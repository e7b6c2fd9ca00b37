"""Engines that load before their command is known. Loading is a third of the time of a short command.

A process gets its arguments and its environment when it starts, and each test's differ only in their paths. So a spare
is given links in place of those paths, and is held. A command that is the same apart from its paths aims the links at
its own, and releases the engine. If nobody does, the engine finds no folder to work in, and exits.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.programs import programs_in
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.confinement import Confinement, Traffic
from pytest_tfharness.engine.home import private_folder, remove_tree
from pytest_tfharness.engine.process import LocalProcess, start_placeholder
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.protocol.requests import USERS_FILE

_MOST_KEPT = 3
_REATTACH = "TF_REATTACH_PROVIDERS"
# No engine reads it, and it differs for each test.
_INCIDENTAL = "PYTEST_CURRENT_TEST"
# In a pattern, these stand for the folder of a spare's links, and for its placeholder's pid. No argument holds a NUL.
_LINKS, _PID = "\0links", "\0pid"
# The engine only opens these files. Any other word may be a value, which must reach it as it is.
_FILE_FLAGS = ("-var-file=", "-out=")


@dataclass(frozen=True)
class Pattern:
    """All that a command's process is started with, apart from its paths."""

    argv: tuple[str, ...]
    env: tuple[tuple[str, str], ...] = field(repr=False)
    # The links to the relay's sockets, which are all that it may connect to. None if the engine is not confined.
    sockets: frozenset[str] | None


def spare_could_run(
    entry: Entry, configuration: Configuration, args: Sequence[str], env: Mapping[str, str], *, filtered: bool
) -> bool:
    """For a command of an inert stack: whether nothing could tell a spare from an engine that was started for it."""
    return (
        # Only Linux has files with no name, and decides on a confined engine's connections as they are made.
        sys.platform == "linux"
        # Its output goes straight to the command's own file.
        and not filtered
        # It can reach no state server. A large stack that is behind one has another data folder.
        and entry.backend == "local"
        and "TF_DATA_DIR" not in env
        # A program would see its environment, `path.cwd` its folder, and an error in a variables file a link.
        and not any(programs_in(configuration))
        and "cwd" not in configuration.words
        and not any(USERS_FILE in word for word in args)
    )


def pattern_of(
    argv: Sequence[str], root: Path, env: Mapping[str, str], confinement: Confinement | None, folder: Path
) -> tuple[Pattern, dict[str, str]]:
    """The pattern, and where each of its links must lead. Only files in the workspace's `folder` become links."""
    links = {"root": str(root)}

    def linked(name: str, path: str) -> str:
        links[name] = path
        return f"{_LINKS}/{name}"

    words = [argv[0], f"-chdir={_LINKS}/root"]
    operands = CommandSpec.parse(argv[1:]).operands
    for number, word in enumerate(argv[1:]):
        flag, inside, rest = word.partition(f"{folder}/")
        # The engine goes by a file's suffixes, and we by its folder's name.
        name = f"{Path(rest).parent.name}/{number}{''.join(Path(rest).suffixes)}".lstrip("/")
        is_file = inside and (flag in _FILE_FLAGS or (not flag and word in operands)) and ".." not in Path(rest).parts
        words.append(flag + linked(name, inside + rest) if is_file else word)
    providers = json.loads(env.get(_REATTACH, "{}"))
    for number, address in enumerate(sorted(providers)):
        entry = providers[address]
        entry["Pid"], entry["Addr"]["String"] = _PID, linked(f"s{number}", entry["Addr"]["String"])
    variables = {name: value for name, value in env.items() if name != _INCIDENTAL}
    variables |= {_REATTACH: json.dumps(providers, sort_keys=True)} if providers else {}
    sockets = frozenset(f"s{number}" for number in range(len(providers))) if confinement else None
    return Pattern(tuple(words), tuple(sorted(variables.items())), sockets), links


class SpareEngine(LocalProcess):
    """Its output goes to files that have no name yet, on the disk that holds `journal`. Raises OSError."""

    def __init__(self, pattern: Pattern, links: Path, journal: Path) -> None:
        self._links = private_folder(links)
        self._outputs: list[int] = []
        self._placeholder: subprocess.Popen[bytes] | None = None
        try:
            for _ in ("stdout", "stderr"):
                self._outputs.append(os.open(journal, os.O_TMPFILE | os.O_WRONLY, 0o600))
            self._placeholder = start_placeholder()
            env, confinement = dict(pattern.env), None
            if _REATTACH in env:
                own = env[_REATTACH].replace(json.dumps(_PID), str(self._placeholder.pid))
                env[_REATTACH] = own.replace(json.dumps(_LINKS)[1:-1], json.dumps(str(links))[1:-1])
            if pattern.sockets is not None:
                confinement = Confinement(Traffic(), frozenset(str(links / name) for name in pattern.sockets))
            stdout, stderr = (Path(f"/proc/self/fd/{descriptor}") for descriptor in self._outputs)
            argv = [word.replace(_LINKS, str(links)) for word in pattern.argv]
            super().__init__(argv, cwd=links, env=env, stdout=stdout, stderr=stderr, held=True, confinement=confinement)
        except BaseException:
            self._close()
            raise

    def aim(self, links: Mapping[str, str], stdout: Path, stderr: Path) -> None:
        """Raises OSError, as it does if the engine has ended."""
        if self.has_ended:
            raise ProcessLookupError(self.pid)
        for descriptor, path in zip(self._outputs, (stdout, stderr), strict=True):
            # Given a folder's descriptor, Python uses the call that follows the link.
            os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
        for name, target in links.items():
            private_folder((self._links / name).parent)
            (self._links / name).symlink_to(target)

    def wait(self) -> int:
        try:
            return super().wait()
        finally:
            self._close()

    def discard(self) -> None:
        self.kill()
        self.release()
        self.wait()

    def _close(self) -> None:
        while self._outputs:
            os.close(self._outputs.pop())
        if placeholder := self._placeholder:
            with placeholder:
                placeholder.kill()
        remove_tree(self._links)


@dataclass
class SpareEngines:
    """One run's spares. A pattern gets one only once it has come twice, so that a run of a few tests wastes none."""

    journal: Path
    new_path: Callable[[], Path]
    _seen: set[int] = field(default_factory=set)
    # The oldest comes first.
    _spares: dict[Pattern, SpareEngine] = field(default_factory=dict)
    _closed: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def take(self, pattern: Pattern, links: Mapping[str, str], stdout: Path, stderr: Path) -> SpareEngine | None:
        """An engine that has only to be released."""
        with self._lock:
            spare = self._spares.pop(pattern, None)
        if spare:
            with swallowed(OSError):
                spare.aim(links, stdout, stderr)
                return spare
            spare.discard()
            # What went wrong, such as an engine that looks for its folder too early, would do so again.
            self.close()
        return None

    def prepare(self, pattern: Pattern) -> None:
        """A command of that pattern has just started."""
        with self._lock, swallowed(OSError):
            if hash(pattern) in self._seen and pattern not in self._spares and not self._closed:
                self._spares[pattern] = SpareEngine(pattern, self.new_path(), self.journal)
            self._seen.add(hash(pattern))
            if len(self._spares) > _MOST_KEPT:
                self._spares.pop(next(iter(self._spares))).discard()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._spares:
                self._spares.popitem()[1].discard()
