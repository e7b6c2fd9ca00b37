"""Which of a repository's tags are releases of a given module."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from pathlib import PurePath

# As in v1, 1.2.0-rc1, network/v1.2.0 and network-1.2.
_RELEASE = re.compile(r"(?:(?P<of>.*?)[-/@_]+)??(?:v\d+|\d+\.\d+|^\d+$)(?:[-.+].*)?", re.IGNORECASE)


def releases_of(modules: Sequence[PurePath], tags: Collection[str], folders: Collection[PurePath]) -> list[str]:
    """The tags of the first of `modules` that has its own, or else those of the whole repository.

    `folders` are all that have a configuration. A tag that is no release, such as `nightly`, may come after a break and
    so hide it. It counts only if there is no other.
    """
    owners = {tag: found["of"] for tag in tags if (found := _RELEASE.fullmatch(tag))}
    for folder in (folder for module in modules for folder in (module, *module.parents)):
        if own := [tag for tag, owner in owners.items() if owner in _names(folder)]:
            return own
    others = {name for folder in folders for path in (folder, *folder.parents) for name in _names(path)}
    return [tag for tag, owner in owners.items() if owner not in others] or list(owners or tags)


def _names(folder: PurePath) -> set[str]:
    return {folder.name, folder.as_posix(), "-".join(folder.parts)}
