"""The user's plugin cache, which no engine of ours is given.

Terraform unpacks over a package there whenever the lock file does not vouch for it. That fails while the provider runs,
and spoils every folder that links to it. So we read the cache ourselves, and add only whole packages that it lacks.
"""

from __future__ import annotations

import os
import shutil
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import remove_tree

# How a 64-bit program starts on Linux and on macOS.
_ELF, _MACH_O = b"\x7fELF\x02\x01", b"\xcf\xfa\xed\xfe"
_MACH_O_SEGMENT = 0x19
_HEADERS = 1 << 16


def packages(cache: Path, address: str) -> dict[str, Path]:
    """Those that hold a whole program, by their place."""
    programs = sorted((cache / address).glob(f"*/*_*/terraform-provider-{address.split('/')[2]}*"))
    return {str(path.parent.relative_to(cache)): path.parent for path in programs if _is_whole(path)}


def add(cache: Path, place: str, package: Path) -> None:
    """A CI job may keep nothing but this cache for the next. One that cannot be written to costs only time."""
    if os.path.lexists(cache / place):
        return
    with swallowed(OSError):
        partial = Path(tempfile.mkdtemp(dir=cache, prefix=".tfharness-"))
        try:
            shutil.copytree(package, partial, dirs_exist_ok=True)
            (cache / place).parent.mkdir(parents=True, exist_ok=True)
            # This fails if someone has put files there since.
            partial.rename(cache / place)
        finally:
            remove_tree(partial)


def _is_whole(program: Path) -> bool:
    """An `init` that is killed, or still unpacking, leaves the start of a program, and there may be no hash to tell."""
    with swallowed(OSError, struct.error), program.open("rb") as file:
        head = file.read(_HEADERS)
        ends = list(_segment_ends(head))
        return head.startswith(b"#!") or (bool(ends) and max(ends) <= os.fstat(file.fileno()).st_size)
    return False


def _segment_ends(head: bytes) -> Iterator[int]:
    if head.startswith(_ELF):
        table, size, count = struct.unpack_from("<Q14xHH", head, 32)
        for number in range(count):
            yield sum(struct.unpack_from("<8xQ16xQ", head, table + number * size))
    elif head.startswith(_MACH_O):
        position = 32
        for _ in range(min(struct.unpack_from("<I", head, 16)[0], _HEADERS)):
            kind, size = struct.unpack_from("<II", head, position)
            if kind == _MACH_O_SEGMENT:
                yield sum(struct.unpack_from("<QQ", head, position + 40))
            position += size
