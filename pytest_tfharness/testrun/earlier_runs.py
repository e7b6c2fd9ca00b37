"""What the end of a run says of the workspaces that are still on disk. Every pytest run looks, so the look is cheap."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from pytest_tfharness.engine.home import Home


def mention(summarised: Callable[[], list[Path]]) -> str:
    """It leaves out the workspaces in the `summarised` folders."""
    try:
        home = Home.locate()
        entries = [path for runs in home.all_runs for path in runs.glob("*/*/entry.json")]
        if not entries:
            return ""
        from pytest_tfharness.journal.leftovers import sweep_command
        from pytest_tfharness.journal.runs import RunFolder
        from pytest_tfharness.model.state import count

        left_out = summarised()
        found = [(RunFolder(path.parent.parent), path.parent.name) for path in entries]
        number = sum(run.folder not in left_out and not run.is_using(workspace) for run, workspace in found)
    except (OSError, RuntimeError):
        return ""  # No usable home folder, which is no concern of a run that may not use tf.
    if not number:
        return ""
    return (
        f"tfharness: earlier runs left {count(number, 'workspace')} that may hold resources."
        f" See `{sweep_command(home, 'list')}`; destroy with `{sweep_command(home, 'sweep')}`."
    )
