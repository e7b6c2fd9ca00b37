"""The errors for a name that matches nothing, for a mock that cannot be had, and for what is not named as real."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pytest_tfharness.model.choices import ALL, Choice, is_type
from pytest_tfharness.model.errors import UsageError, nearest, suggest
from pytest_tfharness.offline.decision import ByProvider, Decision, decide, named

ALLOW_PROGRAMS = (
    "If a program needs the network or credentials, put a stand-in for it first on the PATH in env=."
    ' To let it act on real things, add real=["programs"].'
)


@dataclass(frozen=True)
class Conflicts:
    """What rules a mock out. `supplied` has the providers that are reattached, or that dev_overrides names."""

    native: bool
    container: bool
    real_backend: bool
    runs_engine: bool
    supplied: Collection[str]

    def require_none(self, address: str, stack: str, decision: Decision) -> None:
        reasons = {
            "--tfh-providers is native, and a mock needs the relay": self.native,
            "the engine runs in a container, where it cannot reach the relay": self.container,
            "its state would go to a real backend, where nothing would say that it is made up": self.real_backend,
            "the stack runs an engine itself, whose providers we cannot mock": self.runs_engine
            and decision.real_programs,
            "it is also reattached, or named in dev_overrides": address in self.supplied,
        }
        if holding := [why for why, holds in reasons.items() if holds]:
            raise cannot_mock(address, stack, holding[0])


def require_matches(choices: Sequence[Choice], providers: ByProvider, types: ByProvider, stack: str) -> None:
    """A workspace's own names must all be in its stack. Other names serve many stacks, and need not be.

    Such a name is refused only if the stack has a provider with a very similar name, which would run for real.
    """
    used = {name for names in types.values() for name in names}
    decision = decide(choices, providers, types)
    running = providers.keys() - decision.mocked - decision.refused
    allowed = {address for choice in choices for name in choice.real or () for address in named(name, providers)}
    similar = {local for address in running - allowed for local in providers[address]}
    for choice in choices:
        for name in choice.mock:
            if name == ALL or name in used or named(name, providers):
                continue
            if choice.origin == "workspace":
                kind, known = ("type", used) if is_type(name) else ("provider", set().union(*providers.values()))
                raise UsageError(f'stack "{stack}" uses no {kind} "{name}" to mock.{suggest(name, known)}')
            if name.isalnum() and (near := nearest(name.lower(), similar, cutoff=0.75)):
                raise UsageError(
                    f'--tfh-mock or tf_defaults names "{name}", and stack "{stack}" would run "{near}" for real.'
                    f'\n  Did you mean "{near}"? If not, give the source address, as in NAMESPACE/{name}.'
                )


def cannot_mock(address: str, stack: str, why: str) -> UsageError:
    return UsageError(f'stack "{stack}" cannot mock {address}: {why}.\n  The real provider is never run in its place.')


def not_named(address: str, stack: str, decision: Decision) -> UsageError:
    name = address.rpartition("/")[2]
    return refused_offline(
        stack,
        decision,
        f"uses {address.partition('/')[2]}, which is neither mocked nor named as real",
        f'To mock it, add mock=["{name}"] or mock="all". To use the real service, add real=["{name}"].',
    )


def refused_offline(stack: str, decision: Decision, what: str, cure: str) -> UsageError:
    return UsageError(f'stack "{stack}" {what}.\n  {explained(decision, cure)}')


def explained(decision: Decision, *sentences: str) -> str:
    return "\n  ".join([f"The workspace is offline, because {_why_offline(decision)}.", *sentences])


def _why_offline(decision: Decision) -> str:
    assert decision.offline is not None
    names = ", ".join(f'"{name}"' for name in decision.offline.mock)
    return {
        "run": f"the run mocks {names}",
        "defaults": f"tf_defaults mocks {names}",
        "workspace": f"it mocks {names}",
        "unread defaults": "a tf_defaults fixture that has not run may mock a service. If it returns a dict in braces,"
        ' whose "mock" and "real" use none of its arguments or variables, they can be read in advance',
    }[decision.offline.origin]
