"""Messages on the socket. Both ends run the same code, and nobody else has the socket, so they are pickled."""

from __future__ import annotations

import io
import pickle
import socket
import threading
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from pytest_tfharness.debug import swallowed

Outgoing = TypeVar("Outgoing")
Incoming = TypeVar("Incoming")


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A test's own kind of text or number, such as an enum, must not make the supervisor import the test."""
        if isinstance(value, str | int) and not type(value).__module__.startswith("pytest_tfharness"):
            return (str, (str.__str__(value),)) if isinstance(value, str) else (int, (int(value),))
        return NotImplemented


class Link(Generic[Outgoing, Incoming]):
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._sending = threading.Lock()

    def send(self, message: Outgoing) -> None:
        buffer = io.BytesIO()
        _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(message)
        with self._sending:
            self.connection.sendall(buffer.getbuffer())

    def __iter__(self) -> Iterator[Incoming]:
        """Ends when the other side has gone, even in the middle of a message."""
        gone = swallowed(OSError, EOFError, pickle.UnpicklingError)
        with gone, open(self.connection.fileno(), "rb", closefd=False) as stream:
            while True:
                yield pickle.load(stream)
