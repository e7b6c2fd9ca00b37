"""What Azure or its provider chooses for arguments that are left out, by the provider's documentation and source."""

from collections.abc import Mapping

from pytest_tfharness.features.mocks.clouds.azure.ids import GROUP
from pytest_tfharness.features.mocks.clouds.azure.rows import Fields, of, text
from pytest_tfharness.features.mocks.clouds.table import Form

_MACHINES = "linux_virtual_machine windows_virtual_machine"
_FUNCTIONS = "linux_function_app linux_function_app_slot windows_function_app windows_function_app_slot"
_OLD_PROTOCOLS = [f"{end}_{protocol}" for end in ("backend", "frontend") for protocol in ("ssl30", "tls10", "tls11")]


def _renamed(kind: str, new: str, old: str, default: bool, *, opposite: bool = False) -> dict[str, Form]:
    """A switch that has two names. Whichever is set gives the other. `new` may start with its block's name."""
    block, dot, new = new.rpartition("__")

    def value(fields: Fields) -> bool:
        known = fields["holder"]
        given = [known.get(new), known[old] != opposite if isinstance(known.get(old), bool) else None, default]
        return next(one for one in given if isinstance(one, bool)) != (opposite and fields["attribute"] == old)

    return of(kind, **{f"{block}{dot}{name}": value for name in (new, old)})


def _renamed_text(kind: str, new: str, old: str) -> dict[str, Form]:
    return of(kind, **{new: _if_set(old), old: _if_set(new)})


def _if_set(attribute: str) -> Form:
    """Its value in the configuration, which is no guess."""
    return lambda fields: text(fields["known"], attribute)


def _has_agent(fields: Fields) -> bool:
    return fields["known"].get("provision_vm_agent") is not False


def _has_tiers(fields: Fields) -> bool:
    """The provider refuses to plan an account of another kind that has one."""
    return fields["known"].get("account_kind") not in ("BlockBlobStorage", "Storage")


DOCUMENTED: Mapping[str, Form] = {
    **_renamed("application_gateway", "http2_enabled", "enable_http2", False),
    **_renamed("api_management", "protocols__http2_enabled", "enable_http2", False),
    **{
        pattern: form
        for name in _OLD_PROTOCOLS
        for pattern, form in _renamed("api_management", f"security__{name}_enabled", f"enable_{name}", False).items()
    },
    **_renamed("bot_channel_ms_teams", "calling_enabled", "enable_calling", False),
    **_renamed("express_route_connection", "internet_security_enabled", "enable_internet_security", False),
    **_renamed("key_vault", "rbac_authorization_enabled", "enable_rbac_authorization", False),
    **_renamed("lb_nat_rule lb_rule", "floating_ip_enabled", "enable_floating_ip", False),
    **_renamed("lb_nat_rule lb_outbound_rule lb_rule", "tcp_reset_enabled", "enable_tcp_reset", False),
    **_renamed("private_link_service", "proxy_protocol_enabled", "enable_proxy_protocol", False),
    **_renamed("virtual_network_gateway virtual_network_gateway_connection", "bgp_enabled", "enable_bgp", False),
    **_renamed("windows_virtual_machine", "automatic_updates_enabled", "enable_automatic_updates", True),
    **_renamed(
        "log_analytics_workspace", "local_authentication_enabled", "local_authentication_disabled", True, opposite=True
    ),
    **_renamed_text("data_factory_linked_service_azure_databricks", "msi_workspace_id", "msi_work_space_resource_id"),
    **_renamed_text("eventgrid_system_topic", "source_resource_id", "source_arm_resource_id"),
    **_renamed_text("federated_identity_credential", "user_assigned_identity_id", "parent_id"),
    **_renamed_text("kusto_attached_database_configuration", "cluster_id", "cluster_resource_id"),
    **_renamed_text("kusto_eventgrid_data_connection", "eventgrid_event_subscription_id", "eventgrid_resource_id"),
    **_renamed_text("kusto_eventgrid_data_connection", "managed_identity_id", "managed_identity_resource_id"),
    **_renamed_text("network_watcher_flow_log", "target_resource_id", "network_security_group_id"),
    **of("api_management_api", api_type="http"),
    **of("api_management_tag bot_channels_registration bot_service_azure_bot bot_web_app", display_name="{name}"),
    **of("databricks_workspace", managed_resource_group_name="databricks-rg-{resource_group_name}"),
    **of(
        "eventhub",
        namespace_id=GROUP + "/providers/Microsoft.EventHub/namespaces/{namespace_name}",
        namespace_name=lambda fields: text(fields["known"], "namespace_id").rpartition("/")[2],
    ),
    **of("firewall", threat_intel_mode="Alert"),
    **of(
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
    **of(_MACHINES, computer_name="{name}", provision_vm_agent=True, allow_extension_operations=_has_agent),
    **of(_MACHINES, patch_assessment_mode="ImageDefault"),
    **of("linux_virtual_machine", disable_password_authentication=True, patch_mode="ImageDefault"),
    **of("windows_virtual_machine", hotpatching_enabled=False, patch_mode="AutomaticByOS"),
    **of("linux_virtual_machine_scale_set windows_virtual_machine_scale_set", computer_name_prefix="{name}"),
    **of("log_analytics_workspace", sku="PerGB2018"),
    **of(
        "mssql_database",
        ledger_enabled=False,
        maintenance_configuration_name="SQL_Default",
        long_term_retention_policy__monthly_retention="PT0S",
        long_term_retention_policy__weekly_retention="PT0S",
        long_term_retention_policy__yearly_retention="PT0S",
    ),
    **of("role_assignment", name="{uuid}", skip_service_principal_aad_check=False),
    **of("storage_account_network_rules", bypass=["AzureServices"]),
    **of("virtual_network_gateway_connection", connection_protocol="IKEv2", use_policy_based_traffic_selectors=False),
    **of("virtual_network_gateway", active_active=False),
}

# These hang on the tier, the image, the region or the object that this one is copied from.
LIKELY: Mapping[str, Form] = {
    **of("cosmosdb_account", backup__interval_in_minutes=240, backup__retention_in_hours=8),
    **of("cosmosdb_account", backup__storage_redundancy="Geo"),
    **of(_FUNCTIONS, site_config__always_on=False),
    **of("key_vault_key", curve=lambda fields: "P-256" if fields["key_type"].startswith("EC") else ""),
    **of(
        "kubernetes_cluster",
        default_node_pool__os_disk_size_gb=128,
        network_profile__dns_service_ip="10.0.0.10",
        network_profile__service_cidr="10.0.0.0/16",
    ),
    **of("kubernetes_cluster_node_pool", os_disk_size_gb=128, os_sku="Ubuntu"),
    **of("linux_virtual_machine", os_disk__disk_size_gb=30),
    **of("windows_virtual_machine", os_disk__disk_size_gb=127),
    **of("log_analytics_workspace", retention_in_days=30),
    **of("mssql_database", collation="SQL_Latin1_General_CP1_CI_AS"),
    **of("mssql_database", short_term_retention_policy__backup_interval_in_hours=12),
    **of("postgresql_flexible_server", backup_retention_days=7, storage_mb=32768),
    **of("service_plan", worker_count=1),
    **of("servicebus_topic", max_message_size_in_kilobytes=256, max_size_in_megabytes=5120),
    **of("storage_account", access_tier=lambda fields: "Hot" if _has_tiers(fields) else ""),
    **of("storage_blob", access_tier="Hot"),
    **of("storage_container", default_encryption_scope="$account-encryption-key"),
    **of("storage_share", access_tier="TransactionOptimized"),
}
