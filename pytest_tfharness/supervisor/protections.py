"""Which commands lift the protections on a workspace's objects, and on which of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.journal.created import Creator
from pytest_tfharness.journal.ownership import LOCATING
from pytest_tfharness.resource_types.attributes import Attributes
from pytest_tfharness.supervisor.job import Job

if TYPE_CHECKING:
    from pytest_tfharness.relay.interceptors import Interceptor


def guards(job: Job, spec: CommandSpec, workspace: Creator) -> list[Interceptor]:
    """A test's own commands meet each protection as a user's would."""
    if not job.teardown and spec.name != "test":
        return []
    from pytest_tfharness.relay.interceptors.protection_lifter import AbandonmentMarker, ProtectionLifter

    created: dict[str, list[Attributes]] = {}

    def is_ours(kind: str, prior: Attributes) -> bool:
        if kind not in created:
            created[kind] = [each.attributes for each in workspace.created({kind})]
        # A refresh may have filled in an attribute that the state lacks.
        return any(all(prior.get(name) == ours[name] for name in LOCATING if ours.get(name)) for ours in created[kind])

    return [AbandonmentMarker() if spec.name == "test" else ProtectionLifter(is_ours)]
