"""`upgrades`: what a user of the last release would meet, who changes nothing but the module's version."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pytest

from pytest_tfharness.config.files import LOCK_FILE, is_state, names_in
from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.features.examples.aliases import missing_providers
from pytest_tfharness.features.examples.baseline import Baseline
from pytest_tfharness.features.examples.example import Example, read_example
from pytest_tfharness.features.examples.failure import CheckFailed, in_full
from pytest_tfharness.features.examples.renames import advice_on_renames
from pytest_tfharness.features.examples.repository import has_configuration, module_now
from pytest_tfharness.features.examples.trial import Trial, start_trial
from pytest_tfharness.model.changes import Change, describe
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.plan import Plan, conclude
from pytest_tfharness.model.state import count
from pytest_tfharness.staging.checkout import Checkout, check_out
from pytest_tfharness.staging.git import ignore_pattern
from pytest_tfharness.testrun.run_sources import given_sources
from pytest_tfharness.workspace.creation import swap_source

_DESTROYING = {"delete", "replace"}


def check_upgrade(item: pytest.Item, example: Example, baseline: Baseline) -> None:
    trial = _apply_release(item, example, baseline)
    runner, known = trial.runner, trial.runner.state.secrets
    release = check_out([example.folder], baseline.commit, runner.state.folder / "release")
    runner.under_test = True
    try:
        if has_configuration(example.folder):
            _upgrade_modules(trial, trial.example, release)
        else:
            _upgrade_around(trial, example, baseline)
        plan = trial.workspace.plan()
    except HarnessError as error:
        raise CheckFailed(
            f"since {baseline.name}, the example as it was then no longer plans with today's modules:"
            f"\n\n{in_full(error)}"
        ) from None
    advice = ""
    if destroyed := _destroyed(plan):
        configuration = runner.copy.configuration()
        folders = {call: runner.copy.origin(configuration.folder_of(it)) for call, it in configuration.called.items()}
        advice = advice_on_renames(plan, {call: _shown(folder, item) for call, folder in folders.items()})
        destroyed = _because_of_upgrade(destroyed, trial, release)
    item.user_properties += [("upgrade_destroys", dedent(describe([change], known)).strip()) for change in destroyed]
    what = f"since {baseline.name}, an upgrade would destroy {count(len(destroyed), 'resource')}"
    try:
        conclude(plan, known.mask(f"{what}:{describe(destroyed, known)}{advice}") if destroyed else "", _DESTROYING)
    except AssertionError as failure:
        raise CheckFailed(str(failure)) from None


def _apply_release(item: pytest.Item, example: Example, baseline: Baseline) -> Trial:
    try:
        # It may have called its module by an address then, even if it uses a path now.
        then = read_example(example.folder, example.repository, given_sources(item.config), read=baseline.module)
        own = {**then.own_addresses, **example.own_addresses} if example.users_code else example.own_addresses
        trial = start_trial(item, replace(example, own_addresses=own), baseline)
        item.addfinalizer(trial.tear_down)
        trial.runner.under_test = False
        trial.apply()
    except (HarnessError, CheckFailed) as error:
        raise CheckFailed(
            f"the example as it was at {baseline.name} does not apply, so the upgrade was not checked:"
            f"\n\n{in_full(error)}"
            f"\n\nIf that release was at fault, list {item.nodeid} in tfh_expected_failures until the next one."
        ) from None
    return trial


def _upgrade_modules(trial: Trial, example: Example, release: Checkout) -> None:
    """Stage the working tree, with the release's version of the user's code laid over it."""
    overlay: dict[str, Path] = {}
    newer: list[str] = []
    for now, then in _differences(example.users_code, release) if example.users_code else ():
        name = os.path.relpath(now, example.folder)
        # A user would need `init -upgrade` if the providers have moved on, and that ignores the lock file.
        if then.is_file() and name != LOCK_FILE:
            overlay[name] = then
        elif os.path.lexists(now):
            steps_up = name.split("/").count("..")
            newer.append("/".join([".."] * steps_up) + ignore_pattern(name[3 * steps_up :]))
    providers = trial.spec.files if example.users_code else missing_providers(module_now(example.folder))
    swap_source(trial.runner, replace(trial.spec, exclude=newer), example.folder, {**providers, **overlay})


def _upgrade_around(trial: Trial, example: Example, baseline: Baseline) -> None:
    """The working tree has no such example to stage, so its changes are made in a checkout of the release."""
    repository, users_code = example.repository, example.users_code or example.folder
    mixed = check_out([example.folder], baseline.commit, trial.runner.state.folder / "mixed")
    changed = repository.git("diff-index", "-z", "--name-only", baseline.commit, "--")
    # A workspace's home may lie in the repository, in a hidden folder.
    untracked = repository.git("ls-files", "-z", "--others", "--exclude-standard", "--exclude=.*/")
    if changed is None or untracked is None:
        raise CheckFailed(f"git cannot compare {repository.top} with {baseline.name}.\n  Run `git status` to see why.")
    names = sorted({name for name in f"{changed}{untracked}".split("\0") if name})
    pairs = [(repository.top / name, mixed.folder / name) for name in names]
    pairs = [(now, then) for now, then in pairs if not now.is_relative_to(users_code) and not is_state(now.name)]
    for now, then in pairs:
        # A link may lead out of the checkout. What replaced a folder, or was replaced by one, comes before its files.
        if then.parent != then.parent.resolve() or now.parent != now.parent.resolve():
            continue
        if then.is_dir() and not then.is_symlink():
            remove_tree(then)
        elif os.path.lexists(then):
            then.unlink()
        if now.is_symlink() or now.is_file():
            then.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(now, then, follow_symlinks=False)
        elif (now / ".git").exists():
            shutil.copytree(now, then, symlinks=True, ignore=shutil.ignore_patterns(".*"))
    (mixed.stack / LOCK_FILE).unlink(missing_ok=True)
    swap_source(trial.runner, trial.spec, mixed, trial.spec.files)


def _differences(now: Path, release: Checkout) -> Iterator[tuple[Path, Path]]:
    """Each file that is not as it was, and each folder that is new, with its path in the release."""
    then = release.folder / now.relative_to(release.repository)
    if then.is_dir() and not then.is_symlink():
        for name in sorted({*names_in(now), *names_in(then)}):
            if not is_state(name):
                yield from _differences(now / name, release)
    elif not then.is_dir() and not (now.is_file() and then.is_file() and now.read_bytes() == then.read_bytes()):
        yield now, then


def _destroyed(plan: Plan) -> list[Change]:
    return list(plan.select(action=sorted(_DESTROYING)).values())


def _because_of_upgrade(destroyed: Sequence[Change], trial: Trial, release: Checkout) -> list[Change]:
    """Less those that the release itself would replace at its next apply, as it does for a `timestamp()` trigger."""
    trial.runner.under_test = False
    swap_source(trial.runner, trial.spec, release, trial.spec.files)
    anyway = {change.address: change for change in _destroyed(trial.workspace.plan())}

    def is_routine(change: Change) -> bool:
        usual = anyway.get(change.previous_address or change.address)
        if not usual or (usual.action, usual.reason) != (change.action, change.reason):
            return False
        return all(path in usual.replace_paths for path in change.replace_paths)

    return [change for change in destroyed if not is_routine(change)]


def _shown(folder: Path, item: pytest.Item) -> str:
    return os.path.relpath(folder, item.config.rootpath.resolve())
