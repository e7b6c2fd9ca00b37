"""Decides, for one command, which providers go through the relay and why the others do not."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.engine.arguments import subcommand
from pytest_tfharness.engine.selections import Selection
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.relay.records import Target

_RELAYED = {"apply", "destroy", "import", "plan", "refresh", "show", "validate"}
_WHOLE_SCHEMA = {"console", "graph", "providers schema", "query", "state show", "test"}


@dataclass(frozen=True)
class Providers:
    """Where a working directory's providers come from."""

    configuration: Configuration
    selection: Selection
    attached: Mapping[str, Mapping[str, Any]]
    overridden: Collection[str]


def wire(
    providers: Providers, engine: Engine, args: Sequence[str], env: Mapping[str, str], *, relay: bool
) -> tuple[list[Target], dict[str, str]]:
    """The relay's targets, and the reason for each provider that the engine is left to launch."""
    command = subcommand(args)
    if command not in _RELAYED | _WHOLE_SCHEMA:
        return [], {}
    # Calls to a provider that the user runs pass through untouched, which is how we know that it got any.
    targets = [Target(address, attach=entry) for address, entry in providers.attached.items()]
    native = dict.fromkeys(providers.overridden, "dev_overrides names it")
    native.update(dict.fromkeys(providers.attached, "it is reattached, so its calls are only counted"))
    why = why_never_relayed(engine, relay=relay) or _why_native(providers.configuration, args, env)
    for package in providers.selection.packages:
        if package.address in native:
            continue
        if why or not (binary := package.binary):
            native[package.address] = why or "its package holds no executable"
        else:
            once = package.address in providers.configuration.configured_once
            targets.append(Target(package.address, binary=binary, configured_once=once))
    return targets, native


def why_never_relayed(engine: Engine, *, relay: bool) -> str:
    """The reason that holds for every command, if there is one."""
    if engine.image:
        return "the engine runs in a container"
    return "" if relay else "--tfh-providers is native"


def _why_native(configuration: Configuration, args: Sequence[str], env: Mapping[str, str]) -> str:
    command = subcommand(args)
    if command in _WHOLE_SCHEMA:
        return f"`{command}` needs the whole schema"
    if command == "show" and any(arg[:1] != "-" and not arg.endswith(".tfharness-plan") for arg in args[1:]):
        return "`show` of a file from elsewhere needs the whole schema"
    if any(name.startswith("TF_LOG") for name in env):
        return "TF_LOG is set, and the engine collects the logs only of providers that it launches"
    if configuration.runs_engine:
        return "the stack runs an engine itself, which would inherit the relay"
    return ""
