"""The private per-user folders, and how files in them are written."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.values import digest

# Unlike /tmp, it is kept when the machine restarts.
LAST_RESORT = Path("/var/tmp")


@dataclass(frozen=True)
class Home:
    """`runs` holds the journal and the workspaces. Anything in `cache` can be made again."""

    runs: Path
    cache: Path
    # Where an earlier release had its runs by default. What is there is listed and swept, and nothing is added.
    former_runs: Path | None = None

    @classmethod
    def locate(cls) -> Home:
        if override := os.environ.get("TFH_HOME"):
            root = Path(override).expanduser().resolve()
            return cls(root / "runs", root / "cache")
        import platformdirs

        usual = platformdirs.user_state_path("tfharness").resolve()
        # On macOS that has a space, at which a shell would split the path of a script in a workspace.
        state = _without_spaces() if _has_space(usual) else None
        cache = platformdirs.user_cache_path("tfharness").resolve()
        return cls(state / "runs", cache, usual / "runs") if state else cls(usual / "runs", cache)

    @property
    def all_runs(self) -> list[Path]:
        return list(filter(None, [self.runs, self.former_runs]))

    def around(self, run: Path) -> Home:
        """The home as it was for the run in that folder."""
        return replace(self, runs=run.parent, former_runs=None) if run.parent == self.former_runs else self

    @property
    def installed_engines(self) -> Path:
        """Holds `<terraform|opentofu>/<version>/bin/<terraform|tofu>`."""
        return self.cache / "toolchain" / "engines"

    @property
    def schemas(self) -> Path:
        return self.cache / "schemas"

    @property
    def installed_providers(self) -> Path:
        """An unpacked filesystem mirror."""
        return self.cache / "toolchain" / "providers"


def _has_space(path: Path) -> bool:
    return any(map(str.isspace, str(path)))


def _without_spaces() -> Path | None:
    state = (Path.home() / ".local/state/tfharness").resolve()
    if not _has_space(state):
        return state
    state = LAST_RESORT.resolve() / f"tfharness-{os.getuid()}-{digest(str(state))[:8]}"
    with swallowed(OSError):
        state.mkdir(mode=0o700, exist_ok=True)
        # Anyone can make a folder of that name first.
        status = state.lstat()
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return state
    return None


def private_folder(path: Path, *, durable: bool = False) -> Path:
    """Make `path`, and any missing parent, for this user alone. `durable` is for one that is to hold durable files."""
    try:
        if not path.is_dir():
            # Whoever later makes a durable folder in a parent cannot know that it is new.
            private_folder(path.parent, durable=True)
            path.mkdir(mode=0o700, exist_ok=True)
            if durable:
                sync_folder(path.parent)
    except OSError as error:
        raise UsageError(
            f"cannot make the folder {path}: {error.strerror}.\n  Set TFH_HOME to a folder you can write to."
        ) from None
    return path


def write_atomically(path: Path, content: bytes, *, durable: bool = False) -> None:
    """Replace `path` with a private file, whole or not at all. `durable` survives a power cut too."""
    descriptor, scratch = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            if durable:
                file.flush()
                sync_file(descriptor)
        os.replace(scratch, path)
    except BaseException:
        Path(scratch).unlink(missing_ok=True)
        raise
    if durable:
        sync_folder(path.parent)


def sync_file(descriptor: int) -> None:
    """Make its content survive a power cut. On macOS, `fsync` leaves that in the drive's own cache."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            # Network and virtual file systems lack it.
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY):
                raise
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Make its entries survive a power cut. Syncing a file saves its content, and not its name."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Some file systems cannot sync a folder, and one above our home need not be readable.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):
            raise


def remove_tree(path: Path) -> None:
    """Delete a folder, read-only subfolders included, without following links."""
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
        shutil.rmtree(path, ignore_errors=True)


def file_identity(path: Path) -> list[str | int]:
    """A value that changes whenever the file does. The file is not read: a provider can be over a gigabyte."""
    status = path.stat()
    return [os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


@contextlib.contextmanager
def locked(path: Path, check_wanted: Callable[[], None]) -> Iterator[None]:
    """Lock a part of the cache, which other runs share. `check_wanted` raises to end the wait."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    while not lock.is_locked:
        check_wanted()
        with swallowed(Timeout):
            lock.acquire(timeout=0.2, poll_interval=0.01)
    try:
        yield
    finally:
        lock.release()


def is_engine_binary(path: Path) -> bool:
    """Whether the file is an engine itself, and not a shim or a wrapper script."""
    real = path.resolve()
    named = real.name.startswith(("terraform", "tofu", "opentofu")) and "-provider-" not in real.name
    return named and real.is_file() and real.stat().st_size > 30_000_000
