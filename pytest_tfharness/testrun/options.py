"""Each option is a `--tfh-*` flag, a `TFH_*` variable and a `tfh_*` ini key, in that order of precedence.

Only mocks add up, so that a flag never undoes the project's own.
"""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pytest

if TYPE_CHECKING:
    from pytest_tfharness.model.choices import Choice

_OPTIONS = {
    "engine": (
        "SPEC",
        "terraform, tofu, a path, terraform@1.5.7 or docker:IMAGE. Repeat to run each test on each.",
    ),
    "mirror": ("DIR", "Take providers from this folder only."),
    "providers": ("relay|native", "native lets the engine launch providers itself. Default: relay."),
    "mock": ("NAME", "Mock this provider or type, or all, and cut off all else that is not real. May be repeated."),
    "real": ("NAME", "Let offline workspaces use this provider, or programs, or backends. May be repeated."),
    "keep": ("never|failed|always", "Skip teardown, and say how to inspect and sweep. Default: never."),
    "grace": ("DURATION", "How long an interrupted engine has before it is killed. Default: 60s."),
    "deadline": ("DURATION", "Stop testing and clean up this long after the start, such as 1h45m."),
    "cleanup_timeout": ("DURATION", "How long one workspace's teardown may take. Default: 1h."),
    "retry_pause": ("DURATION", "The first pause before a failed command is tried again. Default: 0.5s."),
    "report": ("DIR", "Write logs and an HTML timeline there."),
    "debug": ("FILE", "Append a log of each command, and of each error that is swallowed, to this file."),
    "stacks": ("DIR", "Look for stacks there too. May be repeated."),
}
_STARTED = pytest.StashKey[float]()
_CHOICES = pytest.StashKey["list[Choice]"]()
_REPEATABLE = {"engine", "mock", "real", "stacks"}
_FLAGS_WITH_VALUES: set[str] = set()
_PATHS = {"debug", "mirror", "report", "stacks"}


def add(parser: pytest.Parser) -> None:
    """Those of the core. A feature adds its own with `add_option` and `add_switch`."""
    for name, (metavar, text) in _OPTIONS.items():
        add_option(parser, name, metavar, text, repeatable=name in _REPEATABLE)
    sources = "Use a local folder in place of a remote module. May be repeated."
    add_option(parser, "module_sources", "SOURCE=DIR", sources, repeatable=True, by_line=True)


def add_option(
    parser: pytest.Parser,
    name: str,
    metavar: str,
    text: str,
    *,
    repeatable: bool = False,
    is_path: bool = False,
    by_line: bool = False,
    may_be_bare: bool = False,
) -> None:
    """With `by_line`, each value in the ini file is a whole line, which can hold spaces.

    A flag that `may_be_bare` counts as not given if it has no value, as when that is an unset variable.
    """
    action, nargs = "append" if repeatable else "store", "?" if may_be_bare else None
    _group(parser).addoption(_flag(name), action=action, nargs=nargs, metavar=metavar, help=text)
    kind: Literal["linelist", "args", "string"] = "linelist" if by_line else "args" if repeatable else "string"
    parser.addini(f"tfh_{name}", text, type=kind)
    _FLAGS_WITH_VALUES.add(_flag(name))
    if repeatable:
        _REPEATABLE.add(name)
    if is_path:
        _PATHS.add(name)


def add_switch(parser: pytest.Parser, name: str, text: str) -> None:
    _group(parser).addoption(_flag(name), action="store_const", const="true", help=text)
    parser.addini(f"tfh_{name}", text)


def _group(parser: pytest.Parser) -> pytest.OptionGroup:
    return parser.getgroup("tfharness", "Terraform and OpenTofu tests")


def takes_value(word: object) -> bool:
    return str(word) in _FLAGS_WITH_VALUES


def _flag(name: str) -> str:
    return f"--tfh-{name.replace('_', '-')}"


def values(config: pytest.Config, name: str) -> list[str]:
    found, base = with_base(config, name)
    return [str(base / Path(text).expanduser()) if _is_path(name, text) else text for text in found]


def with_base(config: pytest.Config, name: str) -> tuple[list[str], Path]:
    """The values as they were given, and the folder that a path in them starts from."""
    base = config.invocation_params.dir
    given = config.getoption(f"tfh_{name}")
    if not given and (text := os.environ.get(f"TFH_{name.upper()}")):
        given = [part.strip() for part in text.split(",")] if name in _REPEATABLE else text
    if not given:
        given, base = config.getini(f"tfh_{name}"), config.inipath.parent if config.inipath else base
    return [text for text in ([given] if isinstance(given, str) else given) if text], base


def _is_path(name: str, text: str) -> bool:
    return name in _PATHS or (name == "engine" and "/" in text and not text.startswith("docker:"))


def value(config: pytest.Config, name: str) -> str | None:
    """Those of an option that can be repeated are joined by commas, as in its variable."""
    return ",".join(values(config, name)) or None


def choices(config: pytest.Config) -> list[Choice]:
    """What the ini file, the environment and the flags had mocked and real when the run began, in that order."""
    if _CHOICES not in config.stash:
        config.stash[_CHOICES] = _read_choices(config)
    return config.stash[_CHOICES]


def _read_choices(config: pytest.Config) -> list[Choice]:
    sources = (
        [config.getini(f"tfh_{name}") for name in ("mock", "real")],
        [os.environ.get(f"TFH_{name}", "").split() for name in ("MOCK", "REAL")],
        [config.getoption(f"tfh_{name}") or [] for name in ("mock", "real")],
    )
    if not any(map(any, sources)):
        return []
    from pytest_tfharness.model.choices import run_choice
    from pytest_tfharness.model.errors import UsageError

    try:
        return [run_choice(mock, real) for mock, real in sources if mock or real]
    except UsageError as error:
        raise pytest.UsageError(f"--tfh-mock and --tfh-real: {error}") from None


def is_on(config: pytest.Config, name: str) -> bool:
    text = (value(config, name) or "false").lower()
    if text not in ("true", "1", "false", "0"):
        raise pytest.UsageError(f'TFH_{name.upper()} and tfh_{name} take true or false, not "{text}".')
    return text in ("true", "1")


def check_switch(config: pytest.Config, name: str) -> None:
    """Refuse a bad value before any test runs."""
    is_on(config, name)


def started(config: pytest.Config) -> float:
    """When this run began, which is what a deadline counts from."""
    return config.stash.setdefault(_STARTED, time.time())


def check(config: pytest.Config) -> None:
    """Refuse a bad value before any test runs."""
    choices(config)
    if report := value(config, "report"):
        require_writable("--tfh-report", Path(report))
    if any(
        value(config, name)
        for name in ("providers", "keep", "grace", "deadline", "cleanup_timeout", "retry_pause", "debug")
    ):
        from pytest_tfharness import debug
        from pytest_tfharness.model.errors import UsageError
        from pytest_tfharness.model.settings import Settings, duration_option

        try:
            debug.write_to(Settings.read(lambda name: value(config, name)).debug)
            duration_option("deadline", (value(config, "deadline") or "0").replace("none", "0"))
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None


def require_writable(flag: str, folder: Path) -> None:
    """The folder need not exist yet."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise pytest.UsageError(f"{flag}: cannot write to {folder}: {nearest} is not a writable folder.")


def engines(config: pytest.Config) -> list[str]:
    return list(dict.fromkeys(values(config, "engine")))


def engine_ids(specs: list[str]) -> list[str]:
    short = [spec if spec.startswith("docker:") else os.path.basename(spec) for spec in specs]
    return short if len(set(short)) == len(short) else specs


def engine_suffixes(config: pytest.Config) -> dict[str, str]:
    """For an item that is no Python test: maps each engine's spec, or "" for the default, to the end of its name."""
    if len(specs := engines(config)) <= 1:
        return dict.fromkeys(specs or [""], "")
    return {spec: f"[{name}]" for spec, name in zip(specs, engine_ids(specs), strict=True)}
