"""Microsoft Azure. A resource's id is built on the example that the provider gives for its type."""

import base64
import json
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from pytest_tfharness.features.mocks.clouds.table import Cloud, Complaint, Login, singular

_SUBSCRIPTION = "00000000-0000-4000-8000-000000000001"
_TENANT = "00000000-0000-4000-8000-000000000002"
_USER = "00000000-0000-4000-8000-000000000003"
_GROUP = "/subscriptions/{subscription_id}/resourceGroups/{resource_group_name}"
_AUTHORIZATION = "{scope}/providers/Microsoft.Authorization"
_VAULT = "https://{vault}.vault.azure.net"

# The provider will not start without a token, and can get one from `az`. This one reply serves all its questions.
_CLAIMS = base64.urlsafe_b64encode(json.dumps({"oid": _USER, "tid": _TENANT, "appid": _USER}).encode())
_AZ_REPLY = {
    "azure-cli": "2.99.0",
    "id": _SUBSCRIPTION,
    "isDefault": True,
    "user": {"name": "mock", "type": "user"},
    "tenantId": _TENANT,
    "accessToken": f"e30.{_CLAIMS.decode().rstrip('=')}.mock",
    "expiresOn": "2999-01-01 00:00:00.000000",
    "tokenType": "Bearer",
}
_AZ = f"""#!/bin/sh
reply='{json.dumps(_AZ_REPLY)}'
if [ "$2" = list ]; then echo "[$reply]"; else echo "$reply"; fi
"""

# How the provider's examples start for a type that extends a resource of any kind.
_ANY_SCOPE = "/subscriptions/x/resourceGroups/some-resource-group"
# The older types do not tell their namespace. These are by patterns for a type's name, first match first.
_NAMESPACES = {
    "*_template_deployment": "Resources",
    "*_cost_management_*": "CostManagement",
    "*_policy_remediation": "PolicyInsights",
    "active_directory_*": "AAD",
    "api_management*": "ApiManagement",
    "app_service* function_app* static_site*": "Web",
    "backup_* site_recovery_*": "RecoveryServices",
    "bot_*": "BotService",
    "data_factory*": "DataFactory",
    "disk_* virtual_machine*": "Compute",
    "firewall* frontdoor* lb_* virtual_hub* virtual_network*": "Network",
    "iothub*": "Devices",
    "kubernetes_*": "ContainerService",
    "mssql_*": "Sql",
    "security_center_* iot_security_*": "Security",
    "sentinel_*": "SecurityInsights",
    "spring_cloud_*": "AppPlatform",
}


async def _learn_id_form(complaint: Complaint) -> str:
    """Most types answer with an example. Older ones name one missing part at a time."""
    form = "/subscriptions/x/resourceGroups/x/providers/Microsoft.Mock"
    for _ in range(6):
        said = await complaint(form + "/wrong/id")
        if example := re.search(r"^> (/\S+)$", said, re.MULTILINE):
            return example[1]
        if extension := re.search(r'with the regex "\^\(\(\.\)\{1,\}\)(/providers/\S+)"', said):
            return _ANY_SCOPE + extension[1].replace("(.){1,}", "x")
        if not (missing := re.search(r"ID was missing the [`'](\w+)[`'] element", said)):
            break
        form += f"/{missing[1]}/x"
    return "" if form.endswith("Mock") else form


def _form_parts(fields: Mapping[str, Any]) -> list[str]:
    """An id is pairs of a kind and a name."""
    kind = fields["type"].removeprefix("azurerm_")
    listed = (name for patterns, name in _NAMESPACES.items() if any(fnmatchcase(kind, p) for p in patterns.split()))
    namespace = next(listed, kind.partition("_")[0].title())
    parts: list[str] = fields["id_form"].replace("Microsoft.Mock", f"Microsoft.{namespace}").strip("/").split("/")
    if "providers" not in parts:
        raise KeyError("id_form")
    return parts


def _held_ids(fields: Mapping[str, Any]) -> list[str]:
    """The resource ids that are configured. That of the object's owner, which its type names, comes first."""
    known, kind = fields["known"], fields["type"].removeprefix("azurerm_")
    names = [name for name in known if re.search("_id$|^scope$", name) and str(known[name]).startswith("/")]
    scopes = [name for name in names if name in ("scope", "target_resource_id", "resource_id")]
    owners = sorted((name for name in names if name[:-3] in kind), key=lambda name: kind.index(name[:-3]))
    return [known[name] for name in dict.fromkeys(scopes + owners + names)]


def _own_id(fields: Mapping[str, Any]) -> str:
    """The object's own id. It starts with its parent's id, if an attribute holds that."""
    parts = _form_parts(fields)
    if parts[2:4] == _ANY_SCOPE.split("/")[3:]:
        start = next(iter(_held_ids(fields)), None) or _scope(fields)
        parts = parts[len(parts) - parts[::-1].index("providers") - 1 :]
    else:
        # What has no name may be only a setting of another resource, whose id it then shares.
        longest = len(parts) - 1 if "name" in fields["known"] else len(parts)
        parents = [text for text in _held_ids(fields) if text.count("/") <= longest and _is_start_of(text, parts)]
        start = max(parents, key=lambda text: text.count("/"), default="")
        parts = parts[start.count("/") :]
    pairs = list(zip(parts[::2], parts[1::2], strict=False))
    names = [_name_in_id(fields, kind, example, last=(kind, example) == pairs[-1]) for kind, example in pairs]
    return start + "".join(f"/{kind}/{name}" for (kind, _), name in zip(pairs, names, strict=True))


def _other_id(fields: Mapping[str, Any]) -> str:
    """The id of some object of the type that the attribute names."""
    parts, name = _form_parts(fields), f"mock{fields['hex'][:8]}"
    shared = {"subscriptions": _subscription(fields), "resourceGroups": fields["resource_group_name"]}
    pairs = zip(parts[::2], parts[1::2], strict=False)
    return "".join(f"/{kind}/{shared.get(kind, text if _is_fixed(kind, text) else name)}" for kind, text in pairs)


def _block_id(fields: Mapping[str, Any]) -> str:
    """A block such as `frontend_ip_configuration` is a child of its resource."""
    first, *rest = singular(fields["block"]).split("_")
    kind = first + "".join("IP" if word == "ip" else word.title() for word in rest)
    return f"{fields['id']}/{re.sub('y$', 'ie', kind)}s/{fields['name']}"


def _record_id(fields: Mapping[str, Any]) -> str:
    """The provider's example for every type of DNS record is that of an A record."""
    return _own_id(fields).replace("/A/", f"/{fields['type'].split('_')[-2].upper()}/")


def _link_id(fields: Mapping[str, Any]) -> str:
    """Something that is only a link between resources goes by their ids."""
    if not (ids := _held_ids(fields)):
        raise KeyError("id")
    return "|".join(ids)


def _subscription(fields: Mapping[str, Any]) -> str:
    """Some types take a subscription's whole id."""
    return str(fields["subscription_id"]).rpartition("/")[2]


def _group_name(fields: Mapping[str, Any]) -> str:
    found = re.search("/resourceGroups/([^/ ]+)", " ".join(_held_ids(fields)))
    return found[1] if found else "mock"


def _scope(fields: Mapping[str, Any]) -> str:
    owners = (fields["known"].get(f"{name}_id") for name in ("management_group", "resource_group", "resource"))
    return next((text for text in owners if isinstance(text, str) and text), f"/subscriptions/{_subscription(fields)}")


def _is_fixed(kind: str, example: str) -> bool:
    return kind == "providers" or example in ("default", "current")


def _is_start_of(id: str, parts: list[str]) -> bool:
    kinds = [kind.lower() for kind in id.strip("/").split("/")[::2]]
    namespace = re.search("/providers/([^/]+)", id)
    # Log Analytics and Synapse both have workspaces.
    if namespace and namespace[1].lower() not in map(str.lower, parts):
        return False
    return kinds == [kind.lower() for kind in parts[::2]][: len(kinds)]


def _name_in_id(fields: Mapping[str, Any], kind: str, example: str, *, last: bool) -> str:
    if kind == "subscriptions" and not last:
        return _subscription(fields)
    if kind.lower() == "resourcegroups":
        return str(fields["resource_group_name"])
    if _is_fixed(kind, example):
        return example
    known = fields["known"]
    word = singular(re.sub("(?<=.)([A-Z])", r"_\1", kind).lower())
    parents = [name for name in known if name.endswith("_name") and name != "resource_group_name"]
    fitting = ["name"] if last else sorted(parents, key=lambda name: word.rpartition("_")[2] not in name)
    names = [known[name] for name in fitting if isinstance(known.get(name), str) and known[name]]
    return str(names[0] if names else fields["uuid"])


def _vault_item(fields: Mapping[str, Any]) -> str:
    kind = fields["type"].rpartition("_")[2]
    return f"{_VAULT.format_map(fields)}/{kind}s/{fields['name']}"


def _storage_host(fields: Mapping[str, Any]) -> str:
    rank, service, *_ = fields["attribute"].split("_")
    return f"{fields['name']}{'-secondary' if rank == 'secondary' else ''}.{service}.core.windows.net"


AZURE = Cloud(
    keeps={"features": (), "subscription_id": (), "tenant_id": ()},
    login=Login("data.azurerm_client_config", {"subscription_id": "subscription_id", "tenant_id": "tenant_id"}),
    surveyed=True,
    unset={"subscription_id": _SUBSCRIPTION, "tenant_id": _TENANT},
    dummies={
        "subscription_id": _SUBSCRIPTION,
        "tenant_id": _TENANT,
        "use_cli": True,
        "resource_provider_registrations": "none",
    },
    environment={
        "ARM_PROVIDER_ENHANCED_VALIDATION": "false",
        "ARM_DISABLE_TERRAFORM_PARTNER_ID": "true",
        # The provider retries a failed connection for minutes, but gives up at once on a request that is malformed.
        "TF_APPEND_USER_AGENT": "mock\x01",
        "AZURE_HTTP_USER_AGENT": "mock\x01",
    },
    blocked_error="invalid header field value",
    programs={"az": _AZ},
    facts={
        "resource_group_name": _group_name,
        "scope": _scope,
        "location": "eastus",
        "storage_account_name": lambda fields: fields["storage_account_id"].rpartition("/")[2],
        "vault": lambda fields: fields["key_vault_id"].rpartition("/")[2],
    },
    learn_id_form=_learn_id_form,
    whole_ids=True,
    always={
        "azurerm_resource_group.id": "/subscriptions/{subscription_id}/resourceGroups/{name}",
        "azurerm_subscription.id": "/subscriptions/{subscription_id}",
        "azurerm_client_config.id": "{base64}",
        "azurerm_key_vault_key.id azurerm_key_vault_secret.id azurerm_key_vault_certificate.id": (
            "{versionless_id}/{version}"
        ),
        "azurerm_key_vault_access_policy.id": "{key_vault_id}/objectId/{object_id}",
        "azurerm_storage_container.id": "{storage_account_id}/blobServices/default/containers/{name}",
        "azurerm_storage_share.id": "{storage_account_id}/fileServices/default/shares/{name}",
        "azurerm_role_assignment.name azurerm_role_definition.role_definition_id": "{uuid}",
        "azurerm_role_assignment.id": _AUTHORIZATION + "/roleAssignments/{name}",
        "azurerm_monitor_diagnostic_setting.id": "{target_resource_id}|{name}",
        "azurerm_role_definition.id": _AUTHORIZATION + "/roleDefinitions/{role_definition_id}",
        "azurerm_policy_definition.id": _AUTHORIZATION + "/policyDefinitions/{name}",
        "*_policy_set_definition.id": _AUTHORIZATION + "/policySetDefinitions/{name}",
        "azurerm_resource_*policy_assignment.id azurerm_subscription_policy_assignment.id"
        " azurerm_management_group_policy_assignment.id": _AUTHORIZATION + "/policyAssignments/{name}",
        "azurerm_dns_*_record.id azurerm_private_dns_*_record.id": _record_id,
        "*_policy_exemption.id": _AUTHORIZATION + "/policyExemptions/{name}",
        "azurerm_management_group.id": "/providers/Microsoft.Management/managementGroups/{name}",
        "azurerm_storage_blob.id azurerm_storage_blob.url": "https://{storage_account_name}.blob.core.windows.net/{storage_container_name}/{name}",
        "azurerm_storage_table.id": "https://{storage_account_name}.table.core.windows.net/Tables('{name}')",
        "azurerm_storage_data_lake_gen2_filesystem.id": "https://{storage_account_name}.dfs.core.windows.net/{name}",
        "*_association.id": (_own_id, _link_id),
        "*.id": (_own_id, _GROUP + "/providers/Microsoft.Mock/{type}/{name}", _link_id),
        "*.resource_group_name": "{resource_group_name}",
        "*.location": "{location}",
        "*.subscription_id": "{subscription_id}",
        "*tenant_id": "{tenant_id}",
        "*.node_resource_group": "MC_{resource_group_name}_{name}_{location}",
    },
    guesses={
        "*private_ip_address": "10.0.{octet2}.{octet}",
        "*kubernetes_version orchestrator_version": "1.33.0",
        "kubelet_identity.client_id *.kubelet_identity.client_id *.kubelet_identity.object_id": "{uuid}",
    },
    computed={
        "azurerm_client_config.object_id azurerm_client_config.client_id": _USER,
        "azurerm_key_vault.vault_uri": "https://{name}.vault.azure.net/",
        "versionless_id": _vault_item,
        "azurerm_key_vault_*.version": "{hex:.32}",
        "resource_versionless_id": lambda f: f["key_vault_id"] + f["versionless_id"].partition(".net")[2],
        "azurerm_key_vault_*.resource_id": "{resource_versionless_id}/{version}",
        "azurerm_key_vault_certificate.secret_id": _VAULT + "/secrets/{name}/{version}",
        "resource_manager_id": "{id}",
        "node_resource_group_id": "/subscriptions/{subscription_id}/resourceGroups/{node_resource_group}",
        "identity_id": _GROUP + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/mock{hex:.8}",
        "*key_vault_key_id": "https://mock.vault.azure.net/keys/mock{hex:.8}/{hex:.32}",
        "*key_vault_secret_id": "https://mock.vault.azure.net/secrets/mock{hex:.8}/{hex:.32}",
        "*.os_disk.id": _GROUP + "/providers/Microsoft.Compute/disks/{name}",
        "role_definition_resource_id": _AUTHORIZATION + "/roleDefinitions/{role_definition_id}",
        "primary_*_endpoint secondary_*_endpoint": lambda fields: f"https://{_storage_host(fields)}/",
        "primary_*_host secondary_*_host": _storage_host,
        "location *_location": "{location}",
        "zones": ["1", "2", "3"],
        "default_hostname default_site_hostname": "{name}.azurewebsites.net",
        "login_server": "{name}.azurecr.io",
        "instrumentation_key": "{uuid}",
        "azurerm_storage_account.*connection_string": (
            "DefaultEndpointsProtocol=https;AccountName={name};AccountKey={base64};EndpointSuffix=core.windows.net"
        ),
        "*connection_string *connection_string_alias": "Endpoint=https://mock-{hex:.12}.example.com/;Key={base64}",
        "*.*.id": _block_id,
        "*_id": _other_id,
    },
)
