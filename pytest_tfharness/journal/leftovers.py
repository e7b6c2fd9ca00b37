"""What to tell the user about a workspace that is still on disk."""

from __future__ import annotations

import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from pytest_tfharness.engine.home import Home
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.fingerprint import required_variables
from pytest_tfharness.journal.ledger import Ledger
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model import secrets
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.events import creations
from pytest_tfharness.model.state import count


def sweep_command(home: Home, *words: str) -> str:
    """A command line that works as printed, in whichever shell the user has open."""
    root = home.runs.parent
    prefix = f"TFH_HOME={shlex.quote(str(root))} " if home.cache == root / "cache" else ""
    return f"{prefix}{shlex.join([*_program(), *words])}"


def _program() -> list[str]:
    """pytest is often run from a virtual environment that is not on the PATH."""
    return ["tfharness"] if shutil.which("tfharness") else [sys.executable, "-m", "pytest_tfharness"]


def remaining(entry: Entry) -> list[str]:
    """What we created, and a state has held."""
    held = {a for ledger in entry.ledgers for a in (*ledger.addresses("ours"), *ledger.set_aside.values())}
    return sorted(held | {was.address for ledger in entry.ledgers for drop in ledger.dropped for was in drop.objects})


def unaccounted(entry: Entry) -> dict[str, str]:
    """What may be ours and no destroy can be trusted to reach, each with the reason."""
    return dict(_reasons(entry))


def _reasons(entry: Entry) -> Iterator[tuple[str, str]]:
    """Each unaccounted address with its reason. One can come more than once, if it has had several objects."""
    for loss in entry.losses:
        yield from ((address, str(cause)) for address, cause in loss.reported().items())
    for ledger in entry.ledgers:
        yield from ((address, str(cause)) for address, cause in ledger.unaccounted.items())
        yield from _unreached(ledger).items()
        for address in ledger.addresses("doubtful"):
            if address not in ledger.forgiven:
                yield address, "nothing proves that we created it, so it was left"


def _unreached(ledger: Ledger) -> dict[str, str]:
    return {address: ledger.unreached[address] for address in ledger.addresses("ours") if address in ledger.unreached}


def may_hold_resources(entry: Entry) -> bool:
    unsettled = entry.losses or any(ledger.intents for ledger in entry.ledgers)
    return bool(unsettled or remaining(entry) or unaccounted(entry))


def explain_failure(home: Home, entry: Entry, cause: str) -> str:
    """Say what is left, why, and the command that finishes the job."""
    doubtful = dict.fromkeys(_reasons(entry))
    unreached = {address for ledger in entry.ledgers for address in _unreached(ledger)}
    listed = [
        *(address for address in remaining(entry) if address not in unreached),
        *(f"{address}: {why}" for address, why in doubtful),
    ]
    what = f"left {count(len(listed), 'resource')}:" if listed else "could not check what is left."
    lines = [f'teardown of stack "{entry.name}" {what}', *(f"  {line}" for line in listed[:50])]
    if len(listed) > 50:
        lines.append(f"  and {len(listed) - 50} more")
    if cause:
        lines.append(f"\n{cause}\n")
    lines.append(f"The state is kept in {Path(entry.folder, entry.root)}")
    if any(ledger.addresses("doubtful") for ledger in entry.ledgers):
        lines.append("If all that is in that state is yours, destroy it with:")
        lines.append(f"  {sweep_command(home, 'exec', entry.id, '--', 'destroy')}")
    if not doubtful or _retry_may_help(entry):
        lines += ["To retry, run:", f"  {sweep_command(home, 'sweep', '--yes', entry.id)}"]
    lines += variables_needed(entry)
    if unreached:
        lines.append("What a provider does not find may be in another account. Sweep with the test's own credentials.")
    failing = any(ledger.failing_provisioners() for ledger in entry.ledgers)
    if doubtful:
        lines.append("A sweep may not reach what is listed with a reason. If it is yours, remove it by hand, and run:")
    elif failing:
        lines.append("To destroy the objects without the destroy-time provisioners that failed, run:")
    if doubtful or failing:
        lines.append(f"  {sweep_command(home, 'sweep', '--yes', '--forget-unrecorded', entry.id)}")
    return secrets.mask("\n".join(lines))


def _retry_may_help(entry: Entry) -> bool:
    """A retry cannot help if all that is wrong lies in the past, such as a provisioner that was skipped."""
    return bool(
        remaining(entry) or entry.losses or any(each.intents or each.addresses("doubtful") for each in entry.ledgers)
    )


def how_to_inspect(home: Home, entry: Entry) -> str:
    return (
        f'stack "{entry.name}" is kept in {Path(entry.folder, entry.root)}'
        f"\n  inspect: {sweep_command(home, 'exec', entry.id, '--', 'show')}"
        f"\n  destroy: {sweep_command(home, 'sweep', '--yes', entry.id)}"
    ) + "".join(f"\n  {line}" for line in variables_needed(entry))


def cannot_reuse(home: Home, entry: Entry, why: str) -> UsageError:
    lines = [f'stack "{entry.name}" is still up from an earlier run, and cannot be reused: {why}']
    lines += ["To start afresh, destroy it:", f"  {sweep_command(home, 'sweep', '--yes', entry.id)}"]
    return UsageError("\n  ".join([*lines, *variables_needed(entry)]))


def variables_needed(*entries: Entry) -> list[str]:
    all_inputs = [inputs for entry in entries for inputs in entry.all_inputs()]
    names = sorted(
        {name for inputs in all_inputs for name in required_variables(inputs.fingerprint)} - {"TF_WORKSPACE"}
    )
    return [f"with these variables set as the test had them: {', '.join(names)}"] if names else []


def may_exist(run: RunFolder, entry: Entry) -> list[str]:
    """What may exist: what the state held, and what commands that never ended had begun to create."""
    begun: set[str] = set()
    for number in [number for ledger in entry.ledgers for number in ledger.intents]:
        begun.update(creations(CommandOutput(run.folder / entry.id, number).events()))
    return sorted({*remaining(entry), *begun})


def left_by(run: RunFolder, home: Home) -> Iterator[tuple[Entry, str]]:
    """Each workspace of a run that has ended, with what to say about it."""
    for _, entry in run.entries():
        if isinstance(entry, Entry) and entry.keep:
            yield entry, how_to_inspect(home, entry)
        elif isinstance(entry, Entry):
            cause = "Its supervisor was killed."
            yield entry, entry.problem or explain_failure(home, entry, cause)
