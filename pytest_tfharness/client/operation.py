"""A command that has been sent to the supervisor, and the test's view of one that runs in the background."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_tfharness.client.connection import Pending
from pytest_tfharness.client.session import Session
from pytest_tfharness.journal.output import CommandOutput
from pytest_tfharness.model.doubts import Doubt
from pytest_tfharness.model.durations import format_duration, parse_duration
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.events import Event, parse_events
from pytest_tfharness.model.loose_ends import Observed, was_read
from pytest_tfharness.model.plan import Plan, checked
from pytest_tfharness.model.result import CommandTimeout, Result, TerraformError, ending, explanation
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.protocol.replies import Outcome


@dataclass(frozen=True)
class Finished:
    result: Result
    # What to raise for it, if it failed.
    error: TerraformError | None
    # For a plan: the `show` that read it.
    shown: Finished | None = None
    doubts: Sequence[Doubt] = ()
    # What to raise although the engine had no complaint, and even under `check=False`.
    mistake: BaseException | None = None
    # For a plan that a feature has read already.
    plan: Plan | None = None
    # For `test`: the runs that `mistake` is about, each with its own part of the message.
    faulted_runs: Mapping[str, str] = field(default_factory=dict)

    def require_meant(self) -> Finished:
        if self.mistake:
            raise self.mistake
        return self


class _FailedResult(Observed, Result):
    """What an `Operation` gives for a command that failed. To have waited for it is not to have noticed that."""

    _TELLING = frozenset(
        {"ok", "exit_code", "interrupted", "killed", "diagnostics", "events", "stdout", "stderr", "unrecorded"}
    )


class SentCommand:
    """`take_in` is called once, by whichever thread first asks how the command finished."""

    def __init__(
        self,
        session: Session,
        pending: Pending[list[Outcome]],
        output: CommandOutput,
        secrets: Secrets,
        take_in: Callable[[list[Outcome]], Finished],
    ) -> None:
        self.pending = pending
        self._session = session
        self._stdout = output.stdout
        self._provisioner_output = output.follow()
        self._secrets = secrets
        self._take_in = take_in
        self._events: list[Event] = []
        self._bytes_read = 0
        self._finished: Finished | None = None
        self._lock = threading.RLock()
        # Whether the test has been told how it ended, by an error that was raised or by asking for none.
        self.reported = False

    @property
    def running(self) -> bool:
        return not self.pending.answer.done()

    def events(self) -> list[Event]:
        with self._lock:
            if self._finished:
                return list(self._finished.result.events)
            if self._stdout.exists():
                whole_lines, self._bytes_read = self._provisioner_output.lines_since(self._bytes_read)
                self._events += parse_events(whole_lines)
            return list(self._events)

    def finish(self) -> Finished:
        self._session.wait(self.pending.answer, self.pending.stop)
        with self._lock:
            if not self._finished:
                self._finished = self._take_in(self.pending.result())
                self._events = []
            return self._finished

    def ended_before(self, wanted: str, besides: str = "") -> TerraformError:
        """The error for a test that was waiting for something which the command ended without."""
        self.reported = True
        finished = self.finish().require_meant()
        if finished.error and type(finished.error) is not TerraformError:
            return finished.error
        result = finished.result
        message = f"{result.command[0]} {ending(result)} before any {wanted}.{besides}"
        return TerraformError(self._secrets.mask(message + explanation(result, self._secrets)), result)


class Operation:
    """`wait`, `interrupt` and `kill` return the `Result`, and do not raise for a command that failed."""

    def __init__(
        self, session: Session, command: SentCommand, check_aftermath: Callable[[], None] = lambda: None
    ) -> None:
        self._command = command
        self._check_aftermath = check_aftermath
        self._failed: _FailedResult | None = None
        session.must_notice(self._unnoticed)

    @property
    def running(self) -> bool:
        return self._command.running

    @property
    def events(self) -> list[Event]:
        """The events so far."""
        return self._command.events()

    def wait_for(self, event_type: str, address: str | None = None, *, timeout: float | str | None = None) -> Event:
        """The first such event, past or future. Fails at once if the command ends without one."""
        seconds = None if timeout is None else parse_duration(timeout)
        limit = time.monotonic() + (float("inf") if seconds is None else seconds)
        wanted = event_type + (f" for {address}" if address else "")
        seen = 0
        while True:
            ended, events = not self.running, self.events
            for event in events[seen:]:
                if event.type == event_type and address in (None, event.address):
                    self._command.reported |= event.type == "apply_errored" or event.get("@level") == "error"
                    return event
            seen = len(events)
            if ended:
                raise self._command.ended_before(wanted, self._instead(event_type))
            if seconds is not None and time.monotonic() >= limit:
                raise AssertionError(f"no {wanted} in {format_duration(seconds)}.{self._instead(event_type)}")
            time.sleep(0.005)

    def wait(self) -> Result:
        finished = self._finish()
        self._check_aftermath()
        if finished.error and self._failed is None:
            self._failed = _FailedResult(**vars(finished.result))
        return finished.result if self._failed is None else self._failed

    def interrupt(self) -> Result:
        """Send one SIGINT, and kill the command if it is still there after the grace period."""
        self._command.pending.stop()
        return self.wait()

    def kill(self) -> Result:
        """Send SIGKILL. What was in flight is missing from the state, and `Result.unrecorded` lists it."""
        self._command.pending.stop(kill=True)
        return self.wait()

    def _finish(self) -> Finished:
        try:
            return self._command.finish().require_meant()
        except (HarnessError, AssertionError):
            self._command.reported = True
            raise

    def _unnoticed(self) -> str | None:
        if self.running or self._command.reported or (self._failed is not None and was_read(self._failed)):
            return None
        error: Exception | None
        try:
            finished = self._command.finish().require_meant()
        except (HarnessError, AssertionError) as raised:
            error = raised
        else:
            error, result = finished.error, finished.result
            # The test or its teardown stopped it.
            if (result.interrupted or result.killed) and not isinstance(error, CommandTimeout):
                return None
        if error is None:
            return None
        return (
            "this command failed in the background, and the test never looked at its result."
            f"\n  Assert on what wait() gives, as in `assert operation.wait().ok`.\n\n{error}"
        )

    def _instead(self, event_type: str) -> str:
        addresses = [event.address for event in self.events if event.type == event_type and event.address]
        seen = addresses or sorted({event.type for event in self.events})
        return f"\n  Seen{f' {event_type} for' if addresses else ''}: {', '.join(seen[:10]) or 'no events'}."

    def __repr__(self) -> str:
        return f"<Operation, {'running' if self.running else 'finished'}>"


class PlanOperation(Operation):
    """What `start_plan()` gives."""

    def __init__(self, session: Session, command: SentCommand, read_plan: Callable[[Finished], Plan]) -> None:
        super().__init__(session, command)
        self._read_plan = read_plan
        self._plan: Plan | None = None

    def plan(self, *, check: bool = True) -> Plan:
        """Wait for it, and give the `Plan` as `Workspace.plan` would."""
        self._command.reported = True
        if self._plan is None:
            self._plan = self._read_plan(self._finish())
        return checked(self._plan) if check else self._plan
