"""A program that runs a command as an offline workspace would, for a process that itself needs the network."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from pytest_tfharness.offline.cutoff import Cutoff


def main(given: Collection[str], command: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory(prefix="tfharness-") as folder:
        cutoff = Cutoff(given, lambda: Path(folder, "home"))
        env = cutoff.environment(os.environ, for_programs=True)
        if code := cutoff.confinement().popen(command, env=env).wait():
            print(cutoff.missed(0, by_program=True), file=sys.stderr)
    sys.exit(code)
