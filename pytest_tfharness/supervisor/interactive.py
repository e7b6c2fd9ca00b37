"""`tfharness exec`: a command of the user's own in a kept workspace, with the terminal."""

from __future__ import annotations

import json
import signal
import time
from dataclasses import replace

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.confinement import popen
from pytest_tfharness.engine.initialiser import InitFailed
from pytest_tfharness.journal.fingerprint import required_variables
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.protocol.replies import Outcome
from pytest_tfharness.protocol.requests import Context, RunCommand
from pytest_tfharness.supervisor.commands.relaying import ProviderLinks, Providers
from pytest_tfharness.supervisor.hooks import EngineRun, around_engine
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.supervised_workspace import SupervisedWorkspace


def run_interactively(workspace: SupervisedWorkspace, words: list[str], *, ignore_environment: bool) -> int:
    """It is journalled as teardown's commands are, so that a later sweep knows what it created or imported.

    `ignore_environment` says that the user knows changed settings to lead to the same place.
    """
    entry, launcher, root = workspace.entry, workspace.launcher, workspace.folder / workspace.entry.root
    if workspace.engine.image:
        raise UsageError(f"workspace {entry.id} ran in a container. Its folder is {root}.")
    context = Context(root, workspace.command_journal.env)
    if "TF_WORKSPACE" in entry.latest_inputs().fingerprint and "TF_WORKSPACE" not in context.env:
        context = context.in_workspace(entry.ledgers[-1].workspace)
    ledger = entry.ledger_of(context.named_workspace)
    inputs = (ledger and ledger.inputs) or entry.latest_inputs()
    workspace.require_usable(inputs)
    context = workspace.command_journal.reading_context(context)
    # Our server is up only for this command, so nobody else is using it.
    workspace.command_journal.private |= workspace.server is not None
    context = replace(context, env={k: v for k, v in context.env.items() if k not in ("TF_INPUT", "TF_IN_AUTOMATION")})
    job, spec = Job(workspace.run, timeout=None, teardown=True), CommandSpec.parse(words, context.env)
    for hook in workspace.hooks:
        context = hook.engine_context(job, replace(context, attachments=entry.latest_inputs().attachments))
    context = replace(context, remote_states=inputs.remote_states)
    command = RunCommand(entry.id, launcher.next_number(), spec, context, chosen=required_variables(inputs.fingerprint))
    try:
        providers = workspace.init.ensure(job, context, command)
    except InitFailed:
        output = CommandOutput(workspace.folder, job.outcomes[-1].number)
        raise HarnessError(f"init of workspace {entry.id} failed:\n{output.text(output.stderr).strip()}") from None
    if ignore_environment:
        workspace.relaying.configurations.history = None
    else:
        cure = "Use the settings that the test had. If these lead to the same place, pass --ignore-environment."
        workspace.settings_checks.require_reach(job, command, providers, cure)
    workspace.command_journal.save()
    argv = [str(workspace.engine.path), *spec.argv(launcher.variable_flags(spec, context))]
    # The terminal gives the engine each Ctrl-C; we only wait for it.
    signal.signal(signal.SIGINT, lambda *_: None)
    run = EngineRun(job, command, providers.configuration, providers.selection, relayed=False, interactive=True)
    journalled = workspace.command_journal.journalled(job, command, providers.configuration, seen=False)
    with around_engine(workspace.hooks, run), journalled as record:
        started = time.time()
        code = _call(workspace, job, argv, providers, command)
        record.outcome = run.outcome = Outcome(command.number, words, code, started, time.time() - started)
    return code if code >= 0 else 128 - code


def _call(workspace: SupervisedWorkspace, job: Job, argv: list[str], providers: Providers, command: RunCommand) -> int:
    """The providers run natively, as the user expects, unless they may overwrite, are mocked, or are cut off."""
    env, links = workspace.launcher.environment(command.context), ProviderLinks()
    overwrites, configuration = workspace.relaying.overwrites, providers.configuration
    overwrites.checks_plans = False
    may_overwrite = any(overwrites.needing_relay(name, configuration, command.spec) for name in configuration.types)
    has_mocks = any(workspace.entry.has_mocks(package.address) for package in providers.selection.packages)
    if may_overwrite or has_mocks or workspace.isolation.decision.offline:
        receipts = CommandOutput(workspace.folder, command.number).receipts
        context = replace(command.context, env=dict(env))
        links = workspace.relaying.open(job, providers, command.spec, context, receipts, teardown=True)
        env["TF_REATTACH_PROVIDERS"] = json.dumps(links.reattach)
    env, confinement = workspace.isolation.for_engine(command.spec, env, links.sockets)
    try:
        with popen(argv, confinement, cwd=command.context.root, env=env) as engine:
            if links.service:
                links.service.engine_started(engine.pid)
        return engine.returncode
    finally:
        workspace.relaying.close(links, teardown=True)
