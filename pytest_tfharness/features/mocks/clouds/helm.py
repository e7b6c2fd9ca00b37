"""Helm. The provider plans a release with no cluster, but it must have the chart."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.table import Cloud
from pytest_tfharness.features.mocks.proposals import Object, Planned, Proposal

_STAND_IN = {
    "chart": str(Path(__file__).with_name("stand_in_chart")),
    "repository": None,
    "version": "0.0.0",
    "verify": False,
    "lint": False,
}


async def _plan_release(proposal: Proposal, cwd: Path, ask: Callable[[Proposal], Awaitable[Planned]]) -> Planned:
    prior, proposed, config = proposal.prior, proposal.proposed, proposal.config
    if _has_own_chart(config, cwd):
        return await ask(proposal)
    planned = await ask(Proposal(prior and prior | _STAND_IN, proposed | _STAND_IN, config | _STAND_IN))
    if planned.value is None:
        return planned
    value = planned.value | {name: config[name] for name in _STAND_IN if config[name] is not None}
    is_same_chart = prior is not None and all(prior[name] == config[name] for name in ("chart", "repository"))
    if config["version"] is None:
        # The newest release of the chart is taken to be the one that is installed.
        value["version"] = prior["version"] if prior and is_same_chart else mock_values.UNKNOWN
    if not is_same_chart or (prior and prior["version"] != value["version"]):
        value["metadata"] = mock_values.UNKNOWN
    return replace(planned, value=value)


def _has_own_chart(config: Object, cwd: Path) -> bool:
    chart, repository = config["chart"], config["repository"] or ""
    if not isinstance(chart, str) or not isinstance(repository, str) or "://" in repository + chart:
        return False
    return (repository or chart).startswith((".", "/")) or (cwd / repository / chart).exists()


def _chart_name(fields: Mapping[str, Any]) -> str:
    return str(fields["known"]["chart"]).rstrip("/").rpartition("/")[2]


HELM = Cloud(
    dummies={},
    planners={"helm_release": _plan_release},
    pure="helm_template",
    surveyed=True,
    always={
        "helm_release.id helm_release.metadata.name": "{name}",
        "helm_release.metadata.namespace": "{namespace}",
        "helm_release.metadata.chart": _chart_name,
        "helm_release.metadata.version": "{version}",
        "helm_release.metadata.values": "{{}}",
        "helm_release.metadata.notes": "",
    },
    guesses={"helm_release.version helm_release.metadata.app_version": "1.0.0"},
)
