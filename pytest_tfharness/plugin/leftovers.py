"""A reminder of what earlier runs left. Every pytest run looks, so the look is cheap."""

from __future__ import annotations

from pytest_tfharness.engine.home import Home


def mention() -> str:
    try:
        home = Home.locate()
        entries = list(home.runs.glob("*/*/entry.json"))
        if not entries:
            return ""
        from pytest_tfharness.journal.leftovers import sweep_command
        from pytest_tfharness.journal.runs import RunFolder

        number = sum(not RunFolder(path.parent.parent).live for path in entries)
    except (OSError, RuntimeError):
        return ""  # No usable home folder, which is no concern of a run that may not use tf.
    if not number:
        return ""
    return (
        f"tfharness: earlier runs left {number} workspace{'s' * (number != 1)} that may hold resources."
        f" See `{sweep_command(home, 'list')}`; destroy with `{sweep_command(home, 'sweep')}`."
    )
