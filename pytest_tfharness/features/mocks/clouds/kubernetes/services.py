"""The addresses and ports of services and ingresses. Most follow from a service's `type`, which can change."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.table import Form
from pytest_tfharness.features.mocks.proposals import Object

Fields = Mapping[str, Any]
_SERVICE = "kubernetes_service*"
_STATUS = "kubernetes_service*.status kubernetes_ingress*.status"
_NODE_PORTS = range(30000, 32768)


def _spec(value: Object) -> Object:
    """A data source that has found nothing is taken to mean a load balancer, since stacks look for its address."""
    spec = mock_values.at(value, ("spec", 0))
    return spec if isinstance(spec, dict) else {"type": "LoadBalancer"}


def _has_address(spec: Object) -> bool:
    return bool(spec["type"] != "ExternalName")


def _is_exposed(spec: Object) -> bool:
    return spec["type"] in ("NodePort", "LoadBalancer")


def _has_node_ports(spec: Object) -> bool:
    return spec["type"] == "NodePort" or (
        _is_exposed(spec) and spec.get("allocate_load_balancer_node_ports") is not False
    )


def _has_traffic_policy(spec: Object) -> bool:
    return _is_exposed(spec) or bool(spec["type"] == "ClusterIP" and spec["external_ips"])


def _is_checked(spec: Object) -> bool:
    return (spec["type"], spec.get("external_traffic_policy")) == ("LoadBalancer", "Local")


def _is_only_a_name(spec: Object) -> bool:
    """With no address and no pods of its own, it is not tied to the cluster's family of addresses."""
    return spec.get("cluster_ip") == "None" and not spec["selector"]


def _node_port(fields: Fields) -> int:
    return _NODE_PORTS[int(fields["digits"]) % len(_NODE_PORTS)]


def _cluster_ip(fields: Fields) -> str:
    spec = _spec(fields["known"])
    given = (spec.get("cluster_ip"), mock_values.at(spec, ("cluster_ips", 0)))
    drawn = f"10.96.{fields['octet2']}.{fields['octet']}"
    return next((text for text in given if text and isinstance(text, str)), drawn)


def _families(fields: Fields) -> list[str]:
    spec = _spec(fields["known"])
    if not _has_address(spec) or _is_only_a_name(spec):
        return ["IPv4", "IPv6"] if _has_address(spec) else []
    raise KeyError("ip_families")


def _family_policy(fields: Fields) -> str:
    return "RequireDualStack" if _is_only_a_name(_spec(fields["known"])) else "SingleStack"


def _affinity(fields: Fields) -> list[Object]:
    is_sticky = _spec(fields["known"]).get("session_affinity") == "ClientIP"
    return [{"client_ip": [{"timeout_seconds": 10800}]}] if is_sticky else []


def _is_balanced(value: Object) -> bool:
    """An ingress has no `type`."""
    return bool(_spec(value).get("type", "LoadBalancer") == "LoadBalancer")


def _status(fields: Fields) -> list[Object]:
    """A controller gives the address later, so a resource has it only if it waits."""
    known = fields["known"]
    has_address = _is_balanced(known) and known.get("wait_for_load_balancer", True)
    return [{"load_balancer": [{"ingress": [{}] if has_address else []}]}]


def _status_after_update(fields: Fields) -> list[Object]:
    if _is_balanced(fields["known"]) == _is_balanced(fields["prior"]):
        raise KeyError("status")
    # The provider waits only when it creates.
    return [{"load_balancer": [{"ingress": []}]}]


def once_balanced(attributes: Object) -> Object:
    """What a data source finds, which is usually there to be read once the controller has given the address."""
    if _is_balanced(attributes) and mock_values.at(attributes, ("status", 0, "load_balancer", 0, "ingress")) == []:
        return attributes | {"status": [{"load_balancer": [{"ingress": [{}]}]}]}
    return attributes


def _when(has_it: Callable[[Object], bool], value: Any, none: Any) -> Form:
    """For an attribute that only some services have. One that has a value keeps it."""

    def form(fields: Fields) -> Any:
        spec, held = _spec(fields["known"]), fields["holder"].get(fields["attribute"])
        if held and not mock_values.count_unknowns(held) and has_it(spec):
            raise KeyError(fields["attribute"])
        return (value(fields) if callable(value) else value) if has_it(spec) else none

    return form


def _cluster_ips(fields: Fields) -> list[str]:
    """It comes from the `applied` row, by when `cluster_ip` is known."""
    address = _spec(fields["known"]).get("cluster_ip")
    return [address] if address and isinstance(address, str) else []


_BY_TYPE: Mapping[str, Form] = {
    f"{_SERVICE}.spec.cluster_ip": _when(_has_address, _cluster_ip, ""),
    f"{_SERVICE}.spec.cluster_ips": _when(_has_address, _cluster_ips, []),
    f"{_SERVICE}.spec.port.node_port": _when(_has_node_ports, _node_port, 0),
    f"{_SERVICE}.spec.health_check_node_port": _when(_is_checked, _node_port, 0),
    f"{_SERVICE}.spec.external_traffic_policy": _when(_has_traffic_policy, "Cluster", ""),
    f"{_SERVICE}.spec.internal_traffic_policy": _when(_has_address, "Cluster", ""),
    f"{_SERVICE}.spec.ip_family_policy": _when(_has_address, _family_policy, ""),
    f"{_SERVICE}.spec.session_affinity_config": _affinity,
}
ALWAYS: Mapping[str, Form] = {
    **_BY_TYPE,
    f"{_SERVICE}.spec.ip_families": _families,
    f"{_SERVICE}.spec.port.target_port": "{port}",
    f"{_SERVICE}.spec.session_affinity_config.client_ip": [{"timeout_seconds": 10800}],
}
COMPUTED: Mapping[str, Form] = {
    _STATUS: _status,
    f"{_SERVICE}.spec.type": "LoadBalancer",
    f"{_SERVICE}.spec.session_affinity": "None",
    f"{_SERVICE}.spec.external_ips {_SERVICE}.spec.load_balancer_source_ranges": [],
    "protocol": "TCP",
    "ip_mode": "VIP",
}
APPLIED: Mapping[str, Form] = {**_BY_TYPE, _STATUS: _status_after_update}
