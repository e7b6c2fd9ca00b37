"""Finds out which objects of a state the providers still reach, where their settings are not shown to be the same.

A plan that is never applied has them read each object. The relay sees what they find, and for a provider that runs
natively the plan itself shows it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.journal.created import provider_in
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.findings import Described, Finding, Findings, judge
from pytest_tfharness.journal.fingerprint import Difference, differences
from pytest_tfharness.journal.ledger import Ledger
from pytest_tfharness.journal.logins import Role
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.journal.settings_history import SettingsHistory
from pytest_tfharness.model import values
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.state import State, stored_objects
from pytest_tfharness.offline.readers import is_remote
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Context, RunCommand
from pytest_tfharness.supervisor.commands.launcher import Launcher
from pytest_tfharness.supervisor.commands.relaying import Providers
from pytest_tfharness.supervisor.commands.state_reader import StateReader
from pytest_tfharness.supervisor.job import Job

# An object's address, and its key if it is deposed.
Place = tuple[str, str]

_NAMES_A_FILE = re.compile(r"profile|credentials|_paths?$|_files?$")


@dataclass
class SettingsChecks:
    """Keeps a command that the relay cannot guard from losing track of a workspace's objects."""

    entry: Entry
    history: SettingsHistory
    launcher: Launcher
    reader: StateReader
    # True if the workspace was loaded from disk, so that the files which its providers read may have changed.
    reopened: bool

    def before_test_command(self, job: Job, command: RunCommand, providers: Providers, *, relayed: bool) -> None:
        self.history.watched.update(command.chosen)
        self.history.presumed = ()
        if not relayed:
            cure = "Destroy the stack before you change those settings, or use a second workspace."
            self.require_reach(job, command, providers, cure)

    def require_reach(self, job: Job, command: RunCommand, providers: Providers, cure: str) -> None:
        """Raises UsageError if the command could lose track of an object of ours."""
        context = command.context
        ledger = self.entry.ledger_of(context.named_workspace)
        if not command.spec.provisions or not ledger or not ledger.inputs or not self.holds_remote_objects(ledger):
            return
        changes = differences(ledger.inputs.fingerprint, context.original_env, self.entry.id)
        if not (changes := [change for change in changes if change.is_credential or not change.is_input]):
            return
        given = [f"-{flag}={value}" for flag, value in command.spec.own_flags if flag in ("var", "var-file")]
        survey = Survey(self, ledger, changes)
        survey.make(job, context, providers, ["-refresh-only", *given])
        if unreached := survey.unreached(self.reader.state(job, context)):
            lines = "".join(f"\n  {address}: {finding}" for address, finding in unreached.items())
            raise UsageError(
                f'`{command.spec.name}` was not run, since stack "{self.entry.name}" could lose track of what it made:'
                f"{lines}\n{cure}"
            )

    def holds_remote_objects(self, ledger: Ledger) -> bool:
        return any(self.is_remote(found.provider, found.type) for found in ledger.objects if found.owner == "ours")

    def is_remote(self, configuration: str, resource_type: str) -> bool:
        return resource_type != "terraform_data" and is_remote(self.entry, provider_in(configuration), resource_type)


class Survey:
    """`changes` are those of the environment since the ledger's inputs were recorded."""

    def __init__(self, checks: SettingsChecks, ledger: Ledger, changes: Sequence[Difference]) -> None:
        self._checks = checks
        self._ledger = ledger
        self._changes = changes
        self._relayed = checks.history.findings
        self._native = Findings()
        # Whether each object has been read.
        self.is_complete = False

    def make(self, job: Job, context: Context, providers: Providers, flags: Sequence[str]) -> None:
        checks, file = self._checks, self._checks.launcher.folder / "survey.tfharness-plan"
        context = replace(context, env=without_cli_args(context.env))
        plan = CommandSpec.parse(["plan", *flags, f"-out={file}", "-lock=false", "-input=false", "-json"])
        state = checks.reader.state(job, context)
        presumed, checks.history.presumed = checks.history.presumed, self._changes
        checks.launcher.relaying.unreached_policy.survey = plan
        try:
            outcome = self._run(job, plan, context, providers)
            self.is_complete = outcome.ok
            unread = [known for _, _, known in self._objects(state) if not self._relayed.latest_settings(known)]
            # One that is alone will be looked for before it is changed.
            self._relayed.is_partial = not outcome.ok and len(unread) > 1
            # Each engine has a provider under a host of its own.
            native = {address.partition("/")[2] for address in outcome.native.keys() - providers.attached.keys()}
            unseen = [found for found in self._objects(state) if found[2].provider.partition("/")[2] in native]
            doubts = [*self._changes, *(_files_named(providers.configuration) if checks.reopened else ())]
            if unseen and doubts:
                show = CommandSpec.parse(["show", "-json", str(file)])
                refreshed = self._refreshed(self._run(job, show, context, providers)) if outcome.ok else None
                for place, settings, known in unseen:
                    found = None if refreshed is None else replace(known, values=refreshed.get(place, {}))
                    self._native.add(settings, known, found, Finding(judge(known, found), doubts))
        finally:
            checks.history.presumed = presumed
            file.unlink(missing_ok=True)

    def unreached(self, state: State) -> dict[str, Finding]:
        """The objects of ours that were looked for, here or by any command since, and are not shown to be reached."""
        return {address: obstacle for address, obstacle in self._verdicts(state) if obstacle}

    def reaches_any(self, state: State) -> bool:
        return any(obstacle is None for _, obstacle in self._verdicts(state))

    def _verdicts(self, state: State) -> Iterator[tuple[str, Finding | None]]:
        for (address, _), settings, known in self._objects(state):
            if self._native.has(settings, known):
                yield address, self._native.obstacle(settings, known)
            elif latest := self._relayed.latest_settings(known):
                yield address, self._relayed.obstacle(latest, known)

    def _objects(self, state: State) -> Iterator[tuple[Place, str, Described]]:
        """Those of ours that are in a service, each with the address of its provider's configuration."""
        ours = {(found.address, found.deposed) for found in self._ledger.objects if found.owner == "ours"}
        for address, block, instance in stored_objects(state):
            place, settings = (address, instance.get("deposed", "")), block.get("provider", "")
            if place in ours and self._checks.is_remote(settings, block["type"]):
                yield (
                    place,
                    settings,
                    Described(provider_in(settings), block["type"], instance.get("attributes") or {}),
                )

    def _run(self, job: Job, spec: CommandSpec, context: Context, providers: Providers) -> Outcome:
        """Its output has the state's secrets in clear, so it is no part of the job's report."""
        launcher = self._checks.launcher
        outcome = launcher.finish(job, launcher.prepare(job, spec, context, providers=providers))
        job.outcomes.remove(outcome)
        return outcome

    def _refreshed(self, shown: Outcome) -> dict[Place, Any] | None:
        """The values of each object that the plan found, by where the state has it. None if they cannot be read."""
        file = CommandOutput(self._checks.launcher.folder, shown.number).stdout
        text = CommandOutput.read(file)
        file.unlink(missing_ok=True)
        with swallowed(ValueError):
            plan = values.loads(text)
            changes = [*plan.get("resource_drift", ()), *plan.get("resource_changes", ())]
            moved_from = {change["address"]: change.get("previous_address") for change in changes}
            found = {}
            modules = [plan.get("prior_state", {}).get("values", {}).get("root_module", {})]
            for module in modules:
                modules += module.get("child_modules", ())
                for resource in module.get("resources", ()):
                    address = moved_from.get(resource["address"]) or resource["address"]
                    found[address, resource.get("deposed_key", "")] = resource.get("values") or {}
            return found
        return None


def _files_named(configuration: Configuration) -> list[Difference]:
    """Only the relay sees which file such an argument leads to, and so whether that has changed."""
    blocks = [inner for module in configuration.modules for block in module.all("provider") for inner in block.walk()]
    arguments = [(name, attribute.text) for block in blocks for name, attribute in block.attributes.items()]
    names = {name for name, text in arguments if _NAMES_A_FILE.search(name) or "file(" in text}
    return [Difference(f"the file behind {name}", "is not known", Role.UNKNOWN) for name in sorted(names)]
