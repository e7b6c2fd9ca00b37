"""Making git see a copy as a repository of its own, in the state of the original."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config.writing import make_folder, write_file
from pytest_tfharness.debug import log, swallowed
from pytest_tfharness.engine.environment import NO_PUSH, REPOSITORY_VARIABLES
from pytest_tfharness.staging.places import Places, ancestors

# The user's settings can name hooks and a file monitor, which our own git commands must not run.
_NO_PROGRAMS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
# A copy's files have other inodes and change times than its index records.
_TRUST_THE_INDEX = b"\n[core]\n\tcheckStat = minimal\n\ttrustctime = false\n\tfsmonitor = false\n"
# The engine's environment has these too, but a test or a script can run git in the copy with another.
_NO_PUSH = ("[push]\n" + "".join(f"\t{name} = {value}\n" for name, value in NO_PUSH.items())).encode()
_PATHS_AT_ONCE = 500

_LINE = re.compile(r"(?m)^(?!#)([^\r\n]+)")
_GITDIR = re.compile(r"\Agitdir: ([^\r\n]+)")
_WORK_TREE = re.compile(r'(?mi)^[ \t]*worktree[ \t]*=[ \t]*"?([^"\r\n]+)')
_HOOKS = re.compile(r'(?mi)^[ \t]*hooksPath[ \t]*=[ \t]*"?(/(?!dev/null)[^"\r\n]+)')


@dataclass(frozen=True)
class Pointer:
    """A file of git's that holds paths, each as the first group of `pattern`."""

    file: str
    pattern: re.Pattern[str]
    start: str
    """The folder that a relative path is taken from."""
    is_needed: bool
    """Whether git cannot work without what it points at."""

    def targets(self) -> list[str]:
        return [self.resolve(path) for path in self.pattern.findall(_read(self.file))]

    def resolve(self, path: str) -> str:
        return os.path.realpath(os.path.join(self.start, path))


def run(folder: str | Path, *args: str, stdin: str = "") -> str | None:
    """What git prints, or None if it fails. Raises `FileNotFoundError` without git."""
    env = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    command = ["git", "--literal-pathspecs", *_NO_PROGRAMS, *args]
    done = subprocess.run(command, cwd=folder, env=env, input=os.fsencode(stdin), capture_output=True)
    if done.returncode:
        if done.stderr:
            log.debug("git %s failed in %s: %s", args[:3], folder, os.fsdecode(done.stderr))
        return None
    return os.fsdecode(done.stdout).removesuffix("\n")


def _run_at(top: str, *args: str, stdin: str = "") -> str:
    """Run git in the repository at `top`. It is named outright, so that git never finds one further up."""
    with swallowed(FileNotFoundError):
        return run(top, "--git-dir=.git", "--work-tree=.", *args, stdin=stdin) or ""
    return ""


def tracked(top: str, paths: Sequence[str]) -> dict[str, bool]:
    """The tracked files at or below `paths`, by their path from `top`, and whether each is as the index has it."""
    found: dict[str, bool] = {}
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        some = [os.path.relpath(path, top) for path in paths[start : start + _PATHS_AT_ONCE]]
        for line in _run_at(top, "ls-files", "-z", "-t", "--cached", "--modified", "--", *some).split("\0")[:-1]:
            found[line[2:]] = found.get(line[2:], True) and line[0] == "H"
    return found


def pointers_in(folder: str, names: Collection[str]) -> Iterator[Pointer]:
    """The pointers in a work tree or a git folder that has the entries `names`."""
    if ".git" in names and os.path.isfile(f"{folder}/.git"):
        yield Pointer(f"{folder}/.git", _GITDIR, folder, is_needed=True)
    if "HEAD" in names and ("objects" in names or "commondir" in names):
        yield Pointer(f"{folder}/commondir", _LINE, folder, is_needed=True)
        yield Pointer(f"{folder}/gitdir", _LINE, folder, is_needed=False)
        yield Pointer(f"{folder}/config", _WORK_TREE, folder, is_needed=False)
        yield Pointer(f"{folder}/config.worktree", _WORK_TREE, folder, is_needed=False)
        # A hook often finds its repository from its own path.
        yield Pointer(f"{folder}/config", _HOOKS, os.path.dirname(folder), is_needed=True)
    if os.path.basename(folder) == "objects" and "info" in names and "pack" in names:
        yield Pointer(f"{folder}/info/alternates", _LINE, folder, is_needed=True)


def repoint(pointer: Pointer, tree: str, places: Places) -> None:
    """Make the pointer's copy lead to the copies of its targets."""

    def to_copy(match: re.Match[str]) -> str:
        target = pointer.resolve(match[1])
        # Before 2.48, git takes only an absolute path back to a linked work tree.
        is_back_link = os.path.basename(pointer.file) == "gitdir"
        path = tree + places.place(target) if is_back_link else places.route(pointer.start, target)
        return match[0][: match.start(1) - match.start()] + path

    copy = tree + places.place(pointer.file)
    text = _read(copy)
    if (edited := pointer.pattern.sub(to_copy, text)) != text:
        write_file(Path(copy), os.fsencode(edited), Path(tree))


def prepare_copy(top: str, tree: str, places: Places, *, altered: Sequence[str], ours: Iterable[str]) -> None:
    """Keep what staging did out of `git status` in the copy of the repository at `top`, and stop it pushing.

    `altered` are the user's paths whose copies differ or are missing. `ours` are patterns from `ignore_pattern`.
    """
    copy = tree + places.place(top)
    common = common_folder(copy)
    if not os.path.isdir(f"{common}/objects") or not common.startswith(os.path.realpath(tree) + "/"):
        return
    _append(Path(common, "config"), _TRUST_THE_INDEX + _NO_PUSH, tree)
    if lines := "".join(f"\n{pattern}" for pattern in ours):
        _append(Path(common, "info/exclude"), os.fsencode(f"{lines}\n"), tree)
    if clean := [path for path, is_clean in tracked(top, altered).items() if is_clean]:
        _run_at(copy, "update-index", "--skip-worktree", "-z", "--stdin", stdin="\0".join(clean))


def ignore_pattern(relative: str, glob: str = "") -> str:
    """A line of `.gitignore` for exactly that path, or for what matches `glob` in that folder."""
    path = re.sub(r"[\\*?\[ ]", r"\\\g<0>", relative).replace("\n", "?")
    return "/" + os.path.normpath(os.path.join(path, glob))


def common_folder(top: str) -> str:
    """Where the repository of a work tree keeps its objects, refs and settings."""
    elsewhere = Pointer(f"{top}/.git", _GITDIR, top, is_needed=True).targets()
    own = elsewhere[0] if elsewhere else os.path.realpath(f"{top}/.git")
    shared = Pointer(f"{own}/commondir", _LINE, own, is_needed=True).targets()
    return shared[0] if shared else own


def stop_search_at(tree: str) -> None:
    """Stop git from looking above the tree, where it would find the repository that holds `TFH_HOME`.

    A bare repository does that and refuses whatever needs a work tree. A broken one would fail `git ls-remote` too.
    """
    if any(os.path.lexists(f"{folder}/.git") for folder in ancestors(os.path.realpath(tree))):
        for name in ("objects", "refs"):
            make_folder(Path(tree, ".git", name), Path(tree))
        Path(tree, ".git/HEAD").write_text("ref: refs/heads/main\n")
        Path(tree, ".git/config").write_text("[core]\n\trepositoryformatversion = 0\n\tbare = true\n")


def _append(path: Path, data: bytes, tree: str) -> None:
    write_file(path, (path.read_bytes() if path.is_file() else b"") + data, Path(os.path.realpath(tree)))


def _read(path: str) -> str:
    with swallowed(OSError):
        if os.path.isfile(path):
            return os.fsdecode(Path(path).read_bytes())
    return ""
