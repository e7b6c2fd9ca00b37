"""What each kind of command does about an object that its provider's changed settings no longer reach."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.model import secrets
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.relay.records import Stray


@dataclass
class Strays:
    stack: str
    # For its teardown to report.
    notes: list[str]
    # By the words of the command that made the plan.
    _planned: dict[tuple[str, ...], Stray] = field(default_factory=dict)

    def tolerance(self, spec: CommandSpec, *, teardown: bool) -> Callable[[Stray], bool]:
        """The apply of a saved plan reads nothing again, so it is refused here for what the plan read."""
        if spec.name == "plan":
            self._planned.pop(spec.words, None)
        if spec.applies and spec.planned_by and (stray := self._planned.get(spec.planned_by.words)):
            raise UsageError(
                f'the saved plan of stack "{self.stack}" was not applied, since it would lose track of {stray.what}.'
                f"\n  Its provider did not find it, now that these settings differ: {stray.changed}."
                "\n  Destroy the stack before you change them, or use a second workspace."
            )
        return partial(self._tolerates, spec, teardown)

    def _tolerates(self, spec: CommandSpec, teardown: bool, stray: Stray) -> bool:
        # Settings can change between a refresh and the apply, if they are ephemeral or the stack itself makes them.
        planner = spec.planned_by or spec
        if stray.found == "has not looked" and (planner.value("refresh") is None or planner.is_on("refresh")):
            return True
        if teardown:
            return self._in_teardown(stray)
        if spec.name == "plan":
            self._planned[spec.words] = stray
            return True
        # What the engine's `test` forgets is deleted from its receipts.
        return spec.name == "test" and stray.found == "nothing"

    def _in_teardown(self, stray: Stray) -> bool:
        """It may have gone with the server that held it, and must not keep all the rest from being destroyed."""
        note = secrets.mask(
            f'stack "{self.stack}": {stray.what} was not found, and may still exist where it was made.'
            f" These settings of its provider have changed since: {stray.changed}"
        )
        if (gone := stray.found == "nothing") and note not in self.notes:
            self.notes.append(note)
        return gone
