"""Who, in a workspace, could read the settings of a real service."""

from __future__ import annotations

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.programs import programs_in
from pytest_tfharness.journal.entry import Entry
from pytest_tfharness.journal.fingerprint import PROGRAMS
from pytest_tfharness.offline.decision import decide, is_local


def readers_in(entry: Entry, configuration: Configuration | None = None) -> list[str]:
    """The names of the real, remote providers, with PROGRAMS if a program or a backend may read settings too.

    `configuration` adds what the entry does not have until a command has run.
    """
    providers, types = dict(entry.providers), dict(entry.types)
    runs_programs = entry.runs_programs or bool(entry.wrapper)
    if configuration:
        providers |= {address: sorted(names) for address, names in configuration.providers.items()}
        types |= {address: sorted(names) for address, names in configuration.types.items()}
        # A module that has yet to be fetched may do anything.
        runs_programs |= any(programs_in(configuration)) or (configuration.has_remote_modules and not entry.providers)
    decision = decide(entry.choices, providers, types)
    remote = [address for address in decision.real if not is_local(address) and address not in entry.mocked]
    names = [address.rpartition("/")[2] for address in remote]
    has_backend = entry.backend == "remote" and decision.real_backends
    return [*names, PROGRAMS] if has_backend or (runs_programs and decision.real_programs) else names


def is_remote(entry: Entry, provider: str, resource_type: str) -> bool:
    """Whether such an object is in a real service, so that the provider's settings say which one it finds."""
    return not is_local(provider) and not entry.is_mocked(provider, resource_type)
