"""What Azure or its provider chooses for arguments that are left out, by the provider's documentation and source."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from pytest_tfharness.features.mocks.clouds.table import Form, rows_for

_of = partial(rows_for, "azurerm")
_MACHINES = "linux_virtual_machine windows_virtual_machine"


def _renamed(kind: str, new: str, old: str, default: bool, *, opposite: bool = False) -> dict[str, Form]:
    """A switch that has two names. Whichever is set gives the other."""

    def value(fields: Mapping[str, Any]) -> bool:
        known = fields["known"]
        given = [known.get(new), known[old] != opposite if isinstance(known.get(old), bool) else None, default]
        return next(one for one in given if isinstance(one, bool)) != (opposite and fields["attribute"] == old)

    return _of(kind, **{new: value, old: value})


def _if_set(attribute: str) -> Form:
    """Its value in the configuration, which is no guess."""
    return lambda fields: {name: text for name, text in fields["known"].items() if isinstance(text, str)}[attribute]


def _has_agent(fields: Mapping[str, Any]) -> bool:
    return fields["known"].get("provision_vm_agent") is not False


DOCUMENTED: Mapping[str, Form] = {
    **_renamed("application_gateway", "http2_enabled", "enable_http2", False),
    **_renamed("key_vault", "rbac_authorization_enabled", "enable_rbac_authorization", False),
    **_renamed("lb_rule", "floating_ip_enabled", "enable_floating_ip", False),
    **_renamed("lb_rule", "tcp_reset_enabled", "enable_tcp_reset", False),
    **_renamed("virtual_network_gateway", "bgp_enabled", "enable_bgp", False),
    **_renamed("windows_virtual_machine", "automatic_updates_enabled", "enable_automatic_updates", True),
    **_renamed(
        "log_analytics_workspace", "local_authentication_enabled", "local_authentication_disabled", True, opposite=True
    ),
    **_of("firewall", threat_intel_mode="Alert"),
    **_of(
        "kubernetes_cluster",
        auto_scaler_profile__empty_bulk_delete_max="10",
        auto_scaler_profile__max_graceful_termination_sec="600",
        auto_scaler_profile__scale_down_delay_after_add="10m",
        auto_scaler_profile__scale_down_delay_after_delete=("{scan_interval}", "10s"),
        auto_scaler_profile__scale_down_delay_after_failure="3m",
        auto_scaler_profile__scale_down_unneeded="10m",
        auto_scaler_profile__scale_down_unready="20m",
        auto_scaler_profile__scale_down_utilization_threshold="0.5",
        auto_scaler_profile__scan_interval="10s",
        default_node_pool__orchestrator_version=_if_set("kubernetes_version"),
        default_node_pool__os_sku="Ubuntu",
        node_resource_group="MC_{resource_group_name}_{name}_{location}",
    ),
    **_of(_MACHINES, computer_name="{name}", provision_vm_agent=True, allow_extension_operations=_has_agent),
    **_of(_MACHINES, patch_assessment_mode="ImageDefault"),
    **_of("linux_virtual_machine", disable_password_authentication=True, patch_mode="ImageDefault"),
    **_of("windows_virtual_machine", hotpatching_enabled=False, patch_mode="AutomaticByOS"),
    **_of("linux_virtual_machine_scale_set windows_virtual_machine_scale_set", computer_name_prefix="{name}"),
    **_of("log_analytics_workspace", sku="PerGB2018"),
    **_of(
        "mssql_database",
        ledger_enabled=False,
        long_term_retention_policy__monthly_retention="PT0S",
        long_term_retention_policy__weekly_retention="PT0S",
        long_term_retention_policy__yearly_retention="PT0S",
    ),
    **_of("role_assignment", name="{uuid}", skip_service_principal_aad_check=False),
    **_of("role_definition", role_definition_id="{uuid}"),
    **_of("virtual_network_gateway", active_active=False),
}

# These hang on the tier, the image, the region or the object that this one is copied from.
LIKELY: Mapping[str, Form] = {
    **_of("cosmosdb_account", backup__interval_in_minutes=240, backup__retention_in_hours=8),
    **_of("cosmosdb_account", backup__storage_redundancy="Geo"),
    **_of("key_vault_key", curve=lambda fields: "P-256" if fields["key_type"].startswith("EC") else ""),
    **_of(
        "kubernetes_cluster",
        default_node_pool__os_disk_size_gb=128,
        network_profile__dns_service_ip="10.0.0.10",
        network_profile__service_cidr="10.0.0.0/16",
    ),
    **_of("kubernetes_cluster_node_pool", os_disk_size_gb=128, os_sku="Ubuntu"),
    **_of("linux_virtual_machine", os_disk__disk_size_gb=30),
    **_of("windows_virtual_machine", os_disk__disk_size_gb=127),
    **_of("log_analytics_workspace", retention_in_days=30),
    **_of("mssql_database", collation="SQL_Latin1_General_CP1_CI_AS"),
    **_of("mssql_database", short_term_retention_policy__backup_interval_in_hours=12),
    **_of("postgresql_flexible_server", backup_retention_days=7, storage_mb=32768),
    **_of("service_plan", worker_count=1),
    **_of("servicebus_topic", max_message_size_in_kilobytes=256, max_size_in_megabytes=5120),
    **_of("storage_account storage_blob", access_tier="Hot"),
    **_of("storage_container", default_encryption_scope="$account-encryption-key"),
    **_of("storage_share", access_tier="TransactionOptimized"),
}
