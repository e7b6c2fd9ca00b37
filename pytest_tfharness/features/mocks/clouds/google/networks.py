"""Addresses, and the other values of networks and of DNS that stacks pass on to an argument with a validator."""

import ipaddress
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.google.links import COMPUTE, named
from pytest_tfharness.features.mocks.clouds.table import Form

PRIVATE = "10.0.{octet2}.{octet}"
PUBLIC = "203.0.113.{octet}"
# The provider refuses the ranges for documentation as a VPN's peer. The Internet does not route this one either.
_PEER = "100.127.{octet2}.{octet}"
# Google keeps the first two addresses of a subnetwork, and the last two.
_KEPT = 2


def _range(text: str) -> ipaddress.IPv4Network:
    try:
        return ipaddress.IPv4Network(text, strict=False)
    except ValueError:
        raise KeyError(text) from None


def _in_subnetwork(fields: Mapping[str, Any]) -> str:
    subnetwork = named(fields, "google_compute_subnetwork", fields["holder"].get("subnetwork"))
    addresses = _range(subnetwork["ip_cidr_range"])
    if (free := addresses.num_addresses - 2 * _KEPT) <= 0:
        raise KeyError("ip_cidr_range")
    return str(addresses[_KEPT + int(fields["hex"], 16) % free])


def _private(fields: Mapping[str, Any]) -> str:
    try:
        return _in_subnetwork(fields)
    except KeyError:
        return PRIVATE.format_map(fields)


def _reserved(fields: Mapping[str, Any]) -> str:
    """That of an address or a forwarding rule."""
    known = fields["known"]
    if known.get("ip_version") == "IPV6":
        return "2001:db8::{hex:.4}".format_map(fields)
    if not str(known.get("address_type") or known.get("load_balancing_scheme")).startswith("INTERNAL"):
        return (_PEER if fields["type"] == "google_compute_address" else PUBLIC).format_map(fields)
    length = known.get("prefix_length")
    if isinstance(length, int) and length:
        return str(_range(f"10.{fields['octet']}.{fields['octet2']}.0/{length}")[0])
    return _private(fields)


def _interface_name(fields: Mapping[str, Any]) -> str:
    interfaces = fields["known"]["network_interface"]
    listed = interfaces if isinstance(interfaces, list) else []
    return next((f"nic{place}" for place, one in enumerate(listed) if one is fields["holder"]), "nic0")


def _interfaces_from_template(fields: Mapping[str, Any]) -> list[dict[str, Any]]:
    reference = fields["source_instance_template"].partition("?")[0]
    kind = "google_compute_region_instance_template" if "/regions/" in reference else "google_compute_instance_template"
    return [
        {
            "name": f"nic{place}",
            **{name: interface[name] for name in ("network", "subnetwork")},
            "access_config": [{} for _ in interface["access_config"]],
        }
        for place, interface in enumerate(named(fields, kind, reference)["network_interface"])
    ]


GUESSES: Mapping[str, Form] = {
    "google_compute_*address.address google_compute_*rule.ip_address": _reserved,
    "network_ip": _private,
    "nat_ip": PUBLIC,
    "google_compute_ha_vpn_gateway.vpn_interfaces": [{"id": number, "ip_address": _PEER} for number in (0, 1)],
    "google_compute_instance_from_template.network_interface": (
        _interfaces_from_template,
        [{"name": "nic0", "access_config": [{}]}],
    ),
}

COMPUTED: Mapping[str, Form] = {
    "google_compute_subnetwork.gateway_address": lambda fields: str(
        _range(fields["ip_cidr_range"]).network_address + 1
    ),
    "gateway_address gateway_ipv4 endpoint": PUBLIC,
    "*ipv6_cidr_range": "2001:db8:{hex:.4}::/64",
    "google_compute_instance*.network_interface.name google_compute_region_instance*.network_interface.name": (
        _interface_name
    ),
    "google_compute_interconnect_attachment.cloud_router_ip_address": "169.254.{octet}.1/29",
    "google_compute_interconnect_attachment.customer_router_ip_address": (
        lambda fields: fields["cloud_router_ip_address"].replace(".1/", ".2/")
    ),
    "google_service_networking_connection.peering": lambda fields: fields["service"].replace(".", "-"),
    "network network_self_link": COMPUTE + "/global/networks/mock-{hex:.8}",
    "subnetwork subnetworks_self_link google_compute_subnetworks.subnetworks.self_link": (
        COMPUTE + "/regions/{region}/subnetworks/mock-{hex:.8}"
    ),
    "*service_attachment *service_attachment_link *service_attachment_uri": (
        "projects/{project}/regions/{region}/serviceAttachments/mock-{hex:.8}"
    ),
    # The name of a record set must end with a dot.
    "*dns_name google_sql_database_instance.dns_names.name": "mock-{hex:.12}.example.com.",
    "google_dns_managed_zone.name_servers": [f"ns-cloud-a{number}.googledomains.com." for number in (1, 2, 3, 4)],
    "google_certificate_manager_dns_authorization.dns_resource_record": [
        {"name": "_acme-challenge.{domain}.", "type": "CNAME", "data": "{uuid}.0.authorize.certificatemanager.goog."}
    ],
}
