"""What the end of a run says of the workspaces that stay up."""

from __future__ import annotations

import time
from pathlib import Path

from pytest_tfharness.engine.home import Home
from pytest_tfharness.features.reuse.record import obstacle_to_reuse
from pytest_tfharness.features.reuse.store import ReuseStore
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.leftovers import may_exist, sweep_command, unaccounted, variables_needed
from pytest_tfharness.model.durations import format_duration
from pytest_tfharness.model.state import count


def still_up(project: Path) -> list[str]:
    """All that is in the project's store, whether or not this run used it."""
    home = Home.locate()
    store = ReuseStore.of(project, home).journal
    entries = sorted((entry for _, entry in store.entries() if isinstance(entry, Entry)), key=lambda e: e.created)
    lines, several_engines = [], len({entry.engine["name"] for entry in entries}) > 1
    for entry in entries:
        engine = f" on {entry.engine['name']}" if several_engines else ""
        held = count(len(may_exist(store, entry)), "resource")
        age = format_duration(max(round(time.time() - entry.created), 0))
        lines.append(f'{entry.id}  stack "{entry.name}"{engine}, {held}, up for {age}  ({entry.test})')
        lines += [f"    perhaps also {address}: {why}" for address, why in unaccounted(entry).items()]
        if why := obstacle_to_reuse(entry):
            lines.append(f"    the next run will refuse it, since {why}")
    if entries:
        lines.append("They stay up until you destroy them:")
        lines.append(f"  {sweep_command(home, 'sweep', '--yes', *(entry.id for entry in entries))}")
        lines += [f"  {line}" for line in variables_needed(*entries)]
    return lines
