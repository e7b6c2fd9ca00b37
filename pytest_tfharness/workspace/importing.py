"""`assert_importable`: a resource is imported into a scratch state, where a plan must then leave it alone."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence

from pytest_tfharness.model.addresses import attribute_path
from pytest_tfharness.model.changes import describe, differences, is_real
from pytest_tfharness.model.diagnostics import render
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.plan import Plan
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.model.state import State, edited_state, stored_instance
from pytest_tfharness.model.values import UNKNOWN
from pytest_tfharness.workspace.runner import Runner


def assert_importable(
    state: State, address: str, id: str | None, ignore: Sequence[str], scratch_with: Callable[[bytes], Runner]
) -> None:
    """`scratch_with` makes a scratch workspace that has the given state."""
    resource = state[address]
    if id is None and not resource.get("id"):
        raise UsageError(f"{address} has no id attribute. Give assert_importable() the id to import.")
    import_id = str(resource["id"] if id is None else id)
    runner = scratch_with(edited_state(state, without=[stored_instance(resource)]))
    known = runner.state.secrets
    with runner.workspace as scratch:
        imported = scratch.run("import", "-input=false", address, import_id, check=False)
        if not imported.ok:
            why = "\n\n".join(render(error, known) for error in imported.errors) or imported.stderr
            raise AssertionError(
                known.mask(f"{address} cannot be imported with the id {json.dumps(import_id)}:\n\n{why}")
            )
        plan = scratch.plan(targets=address)
    _assert_matches(address, import_id, plan, ignore, known)


def _assert_matches(address: str, import_id: str, plan: Plan, ignore: Sequence[str], known: Secrets) -> None:
    def ignored(path: str) -> bool:
        return any(path == name or path.startswith((f"{name}.", f"{name}[")) for name in ignore)

    change = plan[address]
    found = list(differences(change.before, change.after))
    # What the provider will compute afresh follows from the other differences, if there are any.
    causes = [difference for difference in found if difference[2] is not UNKNOWN] or found
    differing = [attribute_path(at) for at, before, after in causes if is_real(before, after)]
    differing += [attribute_path(tuple(path)) for path in change.replace_paths]
    if change.action != "no-op" and not all(map(ignored, differing)):
        raise AssertionError(
            known.mask(f"imported with the id {json.dumps(import_id)}, {address} does not match its configuration:")
            + describe([change], known, only_real=True)
        )
