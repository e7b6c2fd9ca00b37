"""TF_REATTACH_PROVIDERS. The engines ignore a wrong entry without a word, so each is checked here."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.engine import full_address
from pytest_tfharness.model.errors import UsageError, nearest

_VARIABLE = "TF_REATTACH_PROVIDERS"
_ASSIGNMENT = re.compile(rf"{_VARIABLE}=['\"]?(?=\{{)")
_AGAIN = f"\n  Start the provider with -debug, and use the {_VARIABLE} line that it prints."


def parse_reattach(value: str | Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The entries in a mapping, in JSON, or in the line that a provider prints under -debug."""
    entries: object = value
    if isinstance(value, str):
        try:
            entries = _assigned(value) if _ASSIGNMENT.search(value) else json.loads(value)
        except ValueError as error:
            raise UsageError(f"{_VARIABLE} is not valid JSON: {error}.{_AGAIN}") from None
    if not isinstance(entries, Mapping):
        raise UsageError(f"{_VARIABLE} must map provider addresses to entries.{_AGAIN}")
    return {str(key): _entry(key, entry) for key, entry in entries.items()}


def resolve_reattach(
    entries: Mapping[str, Mapping[str, Any]], required: Collection[str], default_host: str
) -> dict[str, dict[str, Any]]:
    """The entries by full address, each known to name a required provider and a live process."""
    resolved: dict[str, dict[str, Any]] = {}
    for key, entry in entries.items():
        address = full_address(key, default_host)
        if address not in required:
            raise UsageError(_mismatch(key, address, required))
        if address in resolved:
            raise UsageError(f"{_VARIABLE} has two entries for {address}. Keep one.")
        # Without "Test", an engine kills the process when it is done with it.
        resolved[address] = {**_entry(key, entry), "Test": True}
        if problem := _problem(resolved[address]):
            raise UsageError(f"cannot attach to {address}: {problem}.{_AGAIN}")
    return resolved


def debug_command(binary: Path, *, delve_port: int | None) -> list[str]:
    """Starts a local build in debug mode; given a port, under a debugger that listens there on loopback."""
    if not binary.is_file() or not os.access(binary, os.X_OK):
        raise UsageError(f"{binary} is not an executable file.\n  Build the provider first, with `go build`.")
    program = str(binary.absolute())
    if delve_port is None:
        return [program, "-debug"]
    if type(delve_port) is not int or not 0 < delve_port < 65536:
        raise UsageError(f"the debugger's port must be a number from 1 to 65535, not {delve_port!r}.")
    if not (delve := shutil.which("dlv")):
        raise UsageError("`dlv` is not on PATH.\n  Install delve, the Go debugger.")
    serve = ["--headless", f"--listen=127.0.0.1:{delve_port}", "--api-version=2", "--accept-multiclient"]
    return [delve, "exec", *serve, "--continue", program, "--", "-debug"]


def read_announcement(output: str) -> dict[str, dict[str, Any]] | None:
    """The entries that a provider under -debug has printed, or None while they are missing or incomplete."""
    try:
        return parse_reattach(output) if _ASSIGNMENT.search(output) else None
    except UsageError:
        return None


def _assigned(text: str) -> Any:
    # A provider quotes the value for a shell.
    value = _ASSIGNMENT.split(text)[-1].replace("'\"'\"'", "'")
    return json.JSONDecoder().raw_decode(value)[0]


def _entry(key: object, entry: object) -> dict[str, Any]:
    given = _folded(entry)
    place = _folded(given.get("addr"))
    pid, version = given.get("pid"), given.get("protocolversion") or 5
    if place.get("network") not in ("unix", "tcp") or not isinstance(place.get("string"), str):
        lack = '"Addr": {"Network": "unix" or "tcp", "String": ...}'
    elif type(pid) is not int or not 0 < pid < 2**31:
        lack = '"Pid", the id of the provider\'s process'
    elif type(version) is not int:
        lack = 'a number for "ProtocolVersion"'
    else:
        return {
            "Protocol": given.get("protocol") or "netrpc",
            "ProtocolVersion": version,
            "Pid": pid,
            "Test": bool(given.get("test")),
            "Addr": {"Network": place["network"], "String": place["string"]},
        }
    raise UsageError(f'the {_VARIABLE} entry "{key}" needs {lack}.{_AGAIN}')


def _folded(value: object) -> dict[str, Any]:
    # Go matches JSON field names in any case.
    return {str(name).lower(): each for name, each in value.items()} if isinstance(value, Mapping) else {}


def _mismatch(key: str, address: str, required: Collection[str]) -> str:
    reading = "" if key == address else f", which this engine reads as {address}"
    message = f'{_VARIABLE} names "{key}"{reading}, but the configuration requires no such provider.'
    message += "\n  The engine would ignore the entry, and launch its own copy."
    name = address.rpartition("/")[2].removeprefix("terraform-provider-")
    by_name = {each.rpartition("/")[2]: each for each in sorted(required)}
    namesakes = [each for each in required if each.endswith(f"/{name}")]
    if match := nearest(address, namesakes) or by_name.get(nearest(name, by_name) or ""):
        return f'{message}\n  Use the key "{match}".'
    return f"{message}\n  It requires: {', '.join(sorted(required)) or 'no provider'}."


def _problem(entry: Mapping[str, Any]) -> str | None:
    if entry["Protocol"] != "grpc":
        return f'its entry has "Protocol": "{entry["Protocol"]}", and providers speak "grpc"'
    try:
        with swallowed(PermissionError):
            os.kill(entry["Pid"], 0)
    except ProcessLookupError:
        return f"its process, {entry['Pid']}, has ended"
    from pytest_tfharness.relay.probe import probe

    return probe(entry["Addr"]["Network"], entry["Addr"]["String"], entry["ProtocolVersion"])
