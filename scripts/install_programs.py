"""Fetch the servers and the other programs that the tests run, and link them into FOLDER/bin."""

import argparse
import sys
from pathlib import Path

from pytest_tfharness.engine.channel import FULLEST_PLATFORM, Channel
from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.toolchain import publish
from pytest_tfharness.model.errors import UsageError

# Each package's version, and the programs taken from it.
PACKAGES = {
    "vault": ("2.0.1", ["vault"]),
    "conftest": ("0.68.0", ["conftest"]),
    "delve": ("1.26.0", ["dlv"]),
    "etcd": ("3.4.16", ["etcd"]),
    "kubernetes-server": ("1.34.3", ["kube-apiserver", "kube-controller-manager"]),
}


def fetch(name: str, home: Home) -> list[Path]:
    version, programs = PACKAGES[name]
    paths = [home.cache / "toolchain" / "programs" / program / version / program for program in programs]
    if all(path.is_file() for path in paths):
        return paths
    channel = Channel(home, print)
    package = next((package for package in channel.packages(name) if package.version == version), None)
    if package is None and channel.platform != FULLEST_PLATFORM:
        print(f"{channel.name} has no {name} {version} for {channel.platform}. Its tests run only if it is on PATH.")
        return []
    if package is None:
        raise UsageError(f"{channel.name} has no {name} {version} for {channel.platform}.")
    with channel.scratch(package) as scratch:
        files = channel.unpack(package, scratch)
        return [publish(files / "bin" / path.name, path.parent, path.name) for path in paths]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("packages", nargs="+", choices=PACKAGES)
    options = parser.parse_args()
    links = options.folder / "bin"
    links.mkdir(parents=True, exist_ok=True)
    try:
        for name in options.packages:
            for program in fetch(name, Home.locate()):
                (links / program.name).unlink(missing_ok=True)
                (links / program.name).symlink_to(program)
    except UsageError as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
