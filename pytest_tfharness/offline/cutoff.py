"""What one workspace's processes get in place of the network and the user's credentials, and what they then missed."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.engine.confinement import Confinement, Traffic, records_refusals
from pytest_tfharness.offline.credentials import credentials_in, has_credentials, imitate_home

_SHOWN = 5


@dataclass
class Cutoff:
    # The names that the test gave in `env=`.
    given: Collection[str]
    # Gives a path at which a private folder can be made.
    new_path: Callable[[], Path]
    traffic: Traffic = field(default_factory=Traffic)
    _homes: dict[str, Path] = field(default_factory=dict)
    _withheld: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def confinement(self, sockets: Iterable[str] = (), ports: Iterable[int] = ()) -> Confinement:
        return Confinement(self.traffic, frozenset(sockets), frozenset(ports))

    def environment(self, env: Mapping[str, str], *, for_programs: bool) -> dict[str, str]:
        """Only a program looks for credentials in its home folder, so other stacks are spared the making of one."""
        withheld = credentials_in(env, self.given)
        kept = {name: value for name, value in env.items() if name not in withheld}
        self._withheld |= bool(withheld)
        if for_programs and (home := env.get("HOME")):
            kept["HOME"] = str(self._imitation_of(home))
            if (settings := Path(kept.get("XDG_CONFIG_HOME", ""))).is_relative_to(home):
                kept["XDG_CONFIG_HOME"] = str(kept["HOME"] / settings.relative_to(home))
        # An SDK that finds no key would otherwise spend seconds on asking for the machine's own.
        return kept | {"AWS_EC2_METADATA_DISABLED": "true"}

    def missed(self, since: int, *, by_program: bool) -> str:
        """For a command that failed: a sentence on what it was denied, or nothing if that cannot be the cause.

        `since` is how many refusals there were when it began, and `by_program` says that a program of its failed.
        """
        if refused := list(dict.fromkeys(self.traffic.refused[since:])):
            attempts = "".join(f"\n    {program} to {address}" for program, address in refused[:_SHOWN])
            more = f"\n    and {len(refused) - _SHOWN} more" if len(refused) > _SHOWN else ""
            return f"It was cut off from the network. These connections were refused:{attempts}{more}"
        if by_program and not records_refusals():
            return "Its programs are cut off from the network and from your credentials, which may be why one failed."
        if by_program and self._withheld:
            return "Its programs are not given your credentials, which may be why one failed."
        return ""

    def _imitation_of(self, home: str) -> Path:
        with self._lock:
            if home not in self._homes:
                imitate_home(Path(home).absolute(), imitation := self.new_path())
                self._homes[home] = imitation
                self._withheld |= has_credentials(Path(home))
            return self._homes[home]
