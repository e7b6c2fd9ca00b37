"""Answers pytest's requests, and cleans up when there are no more."""

from __future__ import annotations

import concurrent.futures
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.errors import HarnessError, UsageError
from pytest_tfharness.model.events import in_progress, parse_events
from pytest_tfharness.relay.traps import Trap, Traps
from pytest_tfharness.supervisor.custody import Custody
from pytest_tfharness.supervisor.debuggee import Debuggee
from pytest_tfharness.supervisor.group import Group
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.journal import Run, load_entry
from pytest_tfharness.supervisor.launcher import Facilities
from pytest_tfharness.supervisor.messages import Channel, Command, Outcome, Teardown
from pytest_tfharness.supervisor.site import Site
from pytest_tfharness.supervisor.wiring import why_never_relayed


class Service:
    """Each `on_NAME` method answers the request NAME, in a thread of its own."""

    def __init__(self, channel: Channel, facilities: Facilities, group: Group) -> None:
        self._channel = channel
        self._facilities = facilities
        self._custody = Custody(facilities)
        self._group = group
        self._membership = group.join(f"supervisor-{facilities.run.folder.name}") if group.workers else None
        self._jobs: dict[int, Job] = {}
        self._traps: dict[str, tuple[Traps, Trap]] = {}
        self._debuggees: dict[str, Debuggee] = {}
        # The key of each shared stack that this run applied, by workspace, and whether its apply succeeded.
        self._shared: dict[str, str] = {}
        self._applied: dict[str, bool] = {}
        self._finishing = threading.Lock()

    def serve(self) -> None:
        for request in self._channel:
            if request["op"] == "run":
                # Made here, so that an interrupt which follows at once finds it.
                timeout = request["command"]["timeout"]
                self._jobs[request["id"]] = Job(self._facilities.run, "", grace=self._facilities.grace, timeout=timeout)
            if request["op"] == "register":
                self._answer(request)
            else:
                threading.Thread(target=self._answer, args=(request,), daemon=True).start()
        for report in self.on_finish("everything", keep=False):
            with swallowed(OSError):
                print(report.message or f'stack "{report.name}" is destroyed', flush=True)
        for debuggee in self._debuggees.values():
            debuggee.stop()
        self._custody.close()
        self._facilities.run.remove_if_empty()

    def _answer(self, request: dict[str, Any]) -> None:
        number, operation = request.pop("id"), request.pop("op")
        reply: dict[str, Any] = {"id": number}
        try:
            handler: Callable[..., object] = getattr(self, f"on_{operation}")
            reply["value"] = handler(number, **request) if operation == "run" else handler(**request)
        except HarnessError as error:
            reply.update(error=type(error).__name__, message=str(error))
        except OSError as error:
            reply.update(error="HarnessError", message=f"the supervisor could not go on: {error}")
        except Exception:
            reply.update(error="HarnessError", message=f"this is a bug in pytest-tfharness:\n{traceback.format_exc()}")
        self._send(reply)

    def _send(self, message: Mapping[str, Any]) -> None:
        with swallowed(OSError):
            self._channel.send(message)

    def _site(self, workspace: str) -> Site:
        if workspace not in self._custody.sites:
            raise UsageError("that workspace has been torn down.")
        return self._custody.sites[workspace]

    def on_register(self, entry: str, env: dict[str, str]) -> None:
        self._custody.take(load_entry(entry), env).save()

    def on_swap(self, workspace: str, incoming: str, generation: int, root: str, top: str) -> None:
        site = self._site(workspace)
        site.entry.top = top
        site.launcher.readable.append(Path(top))
        site.swap_copy(incoming, generation, root)

    def on_forget(self, workspace: str, addresses: list[str]) -> None:
        site = self._site(workspace)
        for ledger in site.entry.ledgers.values():
            ledger.unaccounted = {a: why for a, why in ledger.unaccounted.items() if addresses and a not in addresses}
        site.save()

    def on_run(self, number: int, workspace: str, command: dict[str, Any]) -> list[Outcome]:
        job = self._jobs[number]
        try:
            site = self._site(workspace)
            job.stack = site.entry.name
            with site.working(job):
                outcomes = site.perform(job, Command(**command), lambda: self._send({"id": number, "launched": True}))
                if workspace in self._shared and command["args"][0] == "apply":
                    self._applied[workspace] = outcomes[-1].ok
                return outcomes
        finally:
            del self._jobs[number]

    def on_stop(self, job: int, kill: bool = False) -> None:
        if found := self._jobs.get(job):
            found.kill() if kill else found.interrupt()

    def on_halt(self, overdue: str | None) -> None:
        """Interrupt every command but teardown's."""
        for job in list(self._jobs.values()):
            job.interrupt(overdue)

    def on_activity(self) -> list[dict[str, Any]]:
        activity = []
        for job in (job for site in list(self._custody.sites.values()) for job in list(site.jobs)):
            if job.current:
                command, output = job.current
                busy = in_progress(parse_events(output.read_bytes())) if output.exists() else []
                activity.append(
                    {
                        "stack": job.stack,
                        "command": command,
                        "started": job.started,
                        "busy": busy,
                        "cleanup": job.cleanup,
                    }
                )
        return activity

    def on_retire(self, workspaces: list[str], keep: bool) -> list[Teardown]:
        return self._custody.retire(workspaces, keep=keep)

    def on_calls(self, workspace: str) -> object:
        return self._site(workspace).launcher.calls()

    def on_route(self, workspace: str, address: str) -> dict[str, object]:
        """How the last plan or apply reached this provider. Before one, only the sure reasons are known."""
        site = self._site(workspace)
        if address in site.launcher.routes:
            return site.launcher.routes[address]
        relay = self._facilities.use_relay or bool(site.env.get("TF_REATTACH_PROVIDERS"))
        return {"attached": None, "native": why_never_relayed(site.engine, relay=relay) or None}

    def on_imported(self, workspace: str) -> list[str]:
        entry = self._site(workspace).entry
        return [a for ledger in entry.ledgers.values() for a in ledger.imported if not entry.destroy_imported]

    def on_arm(self, name: str, owner: str, labels: list[str], **fields: Any) -> None:
        served = self._custody.servers.get(owner)
        traps = served.traps if served else self._site(owner).launcher.traps
        self._traps[name] = (traps, Trap(labels=frozenset(labels), **fields))
        traps.arm(self._traps[name][1])

    def on_sprung(self, name: str, timeout: float) -> bool | None:
        """True once a call has sprung the trap, False if none can any more, None if none has yet."""
        with swallowed(concurrent.futures.TimeoutError):
            return self._traps[name][1].sprung.result(timeout)
        return None

    def on_release(self, name: str) -> None:
        traps, trap = self._traps[name]
        traps.release(trap)

    def on_start_server(self, server: str) -> object:
        return self._custody.serve(server).server.settings

    def on_server(self, server: str) -> dict[str, Any]:
        if server not in self._custody.servers:
            raise UsageError("that state server has been stopped.")
        found = self._custody.servers[server].server
        latest = found.latest()
        return {"history": found.history(), "lock": found.lock(), "latest": latest and latest.name}

    def on_start_provider(self, name: str, binary: str, delve: int | None, env: dict[str, str]) -> object:
        self._debuggees[name] = Debuggee(self._facilities.run, name, Path(binary), delve, env)
        return self._debuggees[name].announcement()

    def on_stop_service(self, name: str) -> None:
        if name in self._debuggees:
            self._debuggees.pop(name).stop()
        elif name in self._custody.servers:
            self._custody.stop_servers([name])

    def on_share(self, workspace: str, key: str) -> None:
        self._shared[workspace] = key

    def on_finish(self, extent: str, keep: bool) -> list[Teardown]:
        """Tear down the "shared" stacks, once no other process can want them, or "everything", those last."""
        sites = dict(self._custody.sites)
        # A borrowed stack stays to the end too: a shared one of ours may depend on it, and would go with it.
        last = {workspace for workspace, site in sites.items() if workspace in self._shared or site.entry.borrowed}
        doomed = self._custody.with_dependents(last) if extent == "shared" else sites
        reports = self._custody.retire(doomed.keys() - last, keep=keep)
        if self._membership:
            self._membership.leave()
        with self._finishing:
            while self._shared and self._group.in_use():
                self._publish_for_dead_worker()
                time.sleep(0.02)
            for key, record in self._group.records().items() if self._shared else ():
                if record["workspace"] in self._shared:
                    reports += self._custody.retire([record["workspace"]], keep=keep)
                    self._group.withdraw(key)
                    del self._shared[record["workspace"]]
                while self._shared and self._group.record(key) and Run(self._group.home.runs / record["run"]).live:
                    time.sleep(0.02)
            return reports + self._custody.retire(last, keep=keep)

    def _publish_for_dead_worker(self) -> None:
        """The apply of a shared stack goes on when its worker dies, since the others are waiting for it."""
        for workspace, key in list(self._shared.items()):
            site = self._custody.sites.get(workspace)
            if site and site.jobs:
                continue
            if workspace in self._applied:
                failed = HarnessError(f'the apply of shared stack "{site and site.entry.name}" failed.')
                self._group.publish(key, None if self._applied[workspace] else failed)
            elif not self._group.shared_file(key, "outcome").exists():
                # Nothing was applied, so the next worker that wants the stack can do it.
                self._group.withdraw(key)
                del self._shared[workspace]
