"""One Terragrunt process, and the calls that it makes to the stand-in."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import math
import os
import re
import select
import shlex
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import private_folder
from pytest_tfharness.engine.process import LocalProcess
from pytest_tfharness.features.terragrunt.layout import CACHE
from pytest_tfharness.features.terragrunt.mock_outputs import REPORT, WITHOUT_MOCKS
from pytest_tfharness.features.terragrunt.offline import MockAccount, Offline
from pytest_tfharness.features.terragrunt.program import terragrunt_environment
from pytest_tfharness.features.terragrunt.stubs import STUB_BACKEND, WANTED_WHOLE, remove_stubs
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model import values
from pytest_tfharness.model.diagnostics import without_colours
from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.relay.wire.sockets import SocketFolder
from pytest_tfharness.supervisor.job import Job, Stopped

# No engine has this command, so no hook runs for it. Terragrunt still prepares the folder and the environment.
PREPARE_ONLY = ("--no-auto-init", "--", "tfharness")
_TICK = 0.1
_LAST_LINES = 40


@dataclass
class EngineCall:
    """Terragrunt, or a hook, wants the engine run. It waits for the answer."""

    words: list[str]
    cwd: Path
    env: dict[str, str] = field(repr=False)
    connection: socket.socket

    def answer(self, code: int = 0, text: str = "", *, program: Path | None = None) -> None:
        """The stand-in prints `text` and exits with `code`, or else executes `program` if that is given."""
        with swallowed(OSError), self.connection:
            self.connection.sendall(b"%d\0%b\0%b" % (code, os.fsencode(program or ""), text.encode("utf-8", "replace")))

    def refuse(self, why: str) -> None:
        command = shlex.join(self.words[:1])
        self.answer(1, f"tfharness does not run `{command}` for a hook or function in {self.cwd}: {why}.\n")


@dataclass(frozen=True)
class Setting:
    """Where Terragrunt runs. `outputs` gives what `output -json` says in another unit's working folder, or None."""

    program: Path
    unit: Path
    env: Mapping[str, str] = field(repr=False)
    engine: Engine
    outputs: Callable[[Path], Mapping[str, object] | None]
    # Says why a hook's call to `$TG_CTX_TF_PATH` must not get the real engine, or gives None if it may.
    hook_refusal: Callable[[EngineCall], str | None] = lambda call: "the workspace is still being made"
    offline: Offline | None = None
    # As in `Unit`.
    config: str = ""
    merges_mocks: bool = True

    @property
    def config_flags(self) -> list[str]:
        return [f"--config={self.unit / self.config}"] if self.config else []


def works_for(unit: Path, cwd: Path) -> bool:
    """Whether Terragrunt works in `cwd` for that unit. Under a `download_dir`, a digest of its path names a folder."""
    digest = base64.urlsafe_b64encode(hashlib.sha1(os.fsencode(unit), usedforsecurity=False).digest())
    return cwd.is_relative_to(unit / CACHE) or digest.rstrip(b"=").decode() in cwd.parts


def _script(engine: Engine, address: Path) -> str:
    """The shell answers the two calls that need nothing of us, in a tenth of the time that Python takes to start."""
    version = f"{'OpenTofu' if is_tofu(engine) else 'Terraform'} v{engine.version}"
    stand_in = [sys.executable, "-IS", str(Path(__file__).with_name("standin.py")), str(address)]
    return f"""#!/bin/sh
case "$1" in
  -version | --version) echo {shlex.quote(version)}; exit ;;
  init) [ -e {STUB_BACKEND} ] && exit ;;
esac
exec {shlex.join(stand_in)} "$@"
"""


class Invocation:
    """A running Terragrunt. Close it when `calls` has ended, or to end it early."""

    def __init__(self, setting: Setting, words: Sequence[str], output: CommandOutput) -> None:
        self._setting = setting
        self._output = output
        self.exit_code: int | None = None
        # True if it was stopped while it read the unit, for a stub that has now been removed. It must be run again.
        self.outdated = False
        self._refusals = setting.offline.refusals() if setting.offline else 0
        with contextlib.ExitStack() as stack:
            sockets = SocketFolder()
            stack.callback(sockets.close)
            self._listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            self._listener.bind(str(address := sockets.new_path()))
            self._listener.listen()
            self._ended, ending = map(stack.enter_context, socket.socketpair())
            self._account = MockAccount() if setting.offline and setting.offline.mocks_account else None
            self._awaited = [self._listener, self._ended]
            self._env = setting.offline.environment(setting.env) if setting.offline else setting.env
            if self._account:
                self._awaited.append(stack.enter_context(self._account.listener))
                self._env = self._account.environment(self._env)
            self.process = self._start(words, address)
            self._waiter = threading.Thread(target=self._wait, args=(ending,), daemon=True)
            self._waiter.start()
            self._resources = stack.pop_all()

    def calls(self, tick: Callable[[], None] = lambda: None) -> Iterator[EngineCall]:
        """The engine calls for the unit itself, until Terragrunt ends. `tick` is called often meanwhile."""
        while self.exit_code is None:
            ready = select.select(self._awaited, [], [], _TICK)[0]
            if self._account and self._account.listener in ready:
                self._account.answer()
            if self._listener in ready:
                call = self._accept()
                if call and not self._answered(call):
                    with call.connection:
                        yield call
            tick()

    def interrupt(self) -> None:
        """Signal the whole process group, since Terragrunt assumes that a hook gets the signal from the terminal."""
        if self.exit_code is None:
            with swallowed(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGINT)

    def error_text(self) -> str:
        """The end of what Terragrunt printed when it failed, without its summary, which repeats each error."""
        said = without_colours(self._output.read(self._output.stderr).decode("utf-8", "replace"))
        before_summary = re.split(r"(?m)^(?:\d+ )?errors? occurred:$", said)[0]
        hook = re.search(r'(?m)^Hook "', before_summary)
        first = hook or re.search(r"(?m)^Error: ", before_summary)
        lines = (before_summary[first.start() :] if first else said).strip().split("\n")
        text = "\n".join(lines[-_LAST_LINES:]) or f"It exited with {self.exit_code}."
        cut_off = (offline := self._setting.offline) and offline.explanation(self._refusals, by_hook=bool(hook))
        return f"{text}\n\n{cut_off}" if cut_off else text

    def close(self) -> None:
        self.process.kill()
        self._waiter.join()
        self._resources.close()

    def _start(self, words: Sequence[str], address: Path) -> LocalProcess:
        setting, output = self._setting, self._output
        script = private_folder(output.stdout.parent) / f"{output.number}-engine"
        script.write_bytes(os.fsencode(_script(setting.engine, address)))
        script.chmod(0o700)
        ports = [self._account.port] if self._account else []
        ours = {"PWD": str(setting.unit), WITHOUT_MOCKS: "" if setting.merges_mocks else "1"}
        try:
            return LocalProcess(
                [str(setting.program), *words],
                cwd=setting.unit,
                env={**terragrunt_environment(self._env, script), **ours},
                stdout=output.stdout,
                stderr=output.stderr,
                confinement=setting.offline.confinement(address, ports) if setting.offline else None,
            )
        except OSError as error:
            raise UsageError(f"cannot start {setting.program}: {error}") from None

    def _wait(self, ending: socket.socket) -> None:
        self.exit_code = self.process.wait()
        ending.close()

    def _accept(self) -> EngineCall | None:
        connection, _ = self._listener.accept()
        with swallowed(OSError, ValueError), connection.makefile("rb") as stream:
            cwd, count, *rest = map(os.fsdecode, stream.read().split(b"\0"))
            env = dict(setting.split("=", 1) for setting in rest[int(count) :])
            return EngineCall(rest[: int(count)], Path(cwd), self._with_withheld(env), connection)
        connection.close()
        return None

    def _with_withheld(self, env: Mapping[str, str]) -> dict[str, str]:
        """Undo our changes to Terragrunt's environment, and keep its own. A real provider needs its credentials."""
        original, given = self._setting.env, self._env
        ours = {name for name in {*original, *given} if original.get(name) != given.get(name) == env.get(name)}
        return {n: value for n, value in env.items() if n not in ours} | {n: original[n] for n in ours if n in original}

    def _answered(self, call: EngineCall) -> bool:
        setting, engine = self._setting, self._setting.engine
        own, from_hook = works_for(setting.unit, call.cwd), "TG_CTX_HOOK_NAME" in call.env
        if call.words == [WANTED_WHOLE]:
            if not from_hook and remove_stubs([call.cwd]):
                self.outdated = True
                self.process.kill()
            call.answer(int(not from_hook), f"tfharness has a stub in place of the unit in {call.cwd}.\n")
        elif (own or call.words[:1] == [REPORT]) and not from_hook:
            return False
        elif own:
            if why := setting.hook_refusal(call):
                call.refuse(why)
            else:
                call.answer(program=engine.path)
        elif call.words[:1] in (["init"], ["output"]) and (found := setting.outputs(call.cwd)) is not None:
            call.answer(0, values.dumps(found) if call.words[0] == "output" else "")
        else:
            call.refuse("that is not the unit's working folder")
        return True


@dataclass
class Stopper:
    """Stops Terragrunt when its job is stopped: one interrupt, and a kill after the grace period."""

    job: Job
    invocation: Invocation
    grace: float
    _kill_at: float = math.inf

    def give_hooks_grace(self) -> None:
        """If it was the engine that got the interrupt, the hooks that follow a failure have the grace period."""
        if self.job.interrupted:
            self._kill_at = min(self._kill_at, time.monotonic() + self.grace)

    def check(self) -> None:
        try:
            self.job.check_wanted()
        except Stopped:
            if self._kill_at == math.inf:
                self._kill_at = time.monotonic() + self.grace
                self.invocation.interrupt()
            if self.job.killed or time.monotonic() >= self._kill_at:
                self.invocation.process.kill()
