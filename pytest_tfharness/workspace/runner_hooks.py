"""Where a feature takes part in one working copy's commands, in the test's process."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pytest_tfharness.client.operation import Finished
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.model.result import Result
from pytest_tfharness.model.state import State
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Overrides, RunCommand
from pytest_tfharness.stacks.graph import GraphNode
from pytest_tfharness.stacks.references import Ref


class RunnerHooks:
    """A feature overrides those that it needs. None of the last four is called for a command of our own."""

    def extra_variables(self, spec: CommandSpec, overlay: Mapping[str, Any]) -> set[str]:
        """The names that this command takes although the stack does not declare them."""
        return set()

    def attachments(self, spec: CommandSpec, mocked_refs: list[Ref] | None) -> dict[str, str]:
        """Files for the feature's hooks in the supervisor, which teardown gets too. `mocked_refs` is as for a `Ref`."""
        return {}

    def source_copied(self) -> None:
        """The test has made the workspace, or swapped its source. No command has read the new copy yet."""

    def adapt_copy(self, spec: CommandSpec, variables: Mapping[str, Any], mocked_refs: list[Ref] | None) -> Overrides:
        """Edit the copy for a command that is being prepared, and return override blocks for that command alone.

        `variables` are as the test gave them. Teardown has the edits, and not the blocks.
        """
        return {}

    def advice(self, result: Result) -> list[str]:
        """What the feature knows of why a command failed, for its error."""
        return []

    def left_out_of_graph(self, command: str) -> dict[GraphNode, str]:
        """The stacks that a graph's "apply" or "plan" is to pass over, each with what says so."""
        return {}

    def extend_entry(self, entry: Entry) -> None:
        """Set the feature's part of a new workspace's entry, which from then on only the supervisor has."""

    def before_sharing(self) -> None:
        """The next command is the one apply of a shared stack."""

    def handed_out(self) -> None:
        """A test or a fixture gets this shared stack, which another may have applied, even in another process."""

    def before_command(self, command: RunCommand) -> RunCommand:
        """Returns the command that is to be sent."""
        return command

    def command_started(self, command: RunCommand) -> None:
        """The engine is loading, so work that is done here costs the test no time."""

    def after_command(self, command: RunCommand, outcome: Outcome, finished: Finished, state: State | None) -> None:
        """`state` is the one that the command left, if it can change one."""

    def review(self, command: RunCommand, outcome: Outcome, finished: Finished, state: State | None) -> Finished:
        """Follows every feature's `after_command`. Returns how the command ended, as the test is to hear of it."""
        return finished
