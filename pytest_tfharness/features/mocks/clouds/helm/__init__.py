"""Helm. The provider plans a release with no cluster, but it must have the chart."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.helm import charts
from pytest_tfharness.features.mocks.clouds.helm.values import stored_values
from pytest_tfharness.features.mocks.clouds.kubernetes import NO_CLUSTER
from pytest_tfharness.features.mocks.clouds.table import Cloud, Form
from pytest_tfharness.features.mocks.proposals import Object, Planned, Proposal
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.relay import typed_values

Fields = Mapping[str, Any]
# With these, the provider would ask the cluster, or write into the chart's folder.
_SWITCHED_OFF = {"upgrade_install": False, "dependency_update": False}
_STAND_IN = {
    "chart": str(Path(__file__).with_name("stand_in_chart")),
    "repository": None,
    "version": "0.0.0",
    "verify": False,
    "keyring": None,
    "lint": False,
}
_ONE_VERSION = re.compile(r"v?\d+(\.\d+)*([-+][\w.+-]+)?")
_LIKELY_VERSION = "1.0.0"


async def _plan_release(proposal: Proposal, cwd: Path, ask: Callable[[Proposal], Awaitable[Planned]]) -> Planned:
    """The provider plans with stand-ins for what it cannot have, and the release's own values are then put back."""
    prior, config = proposal.prior, proposal.config
    if config["namespace"] is None and "namespace" in proposal.settings:
        config = config | {"namespace": proposal.settings["namespace"]}
    missing = charts.why_not_at_hand(config, cwd)
    stand_ins = {name: off for name, off in _SWITCHED_OFF.items() if name in config} | (_STAND_IN if missing else {})
    own = {name: stand_in if config[name] is None else config[name] for name, stand_in in stand_ins.items()}
    if missing:
        own["version"] = _version(config, prior, cwd)
    elif prior and config.get("upgrade_install") is True and config["version"] is None:
        own["version"] = prior["version"]
    shown = prior and prior | stand_ins
    if prior and shown and (changed := [name for name in own if (own[name] or None) != (prior[name] or None)]):
        # The provider must see that something changes, since it then plans other attributes as unknown.
        shown |= {"chart": "another"} if {"chart", "repository"} & {*changed} else {"timeout": -1}
    if missing and config["version"] is not None and not _is_one_version(config["version"]):
        # No chart has a range for its version. Some releases of the provider refuse that, and so must this plan.
        stand_ins["version"] = config["version"]
    shown_config = config | {name: value for name, value in stand_ins.items() if config[name] is not None}
    proposed = proposal.proposed | {"namespace": config["namespace"] or proposal.proposed["namespace"]}
    planned = await ask(Proposal(shown, proposed | stand_ins, shown_config))
    if planned.value is None:
        return planned
    return replace(planned, value=planned.value | own, approximation=_approximation(proposal, own, missing))


def _is_one_version(version: Any) -> bool:
    return isinstance(version, str) and _ONE_VERSION.fullmatch(version) is not None


def _version(config: Object, prior: Object | None, cwd: Path) -> Any:
    if _is_one_version(config["version"]):
        return config["version"]
    if version := charts.description(charts.local_chart(config, cwd)).get("version"):
        return str(version)
    # The newest release of the chart is taken to be the one that is installed.
    is_same_chart = prior is not None and all(prior[name] == config[name] for name in ("chart", "repository"))
    return prior["version"] if prior and is_same_chart else mock_values.UNKNOWN


def _approximation(proposal: Proposal, own: Object, missing: str) -> str:
    config, reasons = proposal.config, []
    if missing and not _is_one_version(config["version"]):
        reasons.append(f"it is planned without its chart's newest version, as {missing}")
    if missing and (own["lint"] or own["verify"]):
        reasons.append(f"its chart is neither linted nor verified, as {missing}")
    if True in typed_values.leaves(proposal.settings.get("experiments")):
        reasons.append("its manifest is neither rendered nor compared, as that needs the cluster")
    return "; ".join(reasons)


def _why_not_rendered(config: Object, cwd: Path) -> str:
    return "the cluster would have to validate it" if config["validate"] else charts.why_not_at_hand(config, cwd)


def _imported(name: str, given: Object) -> Object:
    if "id" not in given:
        return {"namespace": given.get("namespace", "default"), "name": given.get("release_name")}
    if len(parts := given["id"].split("/")) != 2:
        raise UsageError(f'The id "{given["id"]}" is not of the form namespace/name.')
    return dict(zip(("namespace", "name"), parts, strict=True))


def _described(key: str, *, otherwise: Callable[[Fields], Any]) -> Form:
    def form(fields: Fields) -> Any:
        description = charts.description(charts.local_chart(fields["known"], fields["cwd"]))
        return str(description.get(key) or "") if description else otherwise(fields)

    return form


def _chart_name(fields: Fields) -> str:
    last = str(fields["chart"]).rstrip("/").rpartition("/")[2]
    return re.sub(r"-v?\d+\.\d+\.\d+.*\.tgz$|\.tgz$|[:@].*", "", last)


def _before(fields: Fields, name: str) -> Any:
    """From the `metadata` before an update, which is a list in version 2 of the provider."""
    try:
        metadata = fields["prior"]["metadata"]
    except KeyError:
        return None
    return mock_values.at(metadata, (0, name) if isinstance(metadata, list) else (name,))


def _now(fields: Fields) -> int:
    return int(datetime.fromisoformat(fields["time"]).timestamp())


# Each update is an upgrade, which makes a new revision.
_METADATA: Mapping[str, Form] = {
    "helm_release.metadata.name": lambda fields: fields["known"]["name"],
    "helm_release.metadata.namespace": lambda fields: fields["known"]["namespace"],
    "helm_release.metadata.chart": _described("name", otherwise=lambda fields: _chart_name(fields["known"])),
    "helm_release.metadata.app_version": _described(
        "appVersion", otherwise=lambda fields: _before(fields, "app_version") or _LIKELY_VERSION
    ),
    "helm_release.metadata.version": _described("version", otherwise=lambda fields: fields["known"]["version"]),
    "helm_release.metadata.revision": lambda fields: (_before(fields, "revision") or 0) + 1,
    "helm_release.metadata.values": lambda fields: stored_values(fields["known"], _before(fields, "values")),
    "helm_release.metadata.first_deployed": lambda fields: _before(fields, "first_deployed") or _now(fields),
    "helm_release.metadata.last_deployed": _now,
}

HELM = Cloud(
    keeps={"namespace": ("HELM_NAMESPACE",), "experiments": ()},
    dummies={"experiments": None},
    environment=NO_CLUSTER,
    planners={"helm_release": _plan_release},
    pure="helm_template",
    impure_if={"helm_template": _why_not_rendered},
    surveyed=True,
    imported=_imported,
    not_imported="helm_release.repository* helm_release.values helm_release.set* helm_release.postrender",
    always={
        "helm_*.id": "{name}",
        "helm_release.status": "deployed",
        "helm_release.description helm_release.manifest helm_release.resources": None,
    },
    guesses={"helm_*.version": _LIKELY_VERSION},
    computed={"helm_template.manifest notes": "", "helm_template.crds": []},
    applied=_METADATA,
)
