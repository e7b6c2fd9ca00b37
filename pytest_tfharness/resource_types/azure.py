"""Facts about the azurerm provider.

It looks before a create by itself, and refuses to adopt. The types here are the exceptions: settings of another object,
which it overwrites with no look.

There are no protections here, as Azure's are not attributes that we could lift. Purge protection cannot be turned off,
a lock is an object of its own, and the rest are in the provider's `features` block. The attributes that delete the
disks of an `azurerm_virtual_machine` are left out, since a disk may be somebody else's that was attached.
"""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import ProviderFacts, taken

GROUP = "azurerm_resource_group.name"
STORAGE = "azurerm_storage_account.id"
SQL_INSTANCE = "azurerm_mssql_managed_instance.id"
CITUS = "azurerm_cosmosdb_postgresql_cluster.id"
LOGS = ("azurerm_log_analytics_workspace.id", "azurerm_sentinel_log_analytics_workspace_onboarding.workspace_id")
SYNAPSE = "azurerm_synapse_workspace.id"

OVERWRITES = {
    "azurerm_app_service_active_slot": taken(resource_group_name=GROUP, app_service_name="azurerm_app_service.name"),
    "azurerm_app_service_source_control_token": taken(),
    "azurerm_application_insights_smart_detection_rule": taken(
        application_insights_id="azurerm_application_insights.id"
    ),
    "azurerm_cosmosdb_postgresql_coordinator_configuration": taken(cluster_id=CITUS),
    "azurerm_cosmosdb_postgresql_node_configuration": taken(cluster_id=CITUS),
    "azurerm_function_app_active_slot": taken(
        slot_id=("azurerm_linux_function_app_slot.id", "azurerm_windows_function_app_slot.id")
    ),
    "azurerm_iothub_fallback_route": taken(resource_group_name=GROUP, iothub_name="azurerm_iothub.name"),
    "azurerm_log_analytics_workspace_table": taken(workspace_id=LOGS),
    "azurerm_mssql_managed_instance_security_alert_policy": taken(
        resource_group_name=GROUP, managed_instance_name="azurerm_mssql_managed_instance.name"
    ),
    "azurerm_mssql_managed_instance_transparent_data_encryption": taken(managed_instance_id=SQL_INSTANCE),
    "azurerm_mssql_managed_instance_vulnerability_assessment": taken(managed_instance_id=SQL_INSTANCE),
    "azurerm_mssql_server_security_alert_policy": taken(
        resource_group_name=GROUP, server_name="azurerm_mssql_server.name"
    ),
    "azurerm_mssql_server_transparent_data_encryption": taken(server_id="azurerm_mssql_server.id"),
    "azurerm_mssql_server_vulnerability_assessment": taken(
        server_security_alert_policy_id="azurerm_mssql_server_security_alert_policy.id"
    ),
    "azurerm_mysql_flexible_server_configuration": taken(
        resource_group_name=GROUP, server_name="azurerm_mysql_flexible_server.name"
    ),
    "azurerm_postgresql_flexible_server_configuration": taken(server_id="azurerm_postgresql_flexible_server.id"),
    "azurerm_role_management_policy": taken(
        scope=("azurerm_resource_group.id", "azurerm_management_group.id", "azurerm_key_vault.id", STORAGE)
    ),
    "azurerm_security_center_auto_provisioning": taken(),
    "azurerm_sentinel_alert_rule_anomaly_built_in": taken(log_analytics_workspace_id=LOGS),
    "azurerm_sentinel_alert_rule_fusion": taken(log_analytics_workspace_id=LOGS),
    "azurerm_signalr_service_network_acl": taken(signalr_service_id="azurerm_signalr_service.id"),
    "azurerm_storage_account_queue_properties": taken(storage_account_id=STORAGE),
    "azurerm_storage_account_static_website": taken(storage_account_id=STORAGE),
    "azurerm_stream_analytics_job_schedule": taken(stream_analytics_job_id="azurerm_stream_analytics_job.id"),
    "azurerm_synapse_sql_pool_security_alert_policy": taken(sql_pool_id="azurerm_synapse_sql_pool.id"),
    "azurerm_synapse_sql_pool_vulnerability_assessment": taken(
        sql_pool_security_alert_policy_id="azurerm_synapse_sql_pool_security_alert_policy.id"
    ),
    "azurerm_synapse_workspace_aad_admin": taken(synapse_workspace_id=SYNAPSE),
    "azurerm_synapse_workspace_security_alert_policy": taken(synapse_workspace_id=SYNAPSE),
    "azurerm_synapse_workspace_sql_aad_admin": taken(synapse_workspace_id=SYNAPSE),
    "azurerm_synapse_workspace_vulnerability_assessment": taken(
        workspace_security_alert_policy_id="azurerm_synapse_workspace_security_alert_policy.id"
    ),
    "azurerm_virtual_desktop_host_pool_registration_info": taken(hostpool_id="azurerm_virtual_desktop_host_pool.id"),
    "azurerm_virtual_network_dns_servers": taken(virtual_network_id="azurerm_virtual_network.id"),
    "azurerm_web_app_active_slot": taken(slot_id=("azurerm_linux_web_app_slot.id", "azurerm_windows_web_app_slot.id")),
}

FACTS = ProviderFacts(overwrites=OVERWRITES)
