"""A scratch folder in which whole processes are timed, cut off from the user's own settings."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest_tfharness
from pytest_tfharness.config.syntax import quote
from pytest_tfharness.model.engine import Engine

OUR_PLUGINS = ("tfharness", "timeout")
PACKAGE_PARENT = Path(pytest_tfharness.__file__).parents[1]


class BenchmarkFailed(Exception):
    """Something that was to be timed did not work, so its time means nothing."""


@dataclass(frozen=True)
class Timing:
    """`cpu` covers the process and every descendant that it waited for."""

    wall: float
    cpu: float
    output: str


def pytest_command(*plugins: str) -> list[str]:
    """Each tool pays for its own plugins and no others."""
    return [sys.executable, "-m", "pytest", "-q", *(f"-p{name}" for name in ("no:cacheprovider", *plugins))]


@dataclass(frozen=True)
class Lab:
    folder: Path
    engine: Engine
    mirror: Path
    options: argparse.Namespace

    def rounds(self, default: int) -> range:
        return range(self.options.rounds or default)

    def project(self, files: Mapping[str, str]) -> Path:
        """A new folder, whose first run finds nothing cached."""
        project = Path(tempfile.mkdtemp(dir=self.folder), "project")
        installation = (
            f"provider_installation {{\n  filesystem_mirror {{\n    path = {quote(str(self.mirror))}\n  }}\n}}\n"
        )
        for name, text in {"pytest.ini": "[pytest]\n", "../cli.tfrc": installation, **files}.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(textwrap.dedent(text), "utf-8")
        return project

    def environment(self, project: Path) -> dict[str, str]:
        """One engine and one source of providers for every tool, and none of the user's credentials."""
        return {
            "PATH": os.environ["PATH"],
            # Otherwise a benchmark in one checkout would time whichever other one is installed.
            "PYTHONPATH": str(PACKAGE_PARENT),
            "HOME": str(project.parent),
            "CHECKPOINT_DISABLE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_DEBUG_TEMPROOT": str(project.parent),
            "TF_CLI_CONFIG_FILE": str(project.parent / "cli.tfrc"),
            "TFH_HOME": str(project.parent / "tfharness"),
            "TFH_ENGINE": str(self.engine.path),
            "TFH_MIRROR": str(self.mirror),
        }

    def time(
        self, project: Path, *commands: Sequence[str], expect: str = "", env: Mapping[str, str] | None = None
    ) -> Timing:
        """Run the commands in turn. Each must succeed, and the last must print `expect`."""
        environment = {**self.environment(project), **(env or {})}
        started, cpu, output = time.perf_counter(), _children_cpu(), ""
        for command in commands:
            done = subprocess.run(command, cwd=project, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
            output = (done.stdout + done.stderr).decode("utf-8", "replace")
            if done.returncode:
                raise BenchmarkFailed(f"`{' '.join(command)}` exited with {done.returncode}:\n{output[-4000:]}")
        if expect not in output:
            raise BenchmarkFailed(f"`{' '.join(commands[-1])}` did not print {expect!r}:\n{output[-4000:]}")
        return Timing(time.perf_counter() - started, _children_cpu() - cpu, output)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
