"""Answers pytest's requests, and tears everything down when there are no more."""

from __future__ import annotations

import concurrent.futures
import copy
import threading
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from pytest_tfharness.debug import log, swallowed
from pytest_tfharness.journal.generations import next_generation
from pytest_tfharness.journal.group import Group
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.events import in_progress
from pytest_tfharness.protocol import requests
from pytest_tfharness.protocol.codec import Link
from pytest_tfharness.protocol.replies import Activity, Outcome, ServerStatus, StateRequest, StoredState
from pytest_tfharness.protocol.requests import Answer, Request
from pytest_tfharness.relay.armed_faults import ArmedFault, ArmedFaults
from pytest_tfharness.supervisor import background
from pytest_tfharness.supervisor.debuggee import Debuggee
from pytest_tfharness.supervisor.feature_requests import FeatureRequest
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.order import note_order
from pytest_tfharness.supervisor.registry import Registry
from pytest_tfharness.supervisor.shared_stacks import SharedStacks


def _bug() -> Answer:
    return Answer(error=HarnessError(f"this is a bug in pytest-tfharness:\n{traceback.format_exc()}"))


class Server:
    def __init__(self, link: Link[Answer, tuple[int, Request[Any]]], registry: Registry, group: Group) -> None:
        self._link = link
        self._run = registry.run
        self._registry = registry
        self._shared = SharedStacks(self._registry, group)
        # By the number of the request.
        self._jobs: dict[int, Job] = {}
        self._faults: dict[str, tuple[ArmedFaults, ArmedFault]] = {}
        self._debuggees: dict[str, Debuggee] = {}

    def serve(self) -> None:
        with background.noting("reading pytest's requests"):
            self._take_requests()
        for workspace in self._registry.all():
            with background.noting(f'ending the features of stack "{workspace.entry.name}"'):
                workspace.test_gone()
        for report in self._shared.finish("everything", keep=False):
            with swallowed(OSError):
                print(report.message or f'stack "{report.name}" is destroyed', flush=True)
        for debuggee in self._debuggees.values():
            debuggee.stop()
        self._registry.close()
        self._run.journal.remove_if_empty()

    def _take_requests(self) -> None:
        for number, request in self._link:
            if isinstance(request, requests.RunCommand | requests.ReadState):
                # Made here, so that an interrupt which follows at once finds it.
                timeout = request.timeout if isinstance(request, requests.RunCommand) else None
                self._jobs[number] = Job(self._run, timeout=timeout)
            if isinstance(request, requests.Register):
                # pytest does not wait for the answer, so this must be done before its next request.
                self._respond(number, request)
            else:
                threading.Thread(target=self._respond, args=(number, request), daemon=True).start()

    def _respond(self, number: int, request: Request[Any]) -> None:
        try:
            answer = self._answer(number, request)
        except HarnessError as error:
            answer = Answer(error=error)
        except OSError as error:
            answer = Answer(error=HarnessError(f"the supervisor could not go on: {error}"))
        except BaseException:
            log.debug("%s failed", type(request).__name__, exc_info=True)
            answer = _bug()
        self._jobs.pop(number, None)
        try:
            self._send(replace(answer, number=number))
        except Exception:
            # It cannot be pickled, and pytest would wait for ever.
            self._send(replace(_bug(), number=number))

    def _send(self, answer: Answer) -> None:
        with swallowed(OSError):
            self._link.send(answer)

    def _answer(self, number: int, request: Request[Any]) -> Answer:
        registry = self._registry
        match request:
            case requests.RunCommand():
                return request.answer(self._run_command(number, request))
            case requests.ReadState():
                return request.answer(self._read_state(self._jobs[number], request))
            case requests.TearDown(extent=None):
                return request.answer(registry.tear_down(request.workspaces, keep=request.keep))
            case requests.TearDown(extent=str(extent)):
                return request.answer(self._shared.finish(extent, keep=request.keep))
            case FeatureRequest():
                return request.answer(request.serve(registry))
            case requests.ListActivity():
                return request.answer(self._activity())
            case requests.ListSpared():
                return request.answer(registry[request.workspace].entry.spared())
            case requests.ListSecrets():
                return request.answer(list(registry[request.workspace].relaying.secrets))
            case requests.ListCalls():
                return request.answer(registry[request.workspace].relaying.calls())
            case requests.FindRouting():
                workspace = registry[request.workspace]
                return request.answer(workspace.relaying.routing(request.provider, workspace.command_journal.env))
            case requests.Share():
                self._shared.add(request.workspace, request.key)
                return request.answer(copy.deepcopy(registry[request.workspace].entry))
            case requests.AwaitFault():
                sprung = self._faults[request.name][1].sprung
                concurrent.futures.wait([sprung], request.timeout)
                return request.answer(sprung.result() if sprung.done() else None)
            case requests.InspectServer():
                return request.answer(self._inspect_server(request))
            case requests.StartProvider():
                debuggee = Debuggee(self._run.journal, request.name, request.binary, request.delve, request.env)
                self._debuggees[request.name] = debuggee
                return request.answer(debuggee.announcement())
        self._carry_out(request)
        return Answer()

    def _carry_out(self, request: Request[None]) -> None:
        """The requests whose answer says only that they are done."""
        registry = self._registry
        match request:
            case requests.Register():
                registry.register(request.entry, request.env, checks_names=request.checks_names)
            case requests.StopCommand():
                if job := self._jobs.get(request.request):
                    job.kill() if request.kill else job.interrupt()
            case requests.StopAll():
                for job in list(self._jobs.values()):
                    job.interrupt(request.overdue)
            case requests.SwapSource():
                workspace = registry[request.workspace]
                workspace.entry.top = str(request.top)
                generation = next_generation(workspace.folder, workspace.entry)
                workspace.swap_copy(request.incoming, generation, request.root, request.env)
            case requests.ForgetUnrecorded():
                registry[request.workspace].entry.forget_unrecorded(request.addresses)
                registry[request.workspace].command_journal.save()
            case requests.NoteProbe():
                registry[request.workspace].watched = True
            case requests.ArmFault():
                if not (server := registry.servers.get(request.owner)):
                    registry[request.owner].watched = True
                faults = server.faults if server else registry[request.owner].relaying.faults
                fault = ArmedFault(request.effect, request.labels, request.nth, request.message, request.status)
                self._faults[request.name] = (faults, fault)
                faults.arm(fault)
            case requests.ReleaseFault():
                faults, fault = self._faults[request.name]
                faults.release(fault)
            case requests.StopService(name=name) if name in self._debuggees:
                self._debuggees.pop(name).stop()
            case requests.StopService(name=name):
                registry.stop_servers({name} & registry.servers.keys())
            case _:
                raise NotImplementedError(type(request).__name__)

    def _run_command(self, number: int, command: requests.RunCommand) -> list[Outcome]:
        workspace, job = self._registry[command.workspace], self._jobs[number]
        needs = [other for other in self._registry.all() if other.entry.id in command.needs]
        # A borrowed stack's id means nothing once this run is over.
        command = structs.replace(command, needs=[*command.needs, *(n.entry.lender for n in needs if n.entry.lender)])
        note_order(workspace, command, self._shared.may_feed(command.workspace))
        with workspace.working(job):
            outcome = workspace.run_command(job, command, lambda: self._send(Answer(number, launched=True)))
            if command.spec.name == "apply":
                self._shared.note_apply(command.workspace, outcome.ok)
        job.outcomes[-1].secrets.extend(list(workspace.relaying.secrets))
        return job.outcomes

    def _read_state(self, job: Job, request: requests.ReadState) -> StoredState | None:
        workspace = self._registry[request.workspace]
        with workspace.working(job):
            stored = workspace.reader.stored(job, workspace.command_journal.reading_context(request.context))
        return None if stored.version == request.version else stored

    def _activity(self) -> list[Activity]:
        return [
            Activity(workspace.entry.name, current[0], job.started, in_progress(current[1].events()), job.teardown)
            for workspace in self._registry.all()
            for job in list(workspace.jobs)
            if (current := job.current)
        ]

    def _inspect_server(self, request: requests.InspectServer) -> ServerStatus:
        if not request.start and request.server not in self._registry.servers:
            raise UsageError("that state server has been stopped.")
        server = self._registry.serve(request.server)
        history = server.history()
        return ServerStatus(
            settings=server.settings,
            requests=[StateRequest(r["method"], r["status"], r["started"], r["ended"], r["lock"]) for r in history],
            snapshots=[Path(found["snapshot"]) for found in history if found["snapshot"]],
            lock=server.lock(),
        )
