"""What a user has after an upgrade: the repository as it is now, and the user's own code as it was."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from pytest_tfharness.config.files import LOCK_FILE, is_state, small_text
from pytest_tfharness.engine.home import remove_tree
from pytest_tfharness.features.examples.baseline import Baseline
from pytest_tfharness.features.examples.failure import CheckFailed
from pytest_tfharness.staging.checkout import Checkout, check_out


def check_out_upgraded(example: Path, users_code: Path, baseline: Baseline, destination: Path) -> Checkout:
    """A checkout of the baseline, with every change since then that lies outside `users_code`."""
    checkout = check_out([example], baseline.commit, destination)
    for name in _changed_since(baseline):
        if not (now := baseline.repository.top / name).is_relative_to(users_code) and not is_state(now.name):
            _take_over(now, checkout.folder / name)
    # If the providers have moved on, the user needs `init -upgrade`, which ignores the lock file.
    if small_text(checkout.stack / LOCK_FILE) != small_text(example / LOCK_FILE):
        (checkout.stack / LOCK_FILE).unlink(missing_ok=True)
    return checkout


def _changed_since(baseline: Baseline) -> list[str]:
    """Sorted, so that what replaced a folder, or was replaced by one, comes before its files."""
    repository = baseline.repository
    changed = repository.git("diff-index", "-z", "--name-only", baseline.commit, "--")
    # A workspace's home may lie in the repository, in a hidden folder.
    untracked = repository.git("ls-files", "-z", "--others", "--exclude-standard", "--exclude=.*/")
    if changed is None or untracked is None:
        raise CheckFailed(f"git cannot compare {repository.top} with {baseline.name}.\n  Run `git status` to see why.")
    return sorted({name for name in f"{changed}{untracked}".split("\0") if name})


def _take_over(now: Path, then: Path) -> None:
    # A link may lead out of the checkout.
    if then.parent != then.parent.resolve() or now.parent != now.parent.resolve():
        return
    if then.is_dir() and not then.is_symlink():
        remove_tree(then)
    elif os.path.lexists(then):
        then.unlink()
    if now.is_symlink() or now.is_file():
        then.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(now, then, follow_symlinks=False)
    elif (now / ".git").exists():
        shutil.copytree(now, then, symlinks=True, ignore=shutil.ignore_patterns(".*"))
