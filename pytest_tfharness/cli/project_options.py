"""The options that a pytest run in this folder would have, read without running pytest."""

from __future__ import annotations

import configparser
import os
import shlex
import tomllib
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed

_PYTESTS_OWN = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
_INI_FILES = (*_PYTESTS_OWN, "pyproject.toml", "tox.ini", "setup.cfg")


def option(name: str, flag: str | None) -> tuple[list[str], str]:
    """An option's values, and where they come from."""
    if flag:
        return [flag], f"--{name}"
    if text := os.environ.get(f"TFH_{name.upper()}"):
        return text.split(",") if name == "engine" else [text], f"TFH_{name.upper()}"
    if not (path := ini_file(Path.cwd())):
        return [], ""
    given = (_pytest_section(path) or {}).get(f"tfh_{name}") or []
    if isinstance(given, str):
        given = shlex.split(given) if name == "engine" else [given]
    values = [str(path.parent / text) if _is_path(name, text) else text for text in given]
    return values, f"tfh_{name} in {path}" if values else ""


def ini_file(start: Path) -> Path | None:
    """The one that pytest would read for tests in that folder."""
    paths = (folder / file for folder in (start, *start.parents) for file in _INI_FILES)
    return next((path for path in paths if _pytest_section(path) is not None), None)


def _is_path(name: str, value: str) -> bool:
    """Whether the value is a path. An engine can also be a name, or a container image."""
    return name == "mirror" or ("/" in value and ":" not in value)


def _pytest_section(path: Path) -> dict[str, Any] | None:
    with swallowed(OSError, ValueError, KeyError, configparser.Error):
        text = path.read_text("utf-8")
        if path.suffix == ".toml":
            document = tomllib.loads(text)
            table = (document["tool"] if path.name == "pyproject.toml" else document)["pytest"]
            return dict(table.get("ini_options", table))
        ini = configparser.ConfigParser(interpolation=None)
        ini.read_string(text)
        return dict(ini["tool:pytest" if path.suffix == ".cfg" else "pytest"])
    # pytest looks no further than a file that is named after it, even an empty one.
    return {} if path.name in _PYTESTS_OWN and os.path.isfile(path) else None
