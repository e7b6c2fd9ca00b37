"""The test's own checks of whether a resource really exists."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.addresses import matches, resource_type
from pytest_tfharness.model.answers import truth
from pytest_tfharness.model.errors import HarnessError, UsageError, suggest
from pytest_tfharness.model.state import Resource, State, count, is_mocked, managed


@dataclass(eq=False)
class Probe:
    target: str
    exists: Callable[[Resource], object]
    timeout: float
    asked: bool = False

    def applies_to(self, resource: Resource) -> bool:
        return self.target == resource.type or matches(self.target, resource.address)

    def settles_on(self, resource: Resource, wanted: bool) -> bool:
        limit, self.asked = time.monotonic() + self.timeout, True
        while True:
            answer = self.exists(resource)
            if answer is None:
                raise UsageError(f'the probe for "{self.target}" returned None. It must return True or False.')
            settled = truth(answer, f'the probe for "{self.target}"') == wanted
            if settled or time.monotonic() >= limit:
                return settled
            time.sleep(0.2)


@dataclass
class Probes:
    stack: str
    probes: list[Probe] = field(default_factory=list)
    # What destroys have taken out of the state, and no probe has looked for since.
    destroyed: list[Resource] = field(default_factory=list)

    def add(self, probe: Probe, mocked: Mapping[str, Collection[str]]) -> None:
        """`mocked` maps each mocked provider's address to its local names."""
        prefixes = tuple(f"{name}_" for address, names in mocked.items() for name in (*names, address.split("/")[2]))
        if resource_type(probe.target).startswith(prefixes) or probe.target.startswith(prefixes):
            raise self._against_mock(probe.target)
        self.probes.append(probe)

    def unused(self, probe: Probe, doomed: Callable[[], Iterable[Resource]]) -> str | None:
        """`doomed` gives what teardown has yet to destroy, and so to ask the probes about."""
        with swallowed(HarnessError):
            if not probe.asked and all(self._probe_for(found) is not probe for found in (*self.destroyed, *doomed())):
                return (
                    f'the probe for "{probe.target}" was never asked about anything: stack "{self.stack}" made no'
                    " such resource, or a later probe took its place."
                )
        return None

    def __bool__(self) -> bool:
        return bool(self.probes)

    def assert_destroyed(self) -> None:
        if survivors := self.survivors():
            raise AssertionError(self.describe_survivors(survivors))

    def assert_exist(self, state: State, target: str | None) -> None:
        resources = list(managed(state).values())
        if target is not None:
            selector = Probe(target, bool, 0)
            if not (resources := list(filter(selector.applies_to, resources))):
                raise AssertionError(f'the state of "{self.stack}" has no {target}.{suggest(target, state)}')
        probed = self._paired(resources)
        if not probed or (target is not None and len(probed) < len(resources)):
            lacking = next((r.address for r in resources if not self._paired([r])), "anything in the state")
            raise UsageError(f'stack "{self.stack}" has no probe for {lacking}.\n  Give one with ws.probe().')
        if missing := [resource.address for resource, probe in probed if not probe.settles_on(resource, True)]:
            raise AssertionError(
                f'the state of "{self.stack}" holds {count(len(missing), "resource")} that the probe cannot find:'
                + _listed(missing)
            )

    def survivors(self) -> list[str]:
        destroyed, self.destroyed = self.destroyed, []
        return [
            resource.address for resource, probe in self._paired(destroyed) if not probe.settles_on(resource, False)
        ]

    def describe_survivors(self, addresses: list[str]) -> str:
        what = count(len(addresses), "resource")
        return f'"{self.stack}" was destroyed, but the probe still finds {what}:{_listed(addresses)}'

    def _probe_for(self, resource: Resource) -> Probe | None:
        """The last that was given for it."""
        return next((probe for probe in reversed(self.probes) if probe.applies_to(resource)), None)

    def _paired(self, resources: Iterable[Resource]) -> list[tuple[Resource, Probe]]:
        paired = [(resource, probe) for resource in resources if (probe := self._probe_for(resource))]
        if made_up := [resource for resource, _ in paired if is_mocked(resource)]:
            raise self._against_mock(made_up[0].address)
        return paired

    def _against_mock(self, target: str) -> UsageError:
        return UsageError(
            f'{target} is mocked in stack "{self.stack}", so it exists nowhere, and a probe could prove nothing.'
            "\n  Probe only where ws.mocked lacks its provider, or mark the test with tfharness(mock=False)."
        )


def _listed(addresses: Iterable[str]) -> str:
    return "".join(f"\n  {address}" for address in addresses)
