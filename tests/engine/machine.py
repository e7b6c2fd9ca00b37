"""A user's machine, and the providers that it can get."""

import os
import shlex
import zipfile

import pytest

from pytest_tfharness import Harness
from tests import tools

HOSTS = ("registry.terraform.io", "registry.opentofu.org")
[RANDOM] = tools.MIRROR.glob(f"{HOSTS[0]}/hashicorp/random/3.9.0/*/terraform-provider-*")
PLATFORM = RANDOM.parent.name
PET = 'resource "random_pet" "a" {}\n'


def requiring(version):
    return f'terraform {{\n  required_providers {{\n    random = {{ version = "{version}" }}\n  }}\n}}\n{PET}'


class Machine:
    """A user's machine with nothing cached, whose engine notes each command that it is given."""

    def __init__(self, folder, engine):
        self.folder = folder
        self.mirror = folder / "mirror"
        self.host = HOSTS[engine.name == "tofu"]
        self.engine = folder / engine.name
        self.mirror.mkdir()
        self.engine.write_text(
            f'#!/bin/sh\necho "$1" >> {self._quoted("commands")}\nexec {shlex.quote(str(engine))} "$@"\n'
        )
        self.engine.chmod(0o755)

    def _quoted(self, name):
        return shlex.quote(str(self.folder / name))

    def program(self, name, mark):
        """A provider that notes its `mark`, and then becomes the real one."""
        real = max(tools.MIRROR.glob(f"{HOSTS[0]}/hashicorp/{name}/*/*/terraform-provider-*"))
        return f"#!/bin/sh\necho {mark} $LAUNCH >> {self._quoted('launches')}\nexec {shlex.quote(str(real))}\n"

    def publish(self, version, *, into=None, host=None, name="random", mark=None, packed=False):
        script = self.program(name, mark or version)
        folder, file = (into or self.mirror) / (host or self.host) / "hashicorp" / name, f"terraform-provider-{name}"
        if packed:
            folder.mkdir(parents=True, exist_ok=True)
            member = zipfile.ZipInfo(file)
            member.external_attr = 0o100755 << 16
            with zipfile.ZipFile(folder / f"{file}_{version}_{PLATFORM}.zip", "w") as archive:
                archive.writestr(member, script)
        else:
            (folder / version / PLATFORM).mkdir(parents=True, exist_ok=True)
            (folder / version / PLATFORM / file).write_text(script)
            (folder / version / PLATFORM / file).chmod(0o755)

    def harness(self, *, mirror=True, **options):
        return Harness(engine=self.engine, mirror=self.mirror if mirror else None, **options)

    def serving(self, ws):
        """The mark of the packages that a plan launches. A new variable sets them apart from earlier spares."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LAUNCH", launch := os.urandom(4).hex())
            ws.plan()
        lines = (self.folder / "launches").read_text().splitlines()
        [mark] = {line.split()[0] for line in lines if line.endswith(launch)}
        return mark

    @property
    def last_launched(self):
        return (self.folder / "launches").read_text().splitlines()[-1].split()[0]

    @property
    def inits(self):
        return (self.folder / "commands").read_text().split().count("init")
