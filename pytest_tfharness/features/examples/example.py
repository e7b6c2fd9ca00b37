"""One example, and which of its repository's modules it calls."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.module import Module, ModuleCall
from pytest_tfharness.config.syntax import Block
from pytest_tfharness.features.examples.own_address import Own, RemoteCall, own_addresses
from pytest_tfharness.features.examples.repository import Repository, module_now
from pytest_tfharness.staging.module_sources import replacement_for

EXAMPLE_FOLDERS = ("examples", "example")


@dataclass(frozen=True)
class Example:
    """Each path has its links resolved."""

    folder: Path
    repository: Repository
    # What stands for the code of the modules' user, which an upgrade leaves as it was. None if all of it is upgraded.
    users_code: Path | None
    # Those whose interface it relies on.
    modules: Sequence[Path]
    # The sources that are the repository's own.
    own_addresses: Mapping[str, Own] = field(default_factory=dict)
    # The other remote sources, if it calls no module of the repository.
    only_remote: Sequence[str] = ()

    @property
    def own_sources(self) -> dict[str, Path]:
        return {source: own.folder for source, own in self.own_addresses.items()}

    @property
    def subjects(self) -> list[Path]:
        """The folders whose releases it is compared with, the likeliest first."""
        return [*sorted(self.modules, key=lambda module: not self.folder.is_relative_to(module)), self.folder]

    def notes(self, name: str) -> Iterator[str]:
        for source, own in self.own_addresses.items():
            yield (
                f'"{_shown(source)}" is tested against the working tree, because {own.why}.'
                f' If that is another module, put the line "{_shown(source)} =" in tfh_module_sources.'
            )
        if self.only_remote:
            yield (
                f"{name} calls no module of this repository. If one of its sources stands for this repository,"
                f' put a line such as "{_shown(self.only_remote[0])} = ." in tfh_module_sources.'
            )


def _shown(source: str) -> str:
    return re.sub(r"(?<=://)[^/]*:[^/]*@", "", source)


def read_example(
    folder: Path,
    repository: Repository,
    sources: Mapping[str, Path | None],
    *,
    is_itself_a_module: bool = False,
    read: Callable[[Path], Module] = module_now,
) -> Example:
    """`sources` are those that the user has given a folder, or None to have them fetched."""
    top = repository.top
    around = [path for path in (folder, *folder.parents) if path.name in EXAMPLE_FOLDERS and top in path.parents]
    # Examples often share files and helper modules, which are no more a part of a release than they are.
    areas = [*around[:1], folder] if around or not is_itself_a_module else []

    def modules_called(area: Path | None, sources: Mapping[str, Path | None]) -> list[Path]:
        found = (target for _, target in _calls_out_of(area, folder, sources, read))
        return list(dict.fromkeys(target for target in found if target and repository.has(target)))

    if not areas:
        return Example(folder, repository, None, [folder, *modules_called(None, sources)])
    remote = [
        RemoteCall.of(block)
        for block, target in _calls_out_of(areas[0], folder, sources, read)
        if not target and not replacement_for(block.reference("source"), sources)
    ]
    home = around[0].parent if around else top
    own = own_addresses(remote, repository, home, modules_called(areas[0], sources), read)
    sources = {**{source: found.folder for source, found in own.items()}, **sources}
    for area in areas:
        if modules := modules_called(area, sources):
            return Example(folder, repository, area, modules, own)
    if (inner := modules_called(None, sources)) or not remote:
        return Example(folder, repository, None, inner, own)
    # `tf_defaults` may yet lead one of the sources to the module, when it is too late to collect its interface.
    modules = [home] if home != folder and read(home).documents else []
    return Example(folder, repository, None, modules, own, [call.package for call in remote])


def _calls_out_of(
    area: Path | None, start: Path, sources: Mapping[str, Path | None], read: Callable[[Path], Module]
) -> Iterator[tuple[Block, Path | None]]:
    """The calls that lead from `start` out of the area, through any modules in it, each with its local folder."""
    folders = [start]
    for folder in folders:
        for block in read(folder).all("module"):
            target = target_of(ModuleCall.of(block.labels[0], block), folder, sources)
            if not (target and area and target.is_relative_to(area)):
                yield block, target
            elif target not in folders:
                folders.append(target)


def target_of(call: ModuleCall, caller: Path, sources: Mapping[str, Path | None]) -> Path | None:
    if call.path is not None:
        return Path(os.path.realpath(os.path.normpath(caller / call.path)))
    key, rest = replacement_for(call.source, sources) or ("", "")
    return Path(os.path.realpath(folder / rest)) if (folder := sources.get(key)) else None
