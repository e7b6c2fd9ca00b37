"""`tfharness install`: engines, Terragrunt and providers from conda-forge, into the user's cache."""

from __future__ import annotations

import os
import platform
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.engine.channel import FULLEST_PLATFORM, Channel, CondaPackage
from pytest_tfharness.engine.home import Home, private_folder
from pytest_tfharness.model.engine import TERRAFORM_REGISTRY, TOFU_REGISTRY, Version
from pytest_tfharness.model.errors import UsageError, nearest

_BINARIES = {"terraform": "terraform", "opentofu": "tofu", "terragrunt": "terragrunt"}
_HOSTS = (TERRAFORM_REGISTRY, TOFU_REGISTRY)
_PROVIDER_PREFIX = "terraform-provider-"
_WORD = r"[a-z0-9][a-z0-9_-]*"
_SPEC = re.compile(
    rf"(?:(?:registry\.(?:terraform\.io|opentofu\.org)/)?(?P<namespace>{_WORD})/)?(?P<name>{_WORD})"
    r"(?:@v?(?P<version>[0-9]+(?:[._-]?[0-9a-z])*+))?"
)


@dataclass(frozen=True)
class _Spec:
    name: str
    version: str | None
    namespace: str | None
    is_engine: bool

    @property
    def package(self) -> str:
        return self.name if self.is_engine else _PROVIDER_PREFIX + self.name


def install(specs: Sequence[str], home: Home, say: Callable[[str], None]) -> list[str]:
    """Install each of `specs`, such as `terraform@1.5`, `tofu` or `hashicorp/random@3.9.0`.

    A provider or Terragrunt that has no build for this machine is passed over, with a word on what to do without it.
    Returns those providers, as they were given.
    """
    channel = None
    # Everything is looked up first, so that a typo does not surface after a long download.
    missing: list[tuple[_Spec, CondaPackage]] = []
    unbuilt: dict[str, _Spec] = {}
    for text, spec in [(text, _parse(text)) for text in specs]:
        if spec.version and _is_installed(spec, spec.version, home):
            say(f"{spec.name} {spec.version} is already installed")
            continue
        if channel is None:
            channel = Channel(home, say)
            say(f"reading the list of packages from {channel.name}")
        if package := _choose(spec, channel):
            missing.append((spec, package))
        else:
            unbuilt[text] = spec
    if channel is None:
        return []
    for spec, package in missing:
        with channel.scratch(package) as scratch:
            if _is_installed(spec, package.version, home):
                say(f"{spec.name} {package.version} is already installed")
                continue
            place = _place_engine if spec.is_engine else _place_provider
            path = place(spec, package.version, channel.unpack(package, scratch), home)
            say(f"installed {spec.name} {package.version} at {path}")
            if spec.is_engine and spec.name != "terragrunt" and (other := shutil.which(path.name)):
                say(f"{other} is on PATH and comes first. To use this one: --tfh-engine {path.name}@{package.version}")
    for spec in unbuilt.values():
        say(_without_a_build(spec, channel))
    return [text for text, spec in unbuilt.items() if not spec.is_engine]


def _parse(text: str) -> _Spec:
    match = _SPEC.fullmatch(text.lower())
    if not match:
        raise UsageError(
            f"{text!r} is not an engine or a provider to install.\n"
            "  Write NAME or NAME@VERSION, such as tofu, terraform@1.5 or hashicorp/random@3.9.0."
        )
    name, version, namespace = match.group("name", "version", "namespace")
    engine = "opentofu" if name == "tofu" else name
    if engine in _BINARIES and not namespace:
        return _Spec(engine, version, None, is_engine=True)
    return _Spec(name.removeprefix(_PROVIDER_PREFIX), version, namespace, is_engine=False)


def _choose(spec: _Spec, channel: Channel) -> CondaPackage | None:
    """None if it can be done without, and only lacks a build. Raises UsageError for what looks like a mistake."""
    packages = channel.packages(spec.package)
    if found := _newest_match(spec, packages):
        return found
    is_needed = spec.name in ("terraform", "opentofu") and spec.is_engine
    elsewhere = [] if is_needed else channel.packages(spec.package, FULLEST_PLATFORM)
    if _newest_match(spec, elsewhere):
        return None
    if known := packages or elsewhere:
        position = sum(Version(package.version) < (spec.version or "") for package in known)
        near = ", ".join(package.version for package in known[max(position - 3, 0) : position + 3])
        raise UsageError(
            f"{channel.name} has no {spec.name} {spec.version or 'release'} for {channel.platform}.\n"
            f"  The nearest versions are: {near}."
        )
    providers = [n.removeprefix(_PROVIDER_PREFIX) for n in channel.names() if n.startswith(_PROVIDER_PREFIX)]
    meant = None if spec.is_engine else nearest(spec.name, {*providers, *_BINARIES, "tofu"} - {spec.name}, cutoff=0.8)
    if is_needed or meant:
        hint = f'\n  Did you mean "{meant}"?' if meant else ""
        raise UsageError(f'{channel.name} has no engine or provider "{spec.name}" for {channel.platform}.{hint}')
    return None


def _newest_match(spec: _Spec, packages: Sequence[CondaPackage]) -> CondaPackage | None:
    exact = [package for package in packages if package.version == spec.version]
    prefix = f"{spec.version}." if spec.version else ""
    releases = [p for p in packages if p.version.startswith(prefix) and re.fullmatch(r"[0-9.]+", p.version)]
    return next(reversed(exact or releases), None)


def _without_a_build(spec: _Spec, channel: Channel) -> str:
    cure = "The engine will fetch that provider itself when a test needs it."
    if spec.is_engine:
        cure = "To test its units, install it another way and put it on PATH."
    name = " ".join(filter(None, [spec.name, spec.version]))
    return f"{channel.name} has no build of {name} for {channel.platform}. {cure}"


def _is_installed(spec: _Spec, version: str, home: Home) -> bool:
    if spec.is_engine:
        return (home.installed_engines / spec.name / version / "bin" / _BINARIES[spec.name]).is_file()
    pattern = f"{spec.namespace or '*'}/{spec.name}/{version}/{_target()}/{spec.package}*"
    return all(any((home.installed_providers / host).glob(pattern)) for host in _HOSTS)


def _target() -> str:
    """This machine, as a provider mirror names it."""
    machine = platform.machine().lower()
    return f"{sys.platform}_{ {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(machine, machine) }"


def _place_engine(spec: _Spec, version: str, files: Path, home: Home) -> Path:
    binary = files / "bin" / _BINARIES[spec.name]
    if not binary.is_file():
        raise UsageError(f"the package {spec.package} {version} holds no bin/{binary.name}.")
    return publish(binary, home.installed_engines / spec.name / version, f"bin/{binary.name}")


def _place_provider(spec: _Spec, version: str, files: Path, home: Home) -> Path:
    # Packages older than Terraform 0.13 have the binary in bin/, and name no namespace.
    mirrored = next(files.glob(f"plugins/*/*/{spec.name}/*/*/{spec.package}*"), None)
    binary = mirrored or next(files.glob(f"bin/{spec.package}*"), None)
    if binary is None:
        raise UsageError(f"the package {spec.package} {version} holds no provider binary.")
    namespace = mirrored.parents[3].name.lower() if mirrored else "hashicorp"
    if spec.namespace not in (None, namespace):
        raise UsageError(
            f"the package {spec.package} holds {namespace}/{spec.name}, not {spec.namespace}/{spec.name}.\n"
            f"  If that is the provider you mean, install {namespace}/{spec.name}."
        )
    for host in _HOSTS:
        folder = home.installed_providers / host / namespace / spec.name / version / _target()
        publish(binary, folder, binary.name)
    return home.installed_providers


def publish(binary: Path, folder: Path, name: str) -> Path:
    """Make `folder`, holding the unpacked `binary` as `name`, appear whole or not at all."""
    if not (folder / name).is_file():
        staged = binary.parent / ".staged"
        private_folder((staged / name).parent)
        try:
            os.link(binary.resolve(), staged / name)
        except OSError:
            shutil.copy2(binary, staged / name)
        (staged / name).chmod(0o755)
        private_folder(folder.parent)
        shutil.rmtree(folder, ignore_errors=True)
        staged.rename(folder)
    return folder / name
