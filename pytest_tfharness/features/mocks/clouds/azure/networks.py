"""Addresses that lie in their subnets, and the parts of a network resource that refer to each other."""

import ipaddress
from collections.abc import Mapping

from pytest_tfharness.features.mocks.clouds.azure.ids import GROUP, part_id
from pytest_tfharness.features.mocks.clouds.azure.rows import Fields, blocks, of, related, text
from pytest_tfharness.features.mocks.clouds.table import Form
from pytest_tfharness.relay import typed_values

_MACHINES = "linux_virtual_machine windows_virtual_machine"
_WITH_ADDRESSES = ("azurerm_network_interface", "azurerm_private_endpoint", "azurerm_lb")
# Azure keeps the first four addresses of a subnet, and the last.
_FIRST_FREE = 4
_UNKNOWN_SUBNETS = {4: "10.0.0.0/16", 6: "fd00::/64"}


def _network(fields: Fields, place: Fields) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    version = 6 if place.get("private_ip_address_version") == "IPv6" else 4
    try:
        prefixes = related(fields, "azurerm_subnet", text(place, "subnet_id"))["address_prefixes"] or []
        networks = [ipaddress.ip_network(prefix, strict=False) for prefix in prefixes]
    except (KeyError, ValueError):
        networks = []
    fitting = (one for one in networks if one.version == version and one.num_addresses > _FIRST_FREE + 1)
    return next(fitting, ipaddress.ip_network(_UNKNOWN_SUBNETS[version]))


def _address(fields: Fields, place: Fields) -> str:
    """The private address of `place`, which is a block such as an `ip_configuration`, or a private endpoint."""
    for given in (place, *blocks(place, "ip_configuration")):
        if isinstance(address := given.get("private_ip_address"), str) and address:
            return address
    if place.get("public_ip_address_id") and not place.get("subnet_id"):
        return ""
    owner, network = fields["known"], _network(fields, place)
    room, origin = network.num_addresses - _FIRST_FREE - 1, (owner["name"], owner["resource_group_name"])
    others = (one for kind in _WITH_ADDRESSES for one in fields["objects"](kind))
    others = (one for one in others if (one["name"], one["resource_group_name"]) != origin)
    taken = {leaf for one in others for leaf in typed_values.leaves(one) if isinstance(leaf, str)}
    start = int(fields["hex_of"](*origin, place.get("name")), 16)
    addresses = (str(network[_FIRST_FREE + (start + step) % room]) for step in range(len(taken) + 1))
    return next((one for one in addresses if one not in taken), str(network[_FIRST_FREE]))


def _own_address(fields: Fields) -> str:
    return _address(fields, fields["holder"])


def _endpoint_address(fields: Fields) -> str:
    return _address(fields, fields["known"])


def _addresses(fields: Fields) -> list[str]:
    """Those of all its blocks, or of all its interfaces."""
    known = fields["known"]
    if "network_interface_ids" in known:
        return [address for interface in _interfaces(fields) for address in interface["private_ip_addresses"]]
    if not (places := blocks(known, "ip_configuration") or blocks(known, "frontend_ip_configuration")):
        raise KeyError("ip_configuration")
    return [address for place in places if (address := _address(fields, place))]


def _interfaces(fields: Fields) -> list[Fields]:
    return [related(fields, "azurerm_network_interface", id) for id in fields["known"]["network_interface_ids"]]


def _public_addresses(fields: Fields) -> list[str]:
    ids = (place["public_ip_address_id"] for one in _interfaces(fields) for place in one["ip_configuration"])
    return [related(fields, "azurerm_public_ip", id)["ip_address"] for id in ids if id]


def _first(addresses: list[str]) -> str:
    return next(iter(addresses), "")


def _zone_configs(fields: Fields) -> list[Fields]:
    """A private endpoint has a record in each zone of its group."""
    name, address = fields["name"], _endpoint_address(fields)
    return [
        {
            "id": f"{fields['id']}/privateDnsZoneGroups/{group['name']}/privateDnsZoneConfigs/{zone}",
            "name": zone,
            "private_dns_zone_id": id,
            "record_sets": [
                {"name": name, "fqdn": f"{name}.{zone}", "type": "A", "ttl": 10, "ip_addresses": [address]}
            ],
        }
        for group in blocks(fields["known"], "private_dns_zone_group")
        for id in group["private_dns_zone_ids"]
        for zone in [id.rpartition("/")[2]]
    ]


def _named_part(fields: Fields) -> str:
    """The `probe_id` beside a `probe_name` is that of the gateway's own probe."""
    thing = fields["attribute"].removesuffix("_id")
    if not isinstance(name := fields["holder"][f"{thing}_name"], str) or not name:
        return ""
    gateway = f"{GROUP.format_map(fields)}/providers/Microsoft.Network/applicationGateways/{fields['known']['name']}"
    return part_id(gateway, thing.removeprefix("default_"), name)


def _ids_by_name(block: str) -> Form:
    return lambda fields: {
        part["name"]: part_id(fields["id"], block, part["name"]) for part in blocks(fields["known"], block)
    }


def _public_prefix(fields: Fields) -> str:
    start = "2001:db8:{hex:.4}::" if fields["known"].get("ip_version") == "IPv6" else "203.0.113.{octet}"
    return str(ipaddress.ip_network(f"{start}/{{prefix_length}}".format_map(fields), strict=False))


def _public_address(fields: Fields) -> str:
    is_v6 = fields["known"].get("ip_version") == "IPv6"
    return ("2001:db8::{hex:.4}" if is_v6 else "203.0.113.{octet}").format_map(fields)


GUESSES: Mapping[str, Form] = {
    **of("network_interface lb", private_ip_address=lambda fields: _first(_addresses(fields))),
    **of(_MACHINES, private_ip_address=lambda fields: _first(_addresses(fields))),
    **of("network_interface firewall", ip_configuration__private_ip_address=_own_address),
    **of("application_gateway lb", frontend_ip_configuration__private_ip_address=_own_address),
    **of("private_endpoint", private_service_connection__private_ip_address=_endpoint_address),
    "*private_ip_address": "10.0.{octet2}.{octet}",
}

COMPUTED: Mapping[str, Form] = {
    **of(f"network_interface lb {_MACHINES}", private_ip_addresses=_addresses),
    **of(
        _MACHINES,
        public_ip_address=lambda fields: _first(_public_addresses(fields)),
        public_ip_addresses=_public_addresses,
    ),
    **of(
        "private_endpoint",
        private_dns_zone_configs=_zone_configs,
        custom_dns_configs__ip_addresses=lambda fields: [_endpoint_address(fields)],
        network_interface__id=GROUP + "/providers/Microsoft.Network/networkInterfaces/{name}.nic.{uuid}",
    ),
    **of(
        "frontdoor",
        backend_pools=_ids_by_name("backend_pool"),
        frontend_endpoints=_ids_by_name("frontend_endpoint"),
        routing_rules=_ids_by_name("routing_rule"),
    ),
    **of(
        "lb_nat_pool lb_nat_rule lb_rule",
        frontend_ip_configuration_id="{loadbalancer_id}/frontendIPConfigurations/{frontend_ip_configuration_name}",
    ),
    **of("public_ip", ip_address=_public_address),
    **of("public_ip_prefix", ip_prefix=_public_prefix, prefix_length=28),
    **of("subnet", address_prefix="10.0.{octet}.0/24", address_prefixes=["{address_prefix}"], service_endpoints=[]),
    **of(
        "virtual_hub",
        default_route_table_id="{id}/hubRouteTables/defaultRouteTable",
        virtual_router_asn=65515,
        virtual_router_ips=["10.0.0.68", "10.0.0.69"],
    ),
    **of("virtual_network", address_space=["10.0.0.0/16"]),
    "azurerm_application_gateway.*.*_id azurerm_application_gateway.*.*.*_id": _named_part,
}
