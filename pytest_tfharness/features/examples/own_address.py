"""Tells which remote sources in an example stand for the example's own repository."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.config.module import Module
from pytest_tfharness.config.syntax import Block
from pytest_tfharness.features.examples.repository import Repository

_SOURCE = re.compile(r"(?P<package>(?:[^/?]*://)?[^?]*?)(?://(?P<inner>[^?]*))?(?:\?.*?(?://(?P<later>.*))?)?")
_REGISTRY = re.compile(r"(?:(?!github\.com/|bitbucket\.org/)[^/@]+\.[^/@]+/)?([\w-]+)/([\w-]+)/([a-z\d]+)")
_META_ARGUMENTS = {"source", "version", "count", "for_each", "providers", "depends_on"}


@dataclass(frozen=True)
class RemoteCall:
    """`package` is the source without its `//subfolder` and its `?ref=`."""

    package: str
    subfolder: str
    arguments: frozenset[str]

    @classmethod
    def of(cls, block: Block) -> RemoteCall:
        parts = _SOURCE.fullmatch(block.reference("source").replace("\n", " "))
        assert parts
        arguments = frozenset(block.attributes.keys() - _META_ARGUMENTS)
        return cls(parts["package"], parts["inner"] or parts["later"] or "", arguments)


@dataclass(frozen=True)
class Own:
    """The folder of the repository that a package stands for."""

    folder: Path
    why: str


def own_addresses(
    calls: Iterable[RemoteCall],
    repository: Repository,
    home: Path,
    by_path: Collection[Path],
    read: Callable[[Path], Module],
) -> dict[str, Own]:
    """`home` is the module that the example belongs to. `by_path` are the modules that it calls by path."""
    top, packages = repository.top, defaultdict[str, list[RemoteCall]](list)
    for call in calls:
        packages[call.package].append(call)
    by_remote = {
        package: Own(top, f'it matches the git remote "{remote}"')
        for package in packages
        for remote, url in reversed(repository.remotes.items())
        if _is_published_from(package, url)
    }
    if by_remote or not packages:
        return by_remote

    # A fork or a mirror has another address, so weaker signs must do. They hold only for a call that could be meant.
    def could_be(root: Path, call: RemoteCall) -> bool:
        module = read(root / call.subfolder)
        wrapped = {RemoteCall.of(block).package for block in (*module.all("module"), *read(root).all("module"))}
        return bool(module.documents) and root / call.subfolder not in by_path and call.package not in wrapped

    # A repository of many modules publishes each one under an address of its own.
    possible = [
        (package, root)
        for root in dict.fromkeys([home, top])
        for package, calls in packages.items()
        if all(could_be(root, call) for call in calls)
    ]
    for package, root in possible:
        if root == top and _has_name_of(package, repository):
            return {package: Own(root, "it has the repository's name")}
    for package, root in possible:
        if root != top and not by_path and root.name.lower() in _module_names(package):
            return {package: Own(root, "it has the name of the module's folder")}
    fits = {(package, root): _fit(packages[package], root, read) for package, root in possible if not by_path}
    if any(fits.values()):
        why = "its arguments are this module's variables, and the example calls no module here by path"
        package, root = max(fits, key=lambda pair: fits[pair])
        return {package: Own(root, why)}
    return {}


def _is_published_from(package: str, url: str) -> bool:
    """A registry publishes OWNER/terraform-PROVIDER-NAME as OWNER/NAME/PROVIDER."""
    if address := _REGISTRY.fullmatch(package):
        return _location(url).endswith(f"/{address[1]}/{_repository_name(package)}".lower())
    return _location(package) == _location(url)


def _has_name_of(package: str, repository: Repository) -> bool:
    known = [repository.top.name.lower(), *map(_location, repository.remotes.values())]
    return _repository_name(package) in {word for text in known for word in re.split(r"[^\w-]", text)}


def _repository_name(package: str) -> str:
    address = _REGISTRY.fullmatch(package)
    return f"terraform-{address[3]}-{address[2]}".lower() if address else _location(package).rpartition("/")[2]


def _module_names(package: str) -> list[str]:
    address = _REGISTRY.fullmatch(package)
    return [_repository_name(package), *([address[2].lower()] if address else [])]


def _location(url: str) -> str:
    """The host and the path, which are the same over HTTPS and SSH."""
    bare = re.sub(r"^(?:git::)?(?:[\w+]+://)?(?:[^/]*@)?", "", url.lower())
    return re.sub(r":(?:\d+/)?", "/", bare, count=1).rstrip("/").removesuffix(".git")


def _fit(calls: Sequence[RemoteCall], top: Path, read: Callable[[Path], Module]) -> int:
    """How many of the arguments the modules here take. A change under test may have dropped a few of them."""
    taken = sum(
        len(call.arguments & {block.labels[0] for block in read(top / call.subfolder).all("variable")})
        for call in calls
    )
    return taken if 3 * taken >= 2 * sum(len(call.arguments) for call in calls) else 0
