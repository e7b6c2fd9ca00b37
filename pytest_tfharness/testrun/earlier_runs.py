"""What the end of a run says of the workspaces that are still on disk. Every pytest run looks, so the look is cheap."""

from __future__ import annotations

import time
from pathlib import Path

from pytest_tfharness.engine.home import Home


def mention(reusing: Path | None) -> str:
    """`reusing` is the project, under `--tfh-reuse`. `still_up` speaks for its workspaces."""
    try:
        home = Home.locate()
        entries = list(home.runs.glob("*/*/entry.json"))
        if not entries:
            return ""
        from pytest_tfharness.journal.leftovers import sweep_command
        from pytest_tfharness.journal.runs import RunFolder
        from pytest_tfharness.journal.shelf import Shelf
        from pytest_tfharness.model.state import count

        shelf = Shelf.of(reusing, home).journal if reusing else None
        found = [(RunFolder(path.parent.parent), path.parent.name) for path in entries]
        number = sum(run != shelf and not run.is_using(workspace) for run, workspace in found)
    except (OSError, RuntimeError):
        return ""  # No usable home folder, which is no concern of a run that may not use tf.
    if not number:
        return ""
    return (
        f"tfharness: earlier runs left {count(number, 'workspace')} that may hold resources."
        f" See `{sweep_command(home, 'list')}`; destroy with `{sweep_command(home, 'sweep')}`."
    )


def still_up(project: Path) -> list[str]:
    """All that is on the project's shelf, whether or not this run used it."""
    from pytest_tfharness.journal.entry import Entry
    from pytest_tfharness.journal.leftovers import may_exist, sweep_command, unaccounted, variables_needed
    from pytest_tfharness.journal.shelf import Shelf
    from pytest_tfharness.model.durations import format_duration
    from pytest_tfharness.model.state import count

    home = Home.locate()
    shelf = Shelf.of(project, home).journal
    entries = sorted((entry for _, entry in shelf.entries() if isinstance(entry, Entry)), key=lambda e: e.created)
    lines, several_engines = [], len({entry.engine["name"] for entry in entries}) > 1
    for entry in entries:
        engine = f" on {entry.engine['name']}" if several_engines else ""
        held = count(len(may_exist(shelf, entry)), "resource")
        age = format_duration(max(round(time.time() - entry.created), 0))
        lines.append(f'{entry.id}  stack "{entry.name}"{engine}, {held}, up for {age}  ({entry.test})')
        lines += [f"    perhaps also {address}: {why}" for address, why in unaccounted(entry).items()]
        if why := entry.obstacle_to_reuse():
            lines.append(f"    the next run will refuse it, since {why}")
    if entries:
        lines.append("They stay up until you destroy them:")
        lines.append(f"  {sweep_command(home, 'sweep', '--yes', *(entry.id for entry in entries))}")
        lines += [f"  {line}" for line in variables_needed(*entries)]
    return lines
