"""`upgrades`: what a user of the last release would meet, who changes nothing but the module's version."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pytest

from pytest_tfharness.features.examples.aliases import missing_providers
from pytest_tfharness.features.examples.baseline import Baseline
from pytest_tfharness.features.examples.example import Example, read_example
from pytest_tfharness.features.examples.failure import CheckFailed, in_full
from pytest_tfharness.features.examples.renames import advice_on_renames
from pytest_tfharness.features.examples.repository import module_now
from pytest_tfharness.features.examples.trial import Trial, start_trial
from pytest_tfharness.features.examples.upgraded import check_out_upgraded
from pytest_tfharness.model.changes import Change, describe
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.plan import Plan, conclude
from pytest_tfharness.model.state import count
from pytest_tfharness.staging.checkout import check_out
from pytest_tfharness.testrun.run_sources import given_sources
from pytest_tfharness.workspace.creation import swap_source

_DESTROYING = {"delete", "replace"}


def check_upgrade(item: pytest.Item, example: Example, baseline: Baseline) -> None:
    trial = _apply_release(item, example, baseline)
    runner, known = trial.runner, trial.runner.state.secrets
    runner.under_test = True
    try:
        _upgrade(trial, baseline)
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
        destroyed = _because_of_upgrade(destroyed, trial, baseline)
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


def _upgrade(trial: Trial, baseline: Baseline) -> None:
    runner, example = trial.runner, trial.example
    if example.users_code:
        upgraded = check_out_upgraded(example.folder, example.users_code, baseline, runner.state.folder / "upgraded")
        swap_source(runner, trial.spec, upgraded, trial.spec.files)
    else:
        swap_source(runner, trial.spec, example.folder, missing_providers(module_now(example.folder)))


def _destroyed(plan: Plan) -> list[Change]:
    return list(plan.select(action=sorted(_DESTROYING)).values())


def _because_of_upgrade(destroyed: Sequence[Change], trial: Trial, baseline: Baseline) -> list[Change]:
    """Less those that the release itself would replace at its next apply, as it does for a `timestamp()` trigger."""
    trial.runner.under_test = False
    release = check_out([trial.example.folder], baseline.commit, trial.runner.state.folder / "release")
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
