"""Microsoft Azure."""

import base64
import json
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds import azure_ids
from pytest_tfharness.features.mocks.clouds.table import Cloud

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


def _vault_item(fields: Mapping[str, Any]) -> str:
    kind = fields["type"].rpartition("_")[2]
    return f"{_VAULT.format_map(fields)}/{kind}s/{fields['name']}"


def _storage_host(fields: Mapping[str, Any]) -> str:
    rank, service, *_ = fields["attribute"].split("_")
    return f"{fields['name']}{'-secondary' if rank == 'secondary' else ''}.{service}.core.windows.net"


AZURE = Cloud(
    keeps={"features": (), "subscription_id": (), "tenant_id": ()},
    defaults={"subscription_id": _SUBSCRIPTION, "tenant_id": _TENANT},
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
        "resource_group_name": azure_ids.group_name,
        "scope": azure_ids.scope,
        "location": "eastus",
        "storage_account_name": lambda fields: fields["storage_account_id"].rpartition("/")[2],
        "vault": lambda fields: fields["key_vault_id"].rpartition("/")[2],
    },
    learn_id_form=azure_ids.learn_form,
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
        "azurerm_dns_*_record.id azurerm_private_dns_*_record.id": azure_ids.of_record,
        "*_policy_exemption.id": _AUTHORIZATION + "/policyExemptions/{name}",
        "azurerm_management_group.id": "/providers/Microsoft.Management/managementGroups/{name}",
        "azurerm_storage_blob.id azurerm_storage_blob.url": "https://{storage_account_name}.blob.core.windows.net/{storage_container_name}/{name}",
        "azurerm_storage_table.id": "https://{storage_account_name}.table.core.windows.net/Tables('{name}')",
        "azurerm_storage_data_lake_gen2_filesystem.id": "https://{storage_account_name}.dfs.core.windows.net/{name}",
        "*_association.id": (azure_ids.own, azure_ids.of_link),
        "*.id": (azure_ids.own, _GROUP + "/providers/Microsoft.Mock/{type}/{name}", azure_ids.of_link),
        "*.resource_group_name": "{resource_group_name}",
        "*.location": "{location}",
        "*.subscription_id": "{subscription_id}",
        "*tenant_id": "{tenant_id}",
        "*private_ip_address": "10.0.{octet2}.{octet}",
        "*.node_resource_group": "MC_{resource_group_name}_{name}_{location}",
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
        "*.*.id": azure_ids.of_block,
        "*_id": azure_ids.other,
    },
)
