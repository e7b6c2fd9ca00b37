"""Finding and unpacking single packages of a conda channel. They are static binaries, so need no dependencies."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote, urlsplit

from pytest_tfharness.engine.home import Home, private_folder, remove_tree
from pytest_tfharness.model.errors import UsageError

if TYPE_CHECKING:
    from rattler import RepoDataRecord

# conda-forge builds every package for this one, and few providers for any other.
FULLEST_PLATFORM = "linux-64"

_T = TypeVar("_T")
_INDEX_SECONDS = 600.0
_STALL_SECONDS = 120.0
_REPORT_SECONDS = 2.0


@dataclass(frozen=True)
class CondaPackage:
    name: str
    version: str
    url: str
    size: int
    sha256: bytes | None
    md5: bytes | None


class Channel:
    """The channel is conda-forge, or the URL or folder in `TFH_CHANNEL`. Nothing is written outside `home`."""

    def __init__(self, home: Home, say: Callable[[str], None]) -> None:
        try:
            import rattler
            from rattler.networking import RetryMiddleware
        except ImportError:
            raise UsageError(
                "installing engines and providers needs py-rattler, which the toolchain extra brings."
                "\n  Run: pip install py-rattler"
            ) from None
        source = os.environ.get("TFH_CHANNEL") or "conda-forge"
        self.name = _without_credentials(source)
        if source.startswith(("/", ".", "~")):
            source = Path(source).expanduser().resolve().as_uri()
        self.platform = str(rattler.Subdir.current())
        self._source = source
        self._say = say
        self._downloads = private_folder(home.cache / "downloads")
        self._client = rattler.Client([RetryMiddleware(2)])
        self._gateway = rattler.Gateway(cache_dir=home.cache / "channel-index", client=self._client)

    def packages(self, name: str, platform: str | None = None) -> list[CondaPackage]:
        """The last build of each version, oldest version first. By default they are those for this machine."""
        query = self._gateway.query([self._source], _subdirs(platform or self.platform), [name], recursive=False)
        records: list[RepoDataRecord] = [record for found in self._read_index(query) for record in found]
        records.sort(key=lambda record: (record.version, record.build_number, record.file_name))
        builds = {
            str(r.version): CondaPackage(name, str(r.version), r.url, r.size or 0, r.sha256, r.md5) for r in records
        }
        return list(builds.values())

    def names(self) -> list[str]:
        """With those that have no build for this machine."""
        found = self._read_index(self._gateway.names([self._source], _subdirs(self.platform, FULLEST_PLATFORM)))
        return [name.normalized for name in found]

    @contextlib.contextmanager
    def scratch(self, package: CondaPackage) -> Iterator[Path]:
        """An empty folder that only one process at a time has for this package, on the cache's disk."""
        import filelock

        folder = self._downloads / f"{package.name}-{package.version}"
        lock = filelock.FileLock(f"{folder}.lock")
        try:
            try:
                lock.acquire(timeout=0)
            except filelock.Timeout:
                self._say(f"waiting for another process that is installing {package.name} {package.version}")
                lock.acquire()
            remove_tree(folder)
            try:
                yield private_folder(folder)
            finally:
                remove_tree(folder)
        except OSError as error:
            raise UsageError(f"cannot install {package.name} {package.version}: {error}") from None
        finally:
            lock.release()

    def unpack(self, package: CondaPackage, scratch: Path) -> Path:
        """Download and verify the package, and return the folder in `scratch` that holds its files."""
        from rattler.package_streaming import extract

        label = f"{package.name} {package.version}"
        url = urlsplit(package.url)
        archive = scratch / Path(unquote(url.path)).name
        self._say(f"downloading {label} ({package.size / 1e6:.0f} MB)")
        with archive.open("wb") as file:
            if url.scheme == "file":
                with open(unquote(url.path), "rb") as original:
                    shutil.copyfileobj(original, file)
            else:
                self._await(self._download(package, file), f"download {label}")
        algorithm, expected = ("sha256", package.sha256) if package.sha256 else ("md5", package.md5)
        with archive.open("rb") as written:
            if hashlib.file_digest(written, algorithm).digest() != expected:
                raise UsageError(
                    f"the download of {label} does not match the checksum that {self.name} lists.\n"
                    "  Nothing of it was installed. Try again."
                )
        try:
            extract(archive, scratch / "files")
        except Exception as error:
            raise UsageError(f"cannot unpack {label} in {scratch}: {error}") from None
        archive.unlink()
        return scratch / "files"

    async def _download(self, package: CondaPackage, file: IO[bytes]) -> None:
        from rattler.package_streaming import download_to_writer

        task = asyncio.ensure_future(download_to_writer(self._client, package.url, file))
        received, progressed = 0, time.monotonic()
        while not (await asyncio.wait([task], timeout=_REPORT_SECONDS))[0]:
            if file.tell() > received:
                received, progressed = file.tell(), time.monotonic()
                self._say(f"  {received / 1e6:.0f} of {package.size / 1e6:.0f} MB")
            elif time.monotonic() - progressed > _STALL_SECONDS:
                raise TimeoutError
        task.result()

    def _read_index(self, query: Coroutine[Any, Any, _T]) -> _T:
        return self._await(asyncio.wait_for(query, _INDEX_SECONDS), "read the list of packages")

    def _await(self, work: Coroutine[Any, Any, _T], purpose: str) -> _T:
        try:
            return asyncio.run(work)
        except Exception as error:  # py-rattler's errors share no base class.
            cause = _without_credentials(" ".join(str(error).split())) or "no answer"
            raise UsageError(
                f"cannot {purpose} from {self.name}: {cause}\n"
                "  Check the network and HTTPS_PROXY, or set TFH_CHANNEL to a mirror's URL or folder."
            ) from None


def _subdirs(*platforms: str) -> list[Any]:
    # Only a channel's noarch folder has to exist, so only it tells a wrong address from an empty channel.
    return [*dict.fromkeys(platforms), "noarch"]


def _without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@|(?<=/t/)[^/\s]+", "***", text)
