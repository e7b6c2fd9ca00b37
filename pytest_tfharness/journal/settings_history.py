"""Which settings have reached each object of a workspace. Only digests are stored, on a line for each object."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.stored import Damaged, Format
from pytest_tfharness.journal.findings import Described, Finding, Findings, Found, judge
from pytest_tfharness.journal.fingerprint import CurrentSettings, Difference, Fingerprint
from pytest_tfharness.model.values import digest
from pytest_tfharness.resource_types.clusters import hosts_of

HISTORY_FILE = "whereabouts.jsonl"

# Format 1 had no line for an object that is gone, and its marks are told apart by their content.
_LINE = Format(2, dict[str, Any], {1: dict})
_DEFAULTED = {"region", "project", "zone"}


def read_records(file: Path) -> list[dict[str, Any]]:
    records = []
    for line in file.read_bytes().splitlines():
        # A kill can tear the last line.
        with swallowed(Damaged):
            records.append(_LINE.parse(line, file))
    return records


class SettingsHistory:
    """The fingerprints that have reached each object. With no `file`, the objects last no longer than one command.

    `is_remote` says of a provider's address and a type whether its objects are in a service, and not local or mocked.
    """

    def __init__(self, file: Path | None, salt: str, is_remote: Callable[[str, str], bool]) -> None:
        self.is_remote = is_remote
        self.findings = Findings()
        # The variables that the test has set.
        self.watched: set[str] = set()
        # For an object that the relay has no line for: how the environment differs from that which made it.
        self.presumed: Sequence[Difference] = ()
        self._file = file
        self._salt = salt
        self._known: dict[str, list[Fingerprint]] = {}
        self._gone: set[str] = set()
        for record in read_records(file) if file and file.exists() else ():
            self._follow(record)
            self.watched.update(record.get("marks", ()))
        self._inherited: set[str] = set()
        # What to say if changed settings may no longer reach an inherited object.
        self.advice_on_inherited = ""

    def inherit(self, advice: str) -> None:
        """Mark the objects on record as an earlier run's. No command may use those under settings that redirect."""
        self._inherited, self.advice_on_inherited = set(self._known), advice

    def apart(self) -> SettingsHistory:
        """An empty history, for a command with a state of its own, whose objects no later command sees."""
        return SettingsHistory(None, self._salt, self.is_remote)

    def settings_of(self, provider: str, block: Mapping[str, Any], env: Mapping[str, str]) -> CurrentSettings:
        """One configuration of a provider, whose arguments are in `block`, with the environment that it runs in."""
        readers = [provider.rpartition("/")[2]]
        return CurrentSettings(env, self._salt, readers, watched=frozenset(self.watched), block=block)

    def differences(self, known: Described, settings: CurrentSettings) -> Sequence[Difference]:
        """Empty if `settings` is shown to be the same as one that has reached the object."""
        if not (recorded := self._known.get(self._key(known))):
            return self.presumed
        if settings.fingerprint in recorded:
            return ()
        return min(map(settings.differences, recorded), key=len)

    def doubts(self, known: Described, settings: CurrentSettings) -> list[Difference]:
        """The differences that matter to this object.

        One that names its own region or project is found there, whatever the provider's default.
        """
        own = tuple(known.identity.keys() & _DEFAULTED)
        return [found for found in self.differences(known, settings) if not found.name.lower().endswith(own)]

    def is_inherited(self, known: Described) -> bool:
        return self._key(known) in self._inherited

    def take_in(self, known: Described, found: Described | None, settings: CurrentSettings) -> Finding | None:
        """Record a read, and return what keeps `found` from being taken for the truth, if anything does.

        `found` is None if the read failed.
        """
        if doubts := self.doubts(known, settings):
            verdict = judge(known, found)
            if verdict == Found.NOTHING and self._key(known) in self._gone:
                verdict = Found.GONE
            self.findings.add(settings.key, known, found, Finding(verdict, doubts))
            # What may be a namesake is no proof, for a later sweep, of where these settings lead.
            if verdict not in (Found.AT_HOME, Found.ITSELF):
                return self.findings.obstacle(settings.key, known)
        else:
            self.findings.set_aside(known)
        if found and found.values:
            self.note(found, settings)
        return None

    def note(self, known: Described, settings: CurrentSettings) -> None:
        key, marks = self._key(known), settings.fingerprint
        if marks not in self._known.get(key, ()) or key in self._gone:
            self._write({"object": key, "marks": marks})

    def note_deleted(self, deleted: Described) -> None:
        """If it was a cluster, record as gone the objects that were only ever reached at its address."""
        hosts = set()
        for host in hosts_of(deleted.type, deleted.values):
            for name in ("host", "kubernetes.host"):
                hosts.add(CurrentSettings({}, self._salt, (), block={name: host}).fingerprint[name])
        for key, recorded in self._known.items() if hosts else ():
            if all(hosts.intersection(marks.values()) for marks in recorded):
                self._write({"object": key, "gone": True})

    def _write(self, record: Mapping[str, Any]) -> None:
        self._follow(record)
        if self._file:
            with swallowed(OSError), self._file.open("a") as file:
                file.write("\n" + json.dumps({"version": _LINE.version, **record}))

    def _follow(self, record: Mapping[str, Any]) -> None:
        if record.get("gone"):
            self._gone.add(record["object"])
        else:
            self._gone.discard(record["object"])
            self._known.setdefault(record["object"], []).append(record["marks"])

    def _key(self, known: Described) -> str:
        return digest([self._salt, known.identity])
