"""The engine's `test` in the supervisor. It keeps its state in memory, so only receipts show what it has left."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_tfharness.config import testfiles
from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.syntax import plain
from pytest_tfharness.config.writing import write_file
from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.journal.causes import LossCause, LossReason
from pytest_tfharness.journal.entry import Loss
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model.addresses import matches
from pytest_tfharness.model.engine import is_tofu
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.notes import Note
from pytest_tfharness.relay.interceptors import Interceptor
from pytest_tfharness.relay.interceptors.delete_guard import DeleteGuard, Owners
from pytest_tfharness.supervisor.hooks import EngineRun, SupervisorHooks
from pytest_tfharness.supervisor.supervised_workspace import SupervisedWorkspace

_LEFTOVERS = re.compile(r'"test_cleanup"|left (?:the following|some) resources|created the following resources')


class SupervisedTests(SupervisorHooks):
    def __init__(self, workspace: SupervisedWorkspace) -> None:
        self._workspace = workspace

    def around_engine(self, run: EngineRun) -> contextlib.AbstractContextManager[None]:
        return self._around_test(run) if run.command.spec.name == "test" else contextlib.nullcontext()

    def words_to_configure(self, loss: Loss, root: Path) -> list[str] | None:
        """A test's providers get their settings, and its module its variables, from the test files."""
        if not loss.own_state:
            return None
        from pytest_tfharness.features.tftest.rewriting import only_planning

        workspace, tests = self._workspace, loss.inputs.tests
        for folder in (root, root / (tests or testfiles.DEFAULT_FOLDER)):
            for name in testfiles.names_read(folder, tofu=is_tofu(workspace.engine)):
                file = folder / name
                write_file(file, only_planning(file.read_bytes(), file), workspace.folder / "tree")
        return ["test", "-json", *([f"-test-directory={tests}"] if tests else [])]

    @contextlib.contextmanager
    def _around_test(self, run: EngineRun) -> Iterator[None]:
        workspace = self._workspace
        if not run.interactive:
            run.interceptors += self._guards(run)
        has_receipts = run.relayed and not run.configuration.destroy_provisioners
        unrecorded = {} if has_receipts else {"test": LossCause(LossReason.NO_RECEIPTS)}
        loss = workspace.command_journal.open_loss(run.command, run.configuration, unrecorded)
        output = CommandOutput(workspace.folder, run.command.number)
        try:
            with self._made_verbose(run, output) if _needs_plans(run) else contextlib.nullcontext():
                yield
        finally:
            said = output.text(output.stdout) + output.text(output.stderr)
            if not run.outcome or (run.outcome.orderly and not _LEFTOVERS.search(said)):
                # Receipts can still show what a run's `skip_cleanup` left.
                loss.unrecorded.clear()
            with swallowed(OSError):
                workspace.command_journal.save()
        if run.outcome and run.outcome.cut_off:
            # The runs report their own errors, before the command has ended.
            run.outcome.notes.append(
                Note(f'a test file of stack "{workspace.entry.name}" failed. {run.outcome.cut_off}')
            )

    def _guards(self, run: EngineRun) -> list[Interceptor]:
        """There is no plan that could be checked, so a delete that the relay would see too late is refused now."""
        from pytest_tfharness.relay.interceptors.protection_lifter import AbandonmentMarker

        entry, configuration = self._workspace.entry, run.configuration
        for address in () if entry.destroy_imported else configuration.imports:
            block = "*." + ".".join(address.split(".")[-2:])
            provisioned = any(matches(block, f"*.{other}") for other in configuration.destroy_provisioners)
            if provisioned or not run.relayed:
                why = "it has a destroy-time provisioner" if provisioned else "a provider runs natively here"
                raise UsageError(
                    f'stack "{entry.name}" imports {address}, which `test` would destroy, because {why}.'
                    "\n  If that is what you want, use ws.test() on a workspace with destroy_imported=True."
                )
        return [DeleteGuard(Owners(), entry.is_mocked, (), entry.destroy_imported, pretends=True), AbandonmentMarker()]

    @contextlib.contextmanager
    def _made_verbose(self, run: EngineRun, output: CommandOutput) -> Iterator[None]:
        from pytest_tfharness.features.tftest.verbose import quiet_output

        workspace, spec, context = self._workspace, run.command.spec, run.command.context
        private_folder(output.stdout.parent, durable=True)
        quiet = quiet_output(
            workspace.engine, spec, context.root, context.env, output.stdout, workspace.relaying.secrets
        )
        with contextlib.closing(quiet):
            run.output_filter = quiet
            yield
        if run.outcome and run.command.detailed:
            run.outcome.withheld.extend(quiet.quietener.withheld)


def _needs_plans(run: EngineRun) -> bool:
    """Only under `-verbose` does `test` show what it planned, and which of the values are sensitive."""
    spec = run.command.spec
    # A test that sets the flag itself, either way, gets what it asked for.
    if run.interactive or not spec.is_on("json") or spec.value("verbose") is not None:
        return False
    return run.command.detailed or _computes_secrets(run.configuration)


def _computes_secrets(configuration: Configuration) -> bool:
    """Whether a test file gives a secret variable a value that only the engine can work out."""
    hidden = {found.name for found in configuration.test_declarations() if found.sensitive or found.ephemeral}
    given = (block.value(name) for block in configuration.test_files.blocks("variables") for name in hidden)
    return any(plain(value) != value for value in given)
