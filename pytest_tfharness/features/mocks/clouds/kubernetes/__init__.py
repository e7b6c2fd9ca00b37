"""The kubernetes provider: what the API server fills in, for each type and for its older name."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.kubernetes import manifests, services
from pytest_tfharness.features.mocks.clouds.table import Cloud, Form, Lookup
from pytest_tfharness.features.mocks.proposals import Object

# A provider that has no host would try localhost.
NO_CLUSTER = {"KUBE_HOST": "https://cluster.invalid"}
SERVER_VERSION: Mapping[str, Form] = {
    "*_server_version.id *_server_version.git_version kubectl_server_version.version": "v1.34.0",
    "*_server_version.version": "1.34.0",
    "*_server_version.major": "1",
    "*_server_version.minor": "34",
    "*_server_version.patch": "0",
    "*_server_version.platform": "linux/amd64",
}
# The kinds for which the server counts the changes to `spec`.
_COUNTED = re.compile(
    "kubernetes_(deployment|daemon_?set|stateful_set|replication_controller|job|cron_job|pod|pod_disruption_budget"
    r"|ingress|network_policy|priority_class|endpoint_slice|\w+_webhook_configuration|validating_admission_policy)"
)
_TEMPLATES = ("template", "volume_claim_template", "job_template", "job_template.spec.template")
_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


def _unversioned(name: str) -> str:
    return re.sub(r"_v\d(beta\d)?$", "", name)


def _metadata(value: Object) -> Object:
    """Raises KeyError for a type that has none."""
    metadata = value["metadata"]
    return dict(metadata[0] if metadata and isinstance(metadata, list) else metadata or {})


def _id(fields: Mapping[str, Any]) -> str:
    known = fields["known"]
    metadata = _metadata(known)
    name, namespace = metadata["name"], metadata.get("namespace")
    if not isinstance(name, str):
        raise KeyError("name")
    if "kind" in known:
        return f"apiVersion={known['api_version']},kind={known['kind']},name={name}" + (
            f",namespace={namespace}" if namespace else ""
        )
    return f"{namespace or 'default'}/{name}" if "namespace" in metadata else name


def _generated_name(fields: Mapping[str, Any]) -> str:
    suffix = "".join(_NAME_LETTERS[byte % len(_NAME_LETTERS)] for byte in bytes.fromhex(fields["hex"])[:5])
    return f"{fields['generate_name']:.58}{suffix}"


def _first_generation(fields: Mapping[str, Any]) -> int:
    return 1 if _COUNTED.fullmatch(_unversioned(fields["type"])) else 0


def _changed(fields: Mapping[str, Any]) -> set[str]:
    """The attributes that an update sends to the server."""
    known, prior = fields["known"], fields["prior"]
    sent = (name for name in known if not name.startswith(("wait_", "timeouts", "target_state")))
    return {name for name in sent if _without_empty(known[name]) != _without_empty(prior[name])}


def _without_empty(value: Any) -> Any:
    """The provider's plan of an update writes "", 0 or [] where that of the create had null."""
    return mock_values.rebuilt(value, lambda _, part: _without_empty(part)) or None


def _next_generation(fields: Mapping[str, Any]) -> int:
    before, after = _metadata(fields["prior"]), _metadata(fields["known"])
    # A deployment copies its annotations to its replica sets, so they count too.
    annotated = "deployment" in fields["type"] and (before["annotations"] or {}) != (after["annotations"] or {})
    counts = _first_generation(fields) and (annotated or _changed(fields) - {"metadata", "description"})
    return int(before["generation"] or 0) + bool(counts)


def _next_resource_version(fields: Mapping[str, Any]) -> str:
    before = _metadata(fields["prior"])["resource_version"] or ""
    return str(int(before) + 1) if before.isdecimal() and _changed(fields) else before


def _pull_policy(fields: Mapping[str, Any]) -> str:
    name, _, digest = str(fields["image"]).rpartition("/")[2].partition("@")
    tag = name.partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"


def _rolling_update(fields: Mapping[str, Any]) -> list[Object]:
    if fields["holder"].get("type") in ("Recreate", "OnDelete"):
        return []
    if isinstance(held := fields["holder"].get("rolling_update"), list) and held:
        return held
    surge, unavailable = ("25%", "25%") if "deployment" in fields["type"] else ("0", "1")
    return [{"max_surge": surge, "max_unavailable": unavailable}]


def _amounts(*names: str) -> Form:
    """Each resource's amount, from the last of those neighbouring maps that has it."""

    def form(fields: Mapping[str, Any]) -> Object:
        maps = [held for name in names if isinstance(held := fields["holder"].get(name), dict)]
        return {key: amount for held in maps for key, amount in held.items()}

    return form


def _scaling(*policies: tuple[str, int]) -> list[Form]:
    steps = [{"type": kind, "value": value, "period_seconds": 15} for kind, value in policies]
    return [{"select_policy": "Max", "stabilization_window_seconds": 0, "policy": steps}]


def _lookup(kind: str, config: Object) -> Lookup:
    if kind == "kubernetes_resource":
        return manifests.lookup(config)
    if not (metadata := _metadata(config) if "metadata" in config else {}).get("name"):
        return Lookup([], {})
    wanted = {"name": metadata["name"]}
    if "namespace" in metadata:
        wanted["namespace"] = metadata["namespace"] or "default"
    older = _unversioned(kind)
    return Lookup([kind, older, f"{older}_v1"], {"metadata": [wanted]}, services.once_balanced)


def _imported(name: str, given: Object) -> Object:
    if name == "kubernetes_manifest":
        return manifests.imported(given)
    return given if "id" in given else {"id": "/".join(given[key] for key in ("namespace", "name") if key in given)}


def _in_templates(*names: str) -> str:
    return " ".join(f"*.spec.{template}.metadata.{name}" for template in _TEMPLATES for name in names)


KUBERNETES = Cloud(
    dummies={},
    environment=NO_CLUSTER,
    planners={"kubernetes_manifest": manifests.plan},
    surveyed=True,
    lookup=_lookup,
    imported=_imported,
    not_imported="kubernetes_manifest.manifest",
    always={
        # A name that is generated is there only for the `applied` row.
        "*.id": (_id, lambda fields: _metadata(fields["known"])["generate_name"]),
        "*.metadata.name": _generated_name,
        "*.metadata.uid": "{uuid}",
        "*.metadata.generation": _first_generation,
        "*.metadata.resource_version": "{digits:.6}",
        _in_templates("name", "uid", "resource_version"): "",
        _in_templates("generation"): 0,
        "kubernetes_job*.metadata.labels": {},
        "image_pull_policy": _pull_policy,
        "termination_message_policy": "File",
        "scheduler_name": "default-scheduler",
        "*.spec.completion_mode": "NonIndexed",
        "*.spec.claim_ref": [],
        "volume_mode": "Filesystem",
        "*.spec.replicas": "1",
        "*.spec.strategy": [{"type": "RollingUpdate"}],
        "*.spec.strategy.rolling_update": _rolling_update,
        "*.spec.pod_management_policy": "OrderedReady",
        "*.spec.persistent_volume_claim_retention_policy": [{"when_deleted": "Retain", "when_scaled": "Retain"}],
        "kubernetes_pod*.spec.service_account_name": "default",
        "kubernetes_pod*.spec.*container.resources.requests": _amounts("limits"),
        "*.spec.limit.default_request": _amounts("min", "max", "default"),
        "kubernetes_horizontal_pod_autoscaler_v1.spec.target_cpu_utilization_percentage": 80,
        "kubernetes_horizontal_pod_autoscaler_v2*.spec.metric": [
            {"type": "Resource", "resource": [{"name": "cpu", "target": [{"type": "Utilization"}]}]}
        ],
        "kubernetes_horizontal_pod_autoscaler_v2*.spec.metric.resource.target.average_utilization": 80,
        "kubernetes_horizontal_pod_autoscaler_v2*.spec.behavior": [
            {"scale_up": _scaling(("Pods", 4), ("Percent", 100)), "scale_down": _scaling(("Percent", 100))}
        ],
        "*.subject.api_group": lambda fields: "" if fields["kind"] == "ServiceAccount" else "rbac.authorization.k8s.io",
        "default_secret_name": "",
        **services.ALWAYS,
    },
    guesses={"kubernetes_service*.spec.ip_families": ["IPv4"]},
    computed={
        **SERVER_VERSION,
        **services.COMPUTED,
        "kubernetes_all_namespaces.namespaces": ["default", "kube-node-lease", "kube-public", "kube-system"],
        "kubernetes_resource.object": manifests.not_found,
        "kubernetes_resources.objects": lambda fields: [b'["tuple",[]]', []],
    },
    applied={
        "*.id": _id,
        "*.metadata.generation": _next_generation,
        "*.metadata.resource_version": _next_resource_version,
        "*.spec.strategy.rolling_update": _rolling_update,
        "kubernetes_manifest.object": manifests.applied,
        **services.APPLIED,
    },
)
