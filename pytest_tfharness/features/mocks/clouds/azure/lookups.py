"""What Azure tells a data source, and the JSON that it reports."""

import json
from collections.abc import Mapping

from pytest_tfharness.features.mocks.clouds.azure.ids import GROUP
from pytest_tfharness.features.mocks.clouds.azure.rows import Fields, guid_of, of, text
from pytest_tfharness.features.mocks.clouds.table import Form

_SUBSCRIPTION = "/subscriptions/{subscription_id}"
_POLICIES = "policy_definition policy_definition_built_in"
_EMPTY_OUTPUTS = {"array": [], "bool": False, "int": 1, "object": {}, "secureobject": {}}


def _built_in(kind: str) -> str:
    return f"/providers/Microsoft.Authorization/{kind}/{{uuid}}"


def _policy_name(fields: Fields) -> str:
    """Every lookup of a title finds the same definition."""
    return guid_of(fields, "policy", text(fields["known"], "display_name"))


def _outputs(fields: Fields) -> str:
    """A deployment has each output that its template declares. Only Azure can work out an expression."""
    try:
        declared = json.loads(text(fields["known"], "template_content"))["outputs"]
        kinds = {name: output["type"].lower() for name, output in declared.items()}
    except (KeyError, ValueError, TypeError, AttributeError):
        return "{}"
    outputs = {}
    for name, kind in kinds.items():
        value = declared[name].get("value")
        if value is None or (isinstance(value, str) and value.startswith("[")):
            value = _EMPTY_OUTPUTS.get(kind, f"mock-{fields['hex'][:8]}")
        outputs[name] = {"type": kind.title(), "value": value}
    return json.dumps(outputs)


def _resources(fields: Fields) -> list[Fields]:
    """One that is what was asked for."""
    found = {name: fields[name] for name in ("name", "resource_group_name")}
    kind = fields["known"]["type"] if isinstance(fields["known"]["type"], str) else "Microsoft.Mock/things"
    id = f"{GROUP.format_map(fields)}/providers/{kind}/{found['name']}"
    return [{**found, "id": id, "type": kind, "tags": fields["known"].get("required_tags") or {}}]


ALWAYS: Mapping[str, Form] = {
    **of("managed_api", id=_SUBSCRIPTION + "/providers/Microsoft.Web/locations/{place}/managedApis/{name}"),
    **of(
        "platform_image",
        id=_SUBSCRIPTION + "/providers/Microsoft.Compute/locations/{place}/publishers/{publisher}"
        "/artifactTypes/vmImage/offers/{offer}/skus/{sku}/versions/{version}",
    ),
    **of("policy_assignment", id="{scope_id}/providers/Microsoft.Authorization/policyAssignments/{name}"),
    **of(f"{_POLICIES} policy_set_definition", name=_policy_name),
    **of("policy_definition_built_in", id="/providers/Microsoft.Authorization/policyDefinitions/{name}"),
    **of("private_endpoint_connection", id=GROUP + "/providers/Microsoft.Network/privateEndpoints/{name}"),
    **of("subscriptions", subscriptions__id=_SUBSCRIPTION),
    **of("template_spec_version", id=GROUP + "/providers/Microsoft.Resources/templateSpecs/{name}/versions/{version}"),
}

COMPUTED: Mapping[str, Form] = {
    **of(
        "location",
        zone_mappings=[{"logical_zone": zone, "physical_zone": f"{{place}}-az{zone}"} for zone in "123"],
    ),
    **of("monitor_diagnostic_categories", log_category_groups=["allLogs"], metrics=["AllMetrics"]),
    **of(
        "network_service_tags",
        address_prefixes=["203.0.113.0/24", "2001:db8::/48"],
        ipv4_cidrs=["203.0.113.0/24"],
        ipv6_cidrs=["2001:db8::/48"],
    ),
    **of("platform_image", version="1.0.{digits:.9}"),
    **of(
        _POLICIES,
        mode="All",
        policy_rule=lambda _: json.dumps({"if": {"field": "type", "equals": "mock"}, "then": {"effect": "audit"}}),
        role_definition_ids=[_built_in("roleDefinitions")],
        type="Microsoft.Authorization/policyDefinitions",
    ),
    **of(f"{_POLICIES} policy_assignment policy_set_definition", metadata="{{}}", parameters="{{}}"),
    **of("policy_set_definition", policy_definitions="[]"),
    **of("resources", resources=_resources),
    **of("subscription", state="Enabled"),
    **of("subscriptions", subscriptions__state="Enabled"),
    **of("template_spec_version", template_body="{{}}"),
    **of("virtual_machine", power_state="running"),
    **of("dns_a_record private_dns_a_record", records=["10.0.{octet2}.{octet}"]),
    **of("dns_aaaa_record private_dns_aaaa_record", records=["2001:db8::{hex:.4}"]),
    "policy_definition_id": _built_in("policyDefinitions"),
    "azurerm_*_template_deployment.output_content": _outputs,
    "*management_group_id": "/providers/Microsoft.Management/managementGroups/{uuid}",
}
