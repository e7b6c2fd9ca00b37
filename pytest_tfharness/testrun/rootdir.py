"""pytest looks for its ini file before it knows our flags, and so takes the path in `--tfh-report ../out` for a test's.

That can lead it to another ini file, or to none. The project's settings are then lost, and a mock with them.
"""

from __future__ import annotations

import inspect
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

from pytest_tfharness.testrun import options


def project(config: pytest.Config) -> Path:
    """The root directory that pytest would have chosen without our flags."""
    return _setup(config, ())[0] if _separate_paths(config) else config.rootpath


def lost_ini(config: pytest.Config) -> str:
    """A warning, or nothing. Raises UsageError if the file that is lost may mock a provider."""
    if not (separate := _separate_paths(config)):
        return ""
    _, intended, settings = _setup(config, ())
    # Not `config.inipath`: the path may have been made since, and xdist's workers will find it.
    if intended is None or intended == _setup(config, list(separate))[1]:
        return ""
    path, flag = next(iter(separate.items()))
    text = f"pytest takes {path} for a test path, and so does not read {intended}. Write {flag}={path} instead."
    if "tfh_mock" in settings or "--tfh-mock" in str(settings.get("addopts")):
        raise pytest.UsageError(f"{text} As it is, the providers that the file mocks would run for real.")
    return f"tfharness: {text}"


def _separate_paths(config: pytest.Config) -> dict[str, str]:
    """Maps each value that is a word of its own, and names something on disk, to its flag."""
    words = itertools.pairwise(config.invocation_params.args)
    start = config.invocation_params.dir
    return {str(value): flag for flag, value in words if options.takes_value(flag) and os.path.exists(start / value)}


def _setup(config: pytest.Config, more: Sequence[str]) -> tuple[Path, Path | None, Any]:
    from _pytest.config.findpaths import determine_setup

    arguments: dict[str, Any] = {
        "inifile": config.getoption("inifilename"),
        "args": [*config.getoption("file_or_dir"), *more],
        "rootdir_cmd_arg": config.getoption("rootdir"),
        "invocation_dir": config.invocation_params.dir,
    }
    if "override_ini" in inspect.signature(determine_setup).parameters:
        arguments["override_ini"] = None  # From pytest 9 on.
    return determine_setup(**arguments)[:3]
