"""Destroying one workspace. A test's end, pytest's death and `tfharness sweep` all lead here."""

from __future__ import annotations

import json
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from pytest_tfharness.config.overrides import prepare_for_teardown, restore
from pytest_tfharness.config.sensitive import learn_secrets
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.engine.home import write_atomically
from pytest_tfharness.engine.initialiser import read_for_engine
from pytest_tfharness.journal.entry import Recipe
from pytest_tfharness.journal.leftovers import remaining, unaccounted
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model import diagnostics, secrets
from pytest_tfharness.model.errors import HarnessError, StateUnreadable
from pytest_tfharness.model.state import State, deposed_objects, managed, parse_state, state_without
from pytest_tfharness.protocol.messages import Context, RunCommand
from pytest_tfharness.protocol.replies import Outcome, TeardownReport
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.workspace import SupervisedWorkspace

_DESTROY = ["destroy", "-auto-approve", "-input=false", "-json"]
# Each attempt's pause and flags. Without a refresh, a data source or a read that now fails is no obstacle.
_ATTEMPTS: list[tuple[float, list[str]]] = [(0, []), (0.5, []), (1.5, ["-refresh=false"])]


class Teardown:
    def __init__(self, workspace: SupervisedWorkspace, report: TeardownReport) -> None:
        self._site = workspace
        self._entry = workspace.entry
        self._job = Job(workspace.run, timeout=workspace.run.settings.cleanup_timeout, teardown=True)
        self._report = report
        self._workspace = "default"

    def run(self) -> str | None:
        """Returns why something is left, which may be no more than the ledgers say, or None if nothing is."""
        causes = []
        with self._site.working(self._job):
            for named in list(self._entry.ledgers):
                self._workspace = named
                try:
                    self._empty_workspace()
                except (HarnessError, OSError) as error:
                    causes.append(str(error))
        for outcome in self._job.outcomes:
            output = CommandOutput(self._site.folder, outcome.number)
            self._report.outcomes.append(
                replace(outcome, output=(output.read(output.stdout), output.read(output.stderr)))
            )
        if causes or remaining(self._entry) or unaccounted(self._entry):
            return "\n\n".join(causes)
        for ledger in self._entry.ledgers.values():
            for address, known in ledger.released.items():
                self._note(f"{address} ({known}) was removed from the state, so it was not destroyed")
        return None

    def _empty_workspace(self) -> None:
        ledger = self._entry.ledgers[self._workspace]
        state = self._recover() if self._site.store.last_good(self._workspace) else None
        if state is not None and not managed(state) and not self._entry.intents:
            ledger.review(state)
            return
        self._return_to_recipe()
        state = self._take_stock()
        if ledger.expected.keys() <= set(ledger.imported) and self._site.store.readable:
            return
        context = self._context()
        configuration = read_for_engine(self._site.engine, context.root, context.env)
        learn_secrets(secrets.ALL, configuration, [self._site.folder / name for name in context.var_files], context.env)
        prepare_for_teardown(configuration, self._site.folder / "tree")
        if theirs := [found for key, found in deposed_objects(state.values()).items() if key in ledger.deposed_imports]:
            # `state rm` cannot name a deposed object.
            write_atomically(file := self._site.folder / "without-imports.tfstate", state_without(state, theirs))
            self._must(["state", "push", "-no-color", str(file)])
        if ledger.imported:
            self._must(["state", "rm", "-no-color", *ledger.imported])
        # The engine skips a tainted resource's destroy-time provisioner, and that may be all that removes it.
        tainted = [
            address
            for address, resource in managed(state).items()
            if resource.tainted and f"{resource.type}.{resource.name}" in configuration.destroy_provisioners
        ]
        for address in tainted:
            self._run(["untaint", "-no-color", address])
        if ledger.expected:
            self._destroy(tainted)

    def _destroy(self, untainted: Sequence[str]) -> None:
        ledger = self._entry.ledgers[self._workspace]
        crashes = []
        for attempt, (pause, flags) in enumerate(_ATTEMPTS):
            time.sleep(pause)
            if attempt == len(_ATTEMPTS) - 1:
                for address in ledger.expected.keys() & untainted:
                    self._run(["taint", "-no-color", address])
            outcome = self._run([*_DESTROY, *flags])
            crashes += [outcome.crash] if outcome.crash else []
            if not ledger.expected or self._job.interrupted:
                break
        if outcome.crash:
            # A crash takes the provider's other calls with it. One at a time, only the culprit suffers.
            suspects = [crashes[0]["culprit"], *crashes[0]["suspects"]]
            for address in sorted(ledger.expected, key=lambda found: found in suspects):
                if address in ledger.expected:
                    self._run([*_DESTROY, "-refresh=false", f"-target={address}"])
        if ledger.expected or self._entry.intents:
            causes = [crash["description"] for crash in crashes[:1]] + ([] if outcome.crash else [self._why(outcome)])
            raise HarnessError("\n\n".join(causes))
        if crashes:
            self._note(f"a provider crashed during teardown, which then finished. {crashes[0]['description']}")
        elif attempt:
            self._note(f"destroy took {attempt + 1} attempts")

    def _recover(self) -> State | None:
        """Put the last good state back if the file has lost resources since. Nothing is overwritten unkept."""
        ledger, last_good = (
            self._entry.ledgers[self._workspace],
            self._site.store.last_good(self._workspace),
        )
        assert last_good
        try:
            state = self._read()
            if not ledger.lost_from(state) or not managed(state).keys() <= ledger.expected.keys():
                return state
        except StateUnreadable:
            if not last_good.copy.exists():
                raise
        if last_good.path.exists():
            shutil.copyfile(last_good.path, self._site.folder / f"damaged-{time.time_ns()}.tfstate")
        last_good.path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(last_good.path, last_good.copy.read_bytes())
        self._note("the state file was damaged, so teardown used the last good copy")
        return None

    def _return_to_recipe(self) -> None:
        """Go back to the configuration that made the resources: a later edit may not even parse."""
        entry, folder, recipe = self._entry, self._site.folder, self._recipe
        if recipe.generation != entry.generation:
            root = Path(recipe.root).relative_to("tree")
            self._site.swap_copy(folder / f"tree-{recipe.generation}", recipe.generation, root, self._site.accounts.env)
        if recipe.snapshot:
            restore(json.loads((folder / recipe.snapshot).read_bytes()), folder / "tree")
            # From here on the copy is the recipe, so that a user can mend it by hand before a sweep.
            recipe.snapshot = None
            self._site.accounts.save()

    def _take_stock(self) -> State:
        if self._site.server:
            # Its state is ours alone, and our commands have all ended.
            self._site.server.unlock()
        ledger, state = self._entry.ledgers[self._workspace], self._read()
        if not self._site.store.last_good(self._workspace):
            state = self._rescue_unsaved(state)
        for number, intent in list(self._entry.intents.items()):
            if intent.workspace == self._workspace:
                self._site.accounts.settle(number, state)
        ledger.review(state)
        if self._entry.destroy_imported:
            ledger.imported, ledger.deposed_imports = [], []
        return state

    def _rescue_unsaved(self, state: State) -> State:
        """When a backend refuses a write, the engine leaves the state in a file for someone to push."""
        place = Path(self._entry.root).relative_to("tree") / "errored.tfstate"
        # A twin's copy may hold it too.
        for errored in filter(Path.exists, [copy / place for copy in self._site.folder.glob("*/")]):
            unsaved = parse_state(errored.read_bytes(), str(errored))
            if managed(state).keys() < managed(unsaved).keys():
                ledger = self._entry.ledgers[self._workspace]
                self._must(["state", "push", "-no-color", "-force", str(errored)])
                errored.rename(errored.with_suffix(".pushed"))
                state = self._read()
                ledger.unaccounted = {a: why for a, why in ledger.unaccounted.items() if a not in state}
        return state

    def _read(self) -> State:
        return self._site.reader.state(self._job, self._context())

    @property
    def _recipe(self) -> Recipe:
        return self._entry.recipe or Recipe(self._entry.generation, self._entry.root)

    def _context(self) -> Context:
        context = Context(
            self._site.folder / self._entry.root, without_cli_args(self._site.accounts.env), self._recipe.var_files
        )
        if context.named_workspace == self._workspace:
            return context
        return replace(context, env={**context.env, "TF_WORKSPACE": self._workspace})

    def _run(self, args: list[str]) -> Outcome:
        outcome = self._perform(args)
        if not outcome.ok and (lock := self._own_lock(outcome)):
            self._perform(["force-unlock", "-no-color", "-force", lock])
            outcome = self._perform(args)
        return outcome

    def _perform(self, args: list[str]) -> Outcome:
        command = RunCommand(
            self._entry.id, self._site.launcher.next_number(), CommandSpec.parse(args), self._context()
        )
        return self._site.run_command(self._job, command)

    def _must(self, args: list[str]) -> None:
        if not (outcome := self._run(args)).ok:
            raise HarnessError(self._why(outcome))

    def _errors(self, outcome: Outcome) -> list[diagnostics.Diagnostic]:
        output = CommandOutput(self._site.folder, outcome.number)
        events = output.events()
        found = [diagnostics.from_json(event["diagnostic"]) for event in events if event.type == "diagnostic"]
        found += diagnostics.from_text(output.text(output.stderr))
        return [diagnostic for diagnostic in found if diagnostic.severity == "error"]

    def _own_lock(self, outcome: Outcome) -> str | None:
        """The ID of the lock in the way, if it was taken here while a command of ours that died was running."""
        for holder in filter(None, map(diagnostics.lock_holder, self._errors(outcome))):
            if holder.keys() == {"ID"} and self._entry.killed:
                # The engine says no more than that, and this state was empty until we took it.
                return holder["ID"]
            try:
                taken = datetime.fromisoformat(holder["Created"][:19] + "Z").timestamp()
            except (KeyError, ValueError):
                continue
            here = holder.get("Who", "").endswith(f"@{self._entry.host}") or self._site.engine.image
            if here and any(started - 1 <= taken <= ended for started, ended in self._entry.killed):
                return holder.get("ID")
        return None

    def _why(self, outcome: Outcome) -> str:
        if outcome.overdue:
            return f"`{outcome.args[0]}` was stopped: {outcome.overdue} (--tfh-cleanup-timeout)."
        root = self._site.folder / self._entry.root
        errors = [replace(e, file=e.file and str(root / e.file)) for e in self._errors(outcome)]
        said = "\n\n".join(dict.fromkeys(map(str, errors)))
        return said or f"`{outcome.args[0]}` exited with {outcome.exit_code}, and the state still holds resources."

    def _note(self, text: str) -> None:
        self._report.notes.append(secrets.mask(f'stack "{self._entry.name}": {text}'))
