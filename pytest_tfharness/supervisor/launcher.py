"""Runs one engine process for a workspace, with its providers behind the relay where they can be."""

from __future__ import annotations

import itertools
import json
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_tfharness.engine.arguments import subcommand
from pytest_tfharness.engine.home import Home, private_folder
from pytest_tfharness.engine.process import LocalProcess, Process, identify
from pytest_tfharness.engine.statefile import LastGoodState
from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.events import parse_events
from pytest_tfharness.relay.crash import explain_crash
from pytest_tfharness.relay.records import Call, Death
from pytest_tfharness.relay.traps import Traps
from pytest_tfharness.supervisor.job import Job
from pytest_tfharness.supervisor.journal import Run
from pytest_tfharness.supervisor.messages import Outcome
from pytest_tfharness.supervisor.wiring import Providers, wire

if TYPE_CHECKING:
    from pytest_tfharness.relay.relay import Relay, Service

# The commands whose providers a test watches. The others may run natively without its caring.
_FAULTED = ("plan", "apply", "destroy")


@dataclass
class Facilities:
    """What the workspaces of one run share."""

    home: Home
    run: Run
    grace: float
    cleanup_timeout: float
    use_relay: bool
    _relay: Relay | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def relay(self) -> Relay:
        with self._lock:
            if not self._relay:
                from pytest_tfharness.relay.relay import Relay

                self._relay = Relay(
                    self.home.cache / "schemas",
                    launched=lambda pid: self.run.note_process(str(pid), identify(pid), engine=False),
                    ended=lambda pid: self.run.forget_process(str(pid)),
                )
            return self._relay

    def discard_spares(self, root: Path) -> None:
        if self._relay:
            self._relay.discard(root)

    def close(self) -> None:
        if self._relay:
            self._relay.close()


@dataclass
class Launcher:
    facilities: Facilities
    engine: Engine
    folder: Path
    # What a container must be able to read, besides our own folders.
    readable: list[Path]
    # Lets go of anything that the test holds and the engine may be waiting for.
    unblock: Callable[[], None]
    traps: Traps = field(default_factory=Traps)
    # Every type name that a command could meet. It only grows, since a saved plan outlives an edit.
    words: frozenset[str] = frozenset()
    # For each provider: whether it is attached, and why it is native if it is.
    routes: dict[str, dict[str, object]] = field(default_factory=dict)
    _calls: list[Call] = field(default_factory=list)
    _serving: list[Service] = field(default_factory=list)
    _numbers: itertools.count[int] = field(default_factory=itertools.count)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def output(self, number: str, stream: str = "out") -> Path:
        return self.folder / "commands" / f"{number}.{stream}"

    def read(self, number: str, stream: str = "out") -> bytes:
        try:
            return self.output(number, stream).read_bytes()
        except FileNotFoundError:
            return b""

    def next_number(self) -> str:
        """A name for a command of our own; a sweep must not reuse those of the supervisor before it."""
        return f"own-{os.getpid()}-{int(time.time())}-{next(self._numbers)}"

    def calls(self) -> list[Call]:
        with self._lock:
            return [*self._calls, *(call for service in self._serving for call in service.calls())]

    def execute(
        self,
        job: Job,
        args: Sequence[str],
        root: Path,
        env: Mapping[str, str],
        *,
        number: str | None = None,
        providers: Providers | None = None,
        last_good: LastGoodState | None = None,
        launched: Callable[[], None] = lambda: None,
    ) -> Outcome:
        name = number or self.next_number()
        private_folder(self.output(name).parent)
        env = {key: value for key, value in env.items() if key != "TF_REATTACH_PROVIDERS" or value}
        service, native = self._serve(providers, args, root, env, last=job.cleanup) if providers else (None, {})
        if native and is_tofu(self.engine) and not any(key.startswith("TF_LOG") for key in env):
            # OpenTofu shows a provider's panic nowhere but in its log.
            env.update(TF_LOG="error", TF_LOG_PATH=str(self.output(name, "log")))
        if service and not native:
            # An engine that holds only cut schemas has a small heap, and spends a tenth of its time collecting it.
            env.setdefault("GOGC", "300")

        def launch() -> Process:
            process = self._start(args, root, env, name)
            job.current = (subcommand(args), self.output(name))
            if service:
                service.engine_started(process.pid)
            launched()
            return process

        started = time.time()
        deaths: list[Death] = []
        try:
            if not job.cleanup:
                self._require_faults_possible(args, native, service)
            code = job.supervise(launch, last_good, self.unblock)
        finally:
            if service:
                deaths = service.close(prepare_next=not job.cleanup)
                with self._lock:
                    self._serving.remove(service)
                    self._calls += service.calls()
        duration = time.time() - started
        crash = self._crash(name, providers, deaths) if code and providers and not job.killed else None
        return Outcome(
            name,
            list(args),
            code,
            started,
            duration,
            job.interrupted,
            job.killed,
            job.overdue,
            [],
            crash,
            native,
        )

    def _serve(
        self, providers: Providers, args: Sequence[str], root: Path, env: dict[str, str], *, last: bool
    ) -> tuple[Service | None, dict[str, str]]:
        """Start relaying, and add the relay's sockets to `env`."""
        env.pop("TF_REATTACH_PROVIDERS", None)
        targets, native = wire(providers, self.engine, args, env, relay=self.facilities.use_relay)
        service, reattach = None, dict(providers.attached)
        if targets:
            self.words |= providers.configuration.words
            relay = self.facilities.relay()
            service = relay.serve(
                targets,
                cwd=root,
                env=dict(env),
                words=self.words,
                traps=self.traps,
                prepare_next=not last,
                schema_only=args[0] == "show",
            )
            with self._lock:
                self._serving.append(service)
            native.update(service.declined)
            reattach.update(service.reattach)
        if subcommand(args) in _FAULTED:
            for address in {*native, *reattach}:
                seen = service and address in service.reattach
                self.routes[address] = {
                    "attached": address in providers.attached,
                    "native": None if seen else native[address],
                }
        if reattach:
            env["TF_REATTACH_PROVIDERS"] = json.dumps(reattach)
        return service, native

    def _require_faults_possible(self, args: Sequence[str], native: Mapping[str, str], service: Service | None) -> None:
        """Some reasons for running natively are known only now, after the test has armed its fault."""
        for address, why in native.items() if subcommand(args) in _FAULTED else ():
            if not (service and address in service.reattach) and self.traps.awaits(f"provider:{address}"):
                raise UsageError(f"the fault armed on {address} could never spring, as it runs natively: {why}.")

    def _start(self, args: Sequence[str], root: Path, env: Mapping[str, str], number: str) -> Process:
        out, err = self.output(number), self.output(number, "err")
        try:
            if not self.engine.image:
                return LocalProcess([str(self.engine.path), *args], cwd=root, env=env, stdout=out, stderr=err)
            from pytest_tfharness.engine.container import Container

            home = self.facilities.home
            readable = [home.cache, *self.readable]
            if cli_config := env.get("TF_CLI_CONFIG_FILE", os.devnull).removeprefix(os.devnull):
                readable.append(Path(cli_config).absolute())
            return Container(
                self.engine,
                args,
                cwd=root,
                env=env,
                stdout=out,
                stderr=err,
                writable=home.runs,
                readable=readable,
            )
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot start {self.engine}: {error}") from None

    def _crash(self, number: str, providers: Providers, deaths: list[Death]) -> dict[str, Any] | None:
        events = parse_events(self.read(number))
        crash = explain_crash(
            deaths=deaths,
            stderr=self.read(number, "err").decode("utf-8", "replace"),
            log=self.read(number, "log").decode("utf-8", "replace"),
            diagnostics=[event["diagnostic"] for event in events if event.type == "diagnostic"],
            events=[dict(event) for event in events],
            versions={package.address: package.version for package in providers.selection.packages},
        )
        # An injected crash strikes before the call is forwarded, so with no other in flight nothing was made.
        harmless = bool(deaths) and all(death.injected and len(death.in_flight) <= 1 for death in deaths)
        return {**asdict(crash), "description": crash.describe(), "harmless": harmless} if crash else None
