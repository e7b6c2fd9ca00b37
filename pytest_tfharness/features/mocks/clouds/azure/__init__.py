"""Microsoft Azure."""

import base64

from pytest_tfharness.features.mocks.clouds.azure import (
    clusters,
    defaults,
    hosts,
    ids,
    login,
    lookups,
    networks,
    vaults,
)
from pytest_tfharness.features.mocks.clouds.azure.ids import GROUP, some
from pytest_tfharness.features.mocks.clouds.azure.rows import Fields
from pytest_tfharness.features.mocks.clouds.table import Cloud, Login


def _client_id(fields: Fields) -> str:
    text = (
        "clientConfigs/clientId={client_id};objectId={object_id};subscriptionId={subscription_id};tenantId={tenant_id}"
    )
    return base64.b64encode(text.format_map(fields).encode()).decode()


def _subscription(fields: Fields) -> str:
    """An alias that is given no subscription makes a new one."""
    return str(fields["uuid" if "alias" in fields["known"] else "subscription_id"])


def _without_cloud_validation(version: str) -> dict[str, str]:
    """Version 5 has it off, and refuses to start with the variable that the earlier ones need."""
    return {"ARM_PROVIDER_ENHANCED_VALIDATION": "false"} if version.startswith(("2.", "3.", "4.")) else {}


def _has_own_identity(fields: Fields) -> bool:
    return str(fields["holder"].get("type")).lower() != "userassigned"


AZURE = Cloud(
    keeps={"features": (), "subscription_id": (), "tenant_id": ()},
    login=Login(
        "data.azurerm_client_config", {"subscription_id": "subscription_id", "tenant_id": "tenant_id"}, same_user=True
    ),
    pure="azurerm_billing_*_account_scope azurerm_eventhub_sas azurerm_key_vault_access_policy"
    " azurerm_storage_account_blob_container_sas azurerm_storage_account_sas",
    surveyed=True,
    filled="azurerm_storage_account.min_tls_version azurerm_key_vault_secret.version",
    unshared="azurerm_subscription.id azurerm_role_definition.id",
    unset={"subscription_id": login.SUBSCRIPTION, "tenant_id": login.TENANT},
    dummies={
        "subscription_id": login.SUBSCRIPTION,
        "tenant_id": login.TENANT,
        "use_cli": True,
        # Versions 3 and 4 have it, and version 5 registers nothing unless it is told to.
        "skip_provider_registration": True,
    },
    environment=login.ENVIRONMENT,
    environment_of=_without_cloud_validation,
    blocked_error=login.BLOCKED_ERROR,
    programs=login.PROGRAMS,
    facts={**ids.FACTS, **hosts.FACTS, "location": "eastus"},
    learn_id_form=ids.learn_form,
    whole_ids=True,
    always={
        **defaults.DOCUMENTED,
        **lookups.ALWAYS,
        **vaults.ALWAYS,
        **ids.ROWS,
        "azurerm_client_config.id": _client_id,
        "azurerm_role_definition.role_definition_id": ids.role_guid,
        "azurerm_subscription.alias azurerm_management_group.name": "{uuid}",
        "azurerm_subscription.subscription_id": _subscription,
        "azurerm_storage_blob.url": "https://{storage_account_name}.blob.core.windows.net/{storage_container_name}/{name}",
        "*.resource_group_name": "{resource_group_name}",
        "*.location": "{location}",
        "*.subscription_id *.subscriptions.subscription_id": "{subscription_id}",
        "*tenant_id": "{tenant_id}",
    },
    guesses={
        **defaults.LIKELY,
        **networks.GUESSES,
        "azurerm_role_assignment.role_definition_id": ids.assigned_role,
        "*kubernetes_version orchestrator_version": clusters.VERSION,
        "kubelet_identity.client_id *.kubelet_identity.client_id *.kubelet_identity.object_id": "{uuid}",
        "*.kubelet_identity.user_assigned_identity_id": some("ManagedIdentity/userAssignedIdentities"),
    },
    only_if={
        **clusters.ONLY_IF,
        "*.identity.principal_id *.identity.tenant_id": _has_own_identity,
        "azurerm_public_ip.fqdn": lambda fields: fields["known"].get("domain_name_label"),
    },
    computed={
        **clusters.COMPUTED,
        **hosts.COMPUTED,
        **lookups.COMPUTED,
        **networks.COMPUTED,
        **vaults.COMPUTED,
        "azurerm_client_config.object_id azurerm_client_config.client_id": login.USER,
        "azurerm_storage_account.min_tls_version": "TLS1_2",
        "azurerm_monitor_data_collection_rule.immutable_id": "dcr-{hex:.32}",
        "resource_manager_id": "{id}",
        "*.os_disk.id": GROUP + "/providers/Microsoft.Compute/disks/{name}",
        "role_definition_resource_id": ids.role_id,
        "location *_location": "{location}",
        "zones": ["1", "2", "3"],
        "instrumentation_key": "{uuid}",
        "custom_domain_verification_id": "{HEX}",
        # These ids are not named after their type, or their type's importer gives no example to go by.
        "identity_id": some("ManagedIdentity/userAssignedIdentities"),
        "public_ip_address_id": some("Network/publicIPAddresses"),
        "source_vault_id": some("KeyVault/vaults"),
        "ddos_protection_plan_id": some("Network/ddosProtectionPlans"),
        "*data_collection_endpoint_id": some("Insights/dataCollectionEndpoints"),
        "*data_collection_rule_id": some("Insights/dataCollectionRules"),
        "azurerm_application_insights.workspace_id workspace_resource_id": some("OperationalInsights/workspaces"),
        "*resource_group_id": (
            "/subscriptions/{subscription_id}/resourceGroups/{managed_resource_group_name}",
            "/subscriptions/{subscription_id}/resourceGroups/mock{hex:.8}",
        ),
        "*.*.id": ids.block_id,
        "*_id": ids.other_id,
    },
)
