"""Microsoft Azure."""

import base64
import json
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.azure import defaults, ids
from pytest_tfharness.features.mocks.clouds.azure.ids import GROUP, VAULT
from pytest_tfharness.features.mocks.clouds.table import Cloud, Form, Login

_SUBSCRIPTION = "00000000-0000-4000-8000-000000000001"
_TENANT = "00000000-0000-4000-8000-000000000002"
_USER = "00000000-0000-4000-8000-000000000003"
_BUS = "Endpoint=sb://{bus}.servicebus.windows.net/;SharedAccessKeyName={bus_rule};SharedAccessKey={key}"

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


def _client_id(fields: Mapping[str, Any]) -> str:
    text = (
        "clientConfigs/clientId={client_id};objectId={object_id};subscriptionId={subscription_id};tenantId={tenant_id}"
    )
    return base64.b64encode(text.format_map(fields).encode()).decode()


def _subscription(fields: Mapping[str, Any]) -> str:
    """An alias that is given no subscription makes a new one."""
    return str(fields["uuid" if "alias" in fields["known"] else "subscription_id"])


def _with_key(form: str) -> Form:
    """A connection string holds the key of its own rank."""

    def filled(fields: Mapping[str, Any]) -> str:
        rank = "secondary" if "secondary" in fields["attribute"] else "primary"
        name = next(
            (name for name in fields["known"] if name.endswith((f"{rank}_key", f"{rank}_access_key"))), "base64"
        )
        return form.replace("{key}", f"{{{name}}}").format_map(fields)

    return filled


def _vault_item(fields: Mapping[str, Any]) -> str:
    kind = fields["type"].rpartition("_")[2]
    return f"{VAULT.format_map(fields)}/{kind}s/{fields['name']}"


def _storage_host(fields: Mapping[str, Any]) -> str:
    rank, service, *_ = fields["attribute"].split("_")
    return f"{fields['name']}{'-secondary' if rank == 'secondary' else ''}.{service}.core.windows.net"


AZURE = Cloud(
    keeps={"features": (), "subscription_id": (), "tenant_id": ()},
    login=Login(
        "data.azurerm_client_config", {"subscription_id": "subscription_id", "tenant_id": "tenant_id"}, same_user=True
    ),
    pure="azurerm_billing_*_account_scope azurerm_eventhub_sas azurerm_key_vault_access_policy"
    " azurerm_storage_account_blob_container_sas azurerm_storage_account_sas",
    surveyed=True,
    filled="azurerm_storage_account.min_tls_version",
    unshared="azurerm_subscription.id azurerm_role_definition.id",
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
        **ids.FACTS,
        "location": "eastus",
        "bus": lambda fields: dict(ids.pairs(fields["id"]))["namespaces"],
        "bus_rule": lambda fields: dict(ids.pairs(fields["id"])).get("authorizationRules", "RootManageSharedAccessKey"),
    },
    learn_id_form=ids.learn_form,
    whole_ids=True,
    always={
        **defaults.DOCUMENTED,
        **ids.ROWS,
        "azurerm_client_config.id": _client_id,
        "azurerm_subscription.alias azurerm_management_group.name": "{uuid}",
        "azurerm_subscription.subscription_id": _subscription,
        "azurerm_storage_blob.url": "https://{storage_account_name}.blob.core.windows.net/{storage_container_name}/{name}",
        "*.resource_group_name": "{resource_group_name}",
        "*.location": "{location}",
        "*.subscription_id": "{subscription_id}",
        "*tenant_id": "{tenant_id}",
    },
    guesses={
        **defaults.LIKELY,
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
        "azurerm_key_vault_certificate.secret_id": VAULT + "/secrets/{name}/{version}",
        "resource_manager_id": "{id}",
        "node_resource_group_id": "/subscriptions/{subscription_id}/resourceGroups/{node_resource_group}",
        "identity_id": GROUP + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/mock{hex:.8}",
        "*key_vault_key_id": "https://mock.vault.azure.net/keys/mock{hex:.8}/{hex:.32}",
        "*key_vault_secret_id": "https://mock.vault.azure.net/secrets/mock{hex:.8}/{hex:.32}",
        "*.os_disk.id": GROUP + "/providers/Microsoft.Compute/disks/{name}",
        "role_definition_resource_id": ids.role_id,
        "primary_*_endpoint secondary_*_endpoint": lambda fields: f"https://{_storage_host(fields)}/",
        "primary_*_host secondary_*_host": _storage_host,
        "location *_location": "{location}",
        "zones": ["1", "2", "3"],
        "default_hostname default_site_hostname": "{name}.azurewebsites.net",
        "login_server": "{name}.azurecr.io",
        "instrumentation_key": "{uuid}",
        "azurerm_storage_account.min_tls_version": "TLS1_2",
        "azurerm_storage_share.url": "https://{storage_account_name}.file.core.windows.net/{name}",
        "azurerm_storage_queue.url": "https://{storage_account_name}.queue.core.windows.net/{name}",
        "azurerm_subscription.state": "Enabled",
        "azurerm_storage_account.*connection_string": _with_key(
            "DefaultEndpointsProtocol=https;AccountName={name};AccountKey={key};EndpointSuffix=core.windows.net"
        ),
        "azurerm_eventhub*.*connection_string azurerm_servicebus*.*connection_string": _with_key(_BUS),
        "*connection_string *connection_string_alias": "Endpoint=https://mock-{hex:.12}.example.com/;Key={base64}",
        "*.*.id": ids.block_id,
        "*_id": ids.other_id,
    },
)
