"""A command that is running in the background."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.durations import format_duration, parse_duration
from pytest_tfharness.model.events import Event, parse_events
from pytest_tfharness.model.result import Result, TerraformError, ending, explanation
from pytest_tfharness.supervisor.client import Client, Request, result
from pytest_tfharness.supervisor.messages import Outcome
from pytest_tfharness.supervisor.session import Session


@dataclass(frozen=True)
class Finished:
    result: Result
    # What to raise for it, if it failed.
    error: TerraformError | None


class Operation:
    """`wait`, `interrupt` and `kill` return the `Result`, and do not raise for a command that failed."""

    def __init__(
        self,
        session: Session,
        client: Client,
        request: Request,
        output: Path,
        conclude: Callable[[list[Outcome]], Finished],
    ) -> None:
        self._session = session
        self._client = client
        self._request = request
        self._output = output
        self._conclude = conclude
        self._events: list[Event] = []
        self._read = 0
        self._finished: Finished | None = None
        self._lock = threading.RLock()

    @property
    def running(self) -> bool:
        return not self._request.answer.done()

    @property
    def events(self) -> list[Event]:
        """The events so far."""
        with self._lock, swallowed(FileNotFoundError), self._output.open("rb") as file:
            file.seek(self._read)
            whole_lines = b"".join(file.read().rpartition(b"\n")[:2])
            self._read += len(whole_lines)
            self._events += parse_events(whole_lines)
        return list(self._finished.result.events if self._finished else self._events)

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
                    return event
            seen = len(events)
            if ended:
                raise self._ended_without(wanted, event_type)
            if seconds is not None and time.monotonic() >= limit:
                raise AssertionError(f"no {wanted} in {format_duration(seconds)}.{self._instead(event_type)}")
            with swallowed(TimeoutError):
                self._request.answer.exception(timeout=0.005)

    def wait(self) -> Result:
        return self._finish().result

    def interrupt(self) -> Result:
        """Send one SIGINT, and kill the command if it is still there after the grace period."""
        self._stop()
        return self.wait()

    def kill(self) -> Result:
        """Send SIGKILL. What was in flight is lost, and teardown will report it."""
        self._stop(kill=True)
        return self.wait()

    def _stop(self, *, kill: bool = False) -> None:
        if self.running:
            self._client.send("stop", job=self._request.id, kill=kill)

    def _finish(self) -> Finished:
        self._session.wait(self._request.answer, self._stop)
        with self._lock:
            if not self._finished:
                self._finished = self._conclude([Outcome(**fields) for fields in result(self._request.answer)])
            return self._finished

    def _ended_without(self, wanted: str, event_type: str) -> TerraformError:
        finished = self._finish()
        if finished.error and type(finished.error) is not TerraformError:
            return finished.error
        ended = finished.result
        message = f"{ended.command[0]} {ending(ended)} before any {wanted}.{self._instead(event_type)}"
        return TerraformError(message + explanation(ended), ended)

    def _instead(self, event_type: str) -> str:
        addresses = [event.address for event in self.events if event.type == event_type and event.address]
        seen = addresses or sorted({event.type for event in self.events})
        return f"\n  Seen{f' {event_type} for' if addresses else ''}: {', '.join(seen[:10]) or 'no events'}."

    def __repr__(self) -> str:
        return f"<Operation, {'running' if self.running else 'finished'}>"
