"""The engines' `http` backend on loopback, with locks, durable snapshots and faults on cue."""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import secrets
import selectors
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.home import private_folder, write_atomically
from pytest_tfharness.engine.stored import Unreadable
from pytest_tfharness.journal.formats import SERVER
from pytest_tfharness.model.errors import StateUnreadable
from pytest_tfharness.relay.armed_faults import ArmedFaults

_PATH = "/state"
_SNAPSHOT = ".tfstate"
_DELETION = ".deleted"


@dataclass(frozen=True)
class _Response:
    status: int
    body: bytes = b""
    lock: dict[str, Any] | None = None
    snapshot: Path | None = None


class Snapshots:
    """`server.json` holds the credentials, port and lock. Snapshots and deletions are numbered files."""

    def __init__(self, folder: Path) -> None:
        self._folder = private_folder(folder, durable=True)
        self._record = folder / "server.json"
        self.saved = self._load()
        writes = [p for p in folder.iterdir() if p.suffix in (_SNAPSHOT, _DELETION) and p.stem.isdecimal()]
        self._newest = max(writes, key=lambda path: int(path.stem), default=None)

    def _load(self) -> dict[str, Any]:
        try:
            return dict(SERVER.read(self._record) or {"password": secrets.token_hex(24), "port": 0, "lock": None})
        except Unreadable as error:
            raise StateUnreadable(f"{error}\n  The snapshots beside it are plain state files.") from None

    @property
    def latest(self) -> Path | None:
        return self._newest if self._newest and self._newest.suffix == _SNAPSHOT else None

    def update(self, **changes: object) -> None:
        saved = {**self.saved, **changes}
        SERVER.write(self._record, saved, durable=True)
        self.saved = saved

    def append(self, suffix: str, content: bytes) -> Path:
        number = int(self._newest.stem) + 1 if self._newest else 1
        path = self._folder / f"{number:06}{suffix}"
        write_atomically(path, content, durable=True)
        self._newest = path
        return path


class HttpBackend:
    """Serves one state, and resumes whatever an earlier server left in the `store`."""

    def __init__(self, store: Snapshots, faults: ArmedFaults) -> None:
        self._store = store
        self.faults = faults
        self._guard = threading.Lock()
        self._history: list[dict[str, Any]] = []
        self._connections: dict[socket.socket, threading.Thread] = {}
        self._listener = _listen(self._store.saved["port"])
        port = self._listener.getsockname()[1]
        try:
            self._store.update(port=port)
        except OSError:
            self._listener.close()
            raise
        address = f"http://127.0.0.1:{port}{_PATH}"
        username, password = "tfharness", self._store.saved["password"]
        self._authorization = b"Basic " + base64.b64encode(f"{username}:{password}".encode())
        self.settings: dict[str, object] = {
            "address": address,
            "lock_address": address,
            "unlock_address": address,
            "username": username,
            "password": password,
            # The engine takes each setting that is left out from TF_HTTP_*, which a CI system may have set.
            "update_method": "POST",
            "lock_method": "LOCK",
            "unlock_method": "UNLOCK",
            "retry_max": 0,
        }
        self._closing, self._closed = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, name="state server", daemon=True)
        self._acceptor.start()

    def latest(self) -> Path | None:
        """The file of the newest snapshot, unless there is none or the state was deleted since."""
        with self._guard:
            return self._store.latest

    def history(self) -> list[dict[str, Any]]:
        """Every request in order of arrival. `status` and `ended` are `None` while one is held."""
        with self._guard:
            return [dict(entry) for entry in self._history]

    def lock(self) -> dict[str, Any] | None:
        """What the holder of the lock said about itself."""
        with self._guard:
            held = self._store.saved["lock"]
            return dict(held) if held else None

    def unlock(self) -> None:
        with self._guard:
            self._store.update(lock=None)

    def close(self) -> None:
        """Stop serving. Held requests are carried out first, so that no snapshot is lost."""
        self._closing.close()
        self._acceptor.join()
        self.faults.clear()
        with self._guard:
            connections = dict(self._connections)
            for connection in connections:
                with swallowed(OSError):
                    connection.shutdown(socket.SHUT_RD)
        for thread in connections.values():
            # Only a client that has stopped reading its reply can use this time up.
            thread.join(1)

    def _accept(self) -> None:
        with self._listener, self._closed, selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._closed, selectors.EVENT_READ)
            while all(key.fileobj is self._listener for key, _ in selector.select()):
                with swallowed(OSError):
                    connection, _ = self._listener.accept()
                    connection.setblocking(True)
                    thread = threading.Thread(target=self._converse, args=(connection,), daemon=True)
                    with self._guard:
                        self._connections[connection] = thread
                    thread.start()

    def _converse(self, connection: socket.socket) -> None:
        try:
            with swallowed(OSError):
                _Handler(connection, self)
                # Closing with unread input resets the connection, and the client might not see the status.
                connection.shutdown(socket.SHUT_WR)
                while connection.recv(1 << 16):
                    pass
        finally:
            with self._guard:
                del self._connections[connection]
            connection.close()

    def answer(self, request: _Handler) -> _Response:
        entry: dict[str, Any] = dict.fromkeys(("method", "status", "started", "ended", "lock", "snapshot"))
        with self._guard:
            entry.update(method=request.command, started=time.time())
            self._history.append(entry)
        body = b""
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(offered, self._authorization):
            reply: _Response | None = _Response(HTTPStatus.UNAUTHORIZED, b"wrong username or password")
        elif (received := request.whole_body()) is None:
            reply = _Response(HTTPStatus.BAD_REQUEST, b"the body does not match its Content-Length or Content-MD5")
        elif urlsplit(request.path).path != _PATH:
            # Not 404, which an engine takes for an empty state.
            reply = _Response(HTTPStatus.BAD_REQUEST, f"the state is at {_PATH}".encode())
        else:
            body = received
            with self._guard:
                sent = _json_object(body) if request.command in ("LOCK", "UNLOCK") else None
                entry["lock"] = sent or self._store.saved["lock"]
            reply = self._spring(request.command)
        with self._guard:
            try:
                reply = reply or self._act(request, body)
            except OSError as error:
                reply = _Response(HTTPStatus.INSUFFICIENT_STORAGE, str(error).encode(errors="replace"))
            entry.update(
                status=int(reply.status),
                ended=time.time(),
                lock=reply.lock or entry["lock"],
                snapshot=str(reply.snapshot) if reply.snapshot else None,
            )
        return reply

    def _spring(self, method: str) -> _Response | None:
        fault = self.faults.spring({f"method:{method}"})
        if fault is None:
            return None
        if fault.effect == "hold":
            fault.released.result()
            return None
        return _Response(fault.status, fault.message.encode())

    def _act(self, request: _Handler, body: bytes) -> _Response:
        held = self._store.saved["lock"]
        if request.command == "GET":
            latest = self._store.latest
            return _Response(HTTPStatus.OK, latest.read_bytes(), held) if latest else _Response(HTTPStatus.NO_CONTENT)
        if request.command in ("LOCK", "UNLOCK"):
            return self._change_lock(request.command, body, held)
        if held and parse_qs(urlsplit(request.path).query).get("ID") != [held["ID"]]:
            return _Response(HTTPStatus.LOCKED, json.dumps(held).encode(), held)
        if request.command == "DELETE":
            self._store.append(_DELETION, b"")
            return _Response(HTTPStatus.OK, lock=held)
        if _json_object(body) is None:
            return _Response(HTTPStatus.BAD_REQUEST, b"the state is not one whole JSON object")
        return _Response(HTTPStatus.OK, lock=held, snapshot=self._store.append(_SNAPSHOT, body))

    def _change_lock(self, method: str, body: bytes, held: dict[str, Any] | None) -> _Response:
        # Terraform's force-unlock sends no body, so there is no ID to check.
        sent = held if method == "UNLOCK" and not body else _json_object(body) or {}
        if sent is not None and not (isinstance(sent.get("ID"), str) and sent["ID"]):
            return _Response(HTTPStatus.BAD_REQUEST, b"the lock information has no ID")
        if held and sent and sent["ID"] != held["ID"]:
            status = HTTPStatus.LOCKED if method == "LOCK" else HTTPStatus.CONFLICT
            return _Response(status, json.dumps(held).encode())
        self._store.update(lock=sent if method == "LOCK" else None)
        return _Response(HTTPStatus.OK, lock=sent)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def __init__(self, connection: socket.socket, owner: HttpBackend) -> None:
        self._owner = owner
        super().__init__(connection, ("127.0.0.1", 0), None)  # type: ignore[arg-type]

    def _respond(self) -> None:
        reply = self._owner.answer(self)
        self.send_response(reply.status)
        self.send_header("Content-Length", str(len(reply.body)))
        self.send_header("Content-MD5", _md5(reply.body))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_DELETE = do_LOCK = do_UNLOCK = _respond

    def whole_body(self) -> bytes | None:
        try:
            body = b"".join(self._pieces())
        except ValueError:
            return None
        return body if self.headers.get("Content-MD5") in (None, _md5(body)) else None

    def _pieces(self) -> Iterator[bytes]:
        if self.headers.get("Transfer-Encoding") != "chunked":
            yield from self._exactly(int(self.headers.get("Content-Length", "0")))
            return
        # Terraform sends the empty body of a force-unlock this way.
        while length := int(self.rfile.readline(64), 16):
            yield from self._exactly(length)
            self.rfile.readline(2)
        self.rfile.readline(2)

    def _exactly(self, length: int) -> Iterator[bytes]:
        while length > 0 and (piece := self.rfile.read(min(length, 1 << 20))):
            length -= len(piece)
            yield piece
        if length:
            raise ValueError("the body is not as long as announced")

    def log_message(self, format: str, *args: object) -> None:
        """`HttpBackend.history` is the log."""


def _listen(preferred_port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", preferred_port))
    except (OSError, OverflowError):
        listener = socket.create_server(("127.0.0.1", 0))
    listener.setblocking(False)
    return listener


def _md5(content: bytes) -> str:
    return base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()


def _json_object(content: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
