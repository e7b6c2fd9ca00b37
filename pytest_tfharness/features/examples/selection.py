"""Which examples a run is to test, from its options and its paths."""

from __future__ import annotations

import glob
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from pytest_tfharness.config.files import has_configuration
from pytest_tfharness.features.examples.example import Example, read_example
from pytest_tfharness.features.examples.finding import find_below
from pytest_tfharness.features.examples.repository import Repository
from pytest_tfharness.testrun import options
from pytest_tfharness.testrun.run_sources import given_sources

_MOST_SHOWN = 5


@dataclass(frozen=True)
class Selection:
    examples: Sequence[Example]
    # Whether the run would take an example in that folder, which need not exist any more.
    covers: Callable[[Path], bool]
    # Whether patterns say what is an example, and not `finding.py`.
    is_listed: bool
    # The tests that were named in full, as in `examples/basic::upgrades`. No other is collected for an example.
    named: Sequence[tuple[Path, str]] = ()
    # Under `tfharness check`, all else that pytest may collect. Python files beside a module are seldom its tests.
    other_paths: Sequence[Path] | None = None


def select(config: pytest.Config) -> Selection:
    """Raises `pytest.UsageError`, since a run that checks nothing must not pass."""
    start = config.invocation_params.dir
    paths = [(start / arg.partition("::")[0]).resolve() for arg in config.args]
    paths = paths if config.args_source == pytest.Config.ArgsSource.ARGS else []
    named = _take_named_tests(config)
    matched = _matching(config)
    if checked := config.getoption("tfh_check"):
        return _for_check(config, (start / checked).resolve(), matched, paths, named)
    if config.getoption("tfh_examples"):
        _refuse_expanded_pattern(config, matched, paths)
    within = [folder for folder in matched if any(map(folder.is_relative_to, paths))]
    # Paths narrow a run. But a flag asks for its folders, and a module's interface is found through its examples.
    takes_all = named or not paths or (config.getoption("tfh_examples") and not within)
    examples = [_read(config, folder) for folder in (matched if takes_all else within)]
    return Selection(examples, partial(_is_listed, config, [] if takes_all else paths), True, named)


def _for_check(
    config: pytest.Config, folder: Path, matched: list[Path], paths: list[Path], named: list[tuple[Path, str]]
) -> Selection:
    others = {*Repository.holding(folder, folder).ignored(), *filter(None, given_sources(config).values())}
    found = find_below(folder, Repository.holding(folder, config.rootpath.resolve()).top, others)
    listed = [example for example in matched if example.is_relative_to(folder)]
    covers = partial(_is_listed, config, [folder]) if listed else lambda path: path.is_relative_to(folder)
    other_paths = [*found.test_files, *(path for path in paths if path != folder)]
    examples = [_read(config, example) for example in listed or found.examples]
    if not examples and not found.test_files and has_configuration(folder):
        examples = [_read(config, folder, is_itself_a_module=True)]
    if examples or found.test_files:
        return Selection(examples, covers, bool(listed), named, other_paths)
    message = f"there is nothing to check in {folder}: it has no examples, no test files and no .tf file."
    if shown := [os.path.relpath(module, config.invocation_params.dir) for module in found.modules[:_MOST_SHOWN]]:
        pattern = os.path.join(os.path.dirname(shown[0]), "*")
        message += f"\n  These folders have a configuration: {', '.join(shown)}."
        message += f"\n  Name one, or several as in: tfharness check -- --tfh-examples '{pattern}'"
    raise pytest.UsageError(message)


def _read(config: pytest.Config, folder: Path, *, is_itself_a_module: bool = False) -> Example:
    repository = Repository.holding(folder, config.rootpath.resolve())
    return read_example(folder, repository, given_sources(config), is_itself_a_module=is_itself_a_module)


def _matching(config: pytest.Config) -> list[Path]:
    patterns, base = options.with_base(config, "examples")
    found: list[Path] = []
    for pattern in patterns:
        # A folder's own name may have brackets in it.
        names = [pattern] if (base / pattern).is_dir() else glob.glob(pattern, root_dir=base, recursive=True)
        folders = sorted(filter(has_configuration, ((base / name).resolve() for name in names)))
        if not folders:
            hint = f"\n  For the folders in it, write '{pattern.rstrip('/')}/*'." if names == [pattern] else ""
            raise pytest.UsageError(f'--tfh-examples: "{pattern}" matches no folder with a .tf file in {base}.{hint}')
        found += folders
    return list(dict.fromkeys(found))


def _is_listed(config: pytest.Config, within: Sequence[Path], folder: Path) -> bool:
    patterns, base = options.with_base(config, "examples")
    whole = (os.path.normpath(os.path.join(glob.escape(str(base.resolve())), pattern)) for pattern in patterns)
    return any(map(folder.match, whole)) and (not within or any(map(folder.is_relative_to, within)))


def _refuse_expanded_pattern(config: pytest.Config, matched: list[Path], paths: list[Path]) -> None:
    """The shell gives the flag only the first match, and pytest would find no test in the rest."""
    beside = {folder.parent for folder in matched}
    for path in paths:
        if path.parent in beside and path not in matched and has_configuration(path):
            pattern = os.path.join(os.path.relpath(path.parent, config.invocation_params.dir), "*")
            raise pytest.UsageError(
                f"{path} is given as a path, but --tfh-examples does not match it, so it would not be tested."
                f"\n  Quote a pattern, so that the shell leaves it alone: --tfh-examples '{pattern}'"
            )


def _take_named_tests(config: pytest.Config) -> list[tuple[Path, str]]:
    """pytest refuses `::` after a folder, so those arguments are taken out of its list."""
    named = []
    for arg in list(config.args):
        path, _, name = arg.partition("::")
        if name and (folder := (config.invocation_params.dir / path).resolve()).is_dir():
            config.args.remove(arg)
            named.append((folder, name))
    return named
