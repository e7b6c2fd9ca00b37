"""Which of a stack's providers the names in `mock=` stand for, and what rules a mock out."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pytest_tfharness.model.engine import TERRAFORM_REGISTRY, TOFU_REGISTRY, full_address
from pytest_tfharness.model.errors import UsageError, suggest

# Maps each source address to its local names.
Required = Mapping[str, Collection[str]]


@dataclass(frozen=True)
class Conflicts:
    """What rules a mock out. `supplied` has the providers that are reattached, or that dev_overrides names."""

    native: bool
    container: bool
    real_backend: bool
    runs_engine: bool
    supplied: Collection[str]

    def require_none(self, address: str, stack: str) -> None:
        reasons = {
            "--tfh-providers is native, and a mock needs the relay": self.native,
            "the engine runs in a container, where it cannot reach the relay": self.container,
            "its state would go to a real backend, where nothing would say that it is made up": self.real_backend,
            "the stack runs an engine itself, whose providers we cannot mock": self.runs_engine,
            "it is also reattached, or named in dev_overrides": address in self.supplied,
        }
        if holding := [why for why, holds in reasons.items() if holds]:
            raise refusal(address, stack, holding[0])


def matching(names: Collection[str], required: Required) -> list[str]:
    """The addresses. A bare name is a local name, or the last part of an address."""
    return [address for address, local in required.items() if any(_means(name, address, local) for name in names)]


def require_matches(names: Collection[str], required: Required, stack: str, *, by_default: bool) -> None:
    """A misspelt name would leave the real provider running.

    A name that is only the default need not be in every stack, so it is refused only beside one that is much like it.
    """
    mocked = matching(names, required)
    choices = {local for address, locals in required.items() if address not in mocked for local in locals}
    for name in names:
        if matching([name], required):
            continue
        if not by_default:
            every = {local for locals in required.values() for local in locals}
            raise UsageError(f'stack "{stack}" uses no provider "{name}" to mock.{suggest(name, every)}')
        if "/" not in name and (near := difflib.get_close_matches(name.lower(), choices, 1, 0.65)):
            raise UsageError(
                f'--tfh-mock or tf_defaults names "{name}", and stack "{stack}" would run "{near[0]}" for real.'
                f'\n  Did you mean "{near[0]}"? If not, give the source address, as in NAMESPACE/{name}.'
            )


def refusal(address: str, stack: str, why: str) -> UsageError:
    return UsageError(f'stack "{stack}" cannot mock {address}: {why}.\n  The real provider is never run in its place.')


def _means(name: str, address: str, local: Collection[str]) -> bool:
    if "/" not in name:
        return name in local or name.lower() == address.rpartition("/")[2]
    # The two engines have one provider under different hosts.
    return full_address(name, TERRAFORM_REGISTRY).replace(TOFU_REGISTRY, TERRAFORM_REGISTRY) == address.replace(
        TOFU_REGISTRY, TERRAFORM_REGISTRY
    )
