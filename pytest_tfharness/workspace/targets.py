"""The addresses in `-target`, `-exclude` and `-replace`. The engine passes over one that matches nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from pytest_tfharness.config.declared import Declared
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.model.addresses import covers, respell, without_keys
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.model.events import Event

_ARGUMENTS = {"target": "targets=", "replace": "replace=", "exclude": "-exclude"}
_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]|\\.)*")|\s+')
# The engine lets the address of a managed resource say "resource." before its type.
_OPTIONAL_WORD = re.compile(r'^((?:module\.[^.\[]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?\.)*)resource\.(?=[^.\[]+\.)')

# Gives the addresses in the state. It is called only if they are needed, since reading a backend is slow.
InState = Callable[[], Collection[str]]


@dataclass(frozen=True)
class Target:
    flag: str
    address: str

    @property
    def block(self) -> str:
        return without_keys(self.address)


def targets_of(spec: CommandSpec) -> list[Target]:
    flags = spec.env_flags + spec.own_flags if spec.applies or spec.name in ("plan", "refresh") else ()
    return [Target(flag, _as_printed(text)) for flag, text in flags if flag in _ARGUMENTS]


def check_before(stack: str, targets: Iterable[Target], declared: Declared, in_state: InState) -> None:
    """Refuse each whose block is neither in the configuration nor in the state. Only a plan can tell the rest."""
    for target in targets:
        if not any(target.block.startswith(f"{call}.") for call in declared.remote | declared.unread):
            _require_block(stack, target, declared, in_state)


def check_after(
    stack: str, targets: Iterable[Target], events: Sequence[Event], declared: Declared, in_state: InState
) -> None:
    """Refuse each that matched nothing in a command which succeeded."""
    # Without -json, the engine does not say what it planned.
    if not any(event.type == "change_summary" for event in events):
        return
    met = {event.address for event in events if event.address}
    for target in targets:
        if target.flag == "replace":
            if any(event.type == "planned_change" and event.address == target.address for event in events):
                continue
        elif any(_is_inside(address, target.address) for address in met):
            continue
        held = {*met, *in_state()}
        _require_block(stack, target, declared, held.copy)
        if target.flag == "replace" and target.address in held:
            raise UsageError(f'replace= names {target.address}, which the plan for "{stack}" leaves alone.')
        # A block may rightly have no instances, and those that are excluded never show.
        within_repeated = any(target.block.startswith(f"{call}.") for call in declared.repeated)
        names_instance = target.flag == "replace" or target.address != target.block or within_repeated
        if names_instance and target.flag != "exclude" and not _is_held(target, held):
            raise _no_instance(stack, target, held)


def _require_block(stack: str, target: Target, declared: Declared, in_state: InState) -> None:
    if target.block in declared.blocks:
        return
    stored = set(map(without_keys, in_state()))
    if not any(block == target.block or _is_in_module(block, target.block) for block in stored):
        raise UsageError(
            f'{_ARGUMENTS[target.flag]} names "{target.address}", which stack "{stack}" has neither in its'
            f" configuration nor in its state.{suggest(target.block, declared.blocks | stored)}"
        )


def _is_in_module(block: str, module: str) -> bool:
    return re.fullmatch(r"(module\.[^.]+\.)+", f"{module}.") is not None and block.startswith(f"{module}.")


def _is_inside(address: str, outer: str) -> bool:
    """Whether `outer` is that resource, or a module that it lies in. Keys that `outer` leaves out match any."""
    return any(covers(outer, address[: dot.start()]) for dot in re.finditer(r"\.|$", address))


def _is_held(target: Target, held: Iterable[str]) -> bool:
    """Only a target's last step may leave its key out. One to replace may not."""
    starts = (f"{target.address}.", f"{target.address}[")
    return target.flag != "replace" and any(found == target.address or found.startswith(starts) for found in held)


def _no_instance(stack: str, target: Target, held: Iterable[str]) -> UsageError:
    instances = [address for address in held if _is_inside(address, target.block)]
    advice = "\n  Give each count or for_each key as the plan has it."
    return UsageError(
        f'{_ARGUMENTS[target.flag]} names {target.address}, which matches no instance in stack "{stack}".'
        + (suggest(target.address, instances) if instances else advice)
    )


def _as_printed(address: str) -> str:
    return respell(_OPTIONAL_WORD.sub(r"\1", _STRING_OR_SPACE.sub(lambda match: match[1] or "", address)))
