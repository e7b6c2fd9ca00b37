"""What each kind of command does about an object that its provider's changed settings are not shown to reach."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.journal.findings import Found
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.relay.records import Unreached


@dataclass
class UnreachedPolicy:
    stack: str
    # The plan that we are making only to learn what the providers find. It is never applied.
    survey: CommandSpec | None = None
    # By the words of the command that made the plan.
    _planned: dict[tuple[str, ...], Unreached] = field(default_factory=dict)

    def tolerance(self, spec: CommandSpec, *, teardown: bool) -> Callable[[Unreached], bool]:
        """The apply of a saved plan reads nothing again, so it is refused here for what the plan read."""
        if spec is self.survey:
            return lambda unreached: teardown or not unreached.is_inherited
        if spec.name == "plan":
            self._planned.pop(spec.words, None)
        if spec.applies and spec.planned_by and (unreached := self._planned.get(spec.planned_by.words)):
            raise UsageError(
                f'the saved plan of stack "{self.stack}" was not applied, since it would lose track of'
                f" {unreached.what}:\n  {unreached.finding}."
                "\n  Destroy the stack before you change those settings, or use a second workspace."
            )
        return partial(self._tolerates, spec, teardown)

    def _tolerates(self, spec: CommandSpec, teardown: bool, unreached: Unreached) -> bool:
        found, planner = unreached.finding.found, spec.planned_by or spec
        if teardown:
            # The relay looks for an object itself before it lets it be changed.
            return found == Found.UNREAD
        if unreached.is_inherited:
            return False
        # Settings can change between a refresh and the apply, if they are ephemeral or the stack itself makes them.
        if found == Found.UNREAD and (planner.value("refresh") is None or planner.is_on("refresh")):
            return True
        if spec.name == "plan":
            self._planned[spec.words] = unreached
            return True
        # What a command forgets from a state of its own is deleted from its receipts.
        return spec.has_own_state and found == Found.NOTHING
