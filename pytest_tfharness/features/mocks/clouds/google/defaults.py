"""What Google chooses for arguments that are left out, by the provider's documentation and the APIs' references."""

from collections.abc import Mapping
from functools import partial

from pytest_tfharness.features.mocks.clouds.table import Form, rows_for

_of = partial(rows_for, "google")

DOCUMENTED: Mapping[str, Form] = {
    **_of("alloydb_cluster", continuous_backup_config__recovery_window_days=14),
    **_of("bigquery_dataset", is_case_insensitive=False, max_time_travel_hours="168"),
    **_of("cloud_run_v2_job", launch_stage="GA", template__template__service_account="{compute_account}"),
    **_of("cloud_run_v2_service", launch_stage="GA", ingress="INGRESS_TRAFFIC_ALL"),
    **_of("cloud_run_v2_service", template__service_account="{compute_account}"),
    **_of("cloud_run_service", template__spec__service_account_name="{compute_account}"),
    **_of("cloud_scheduler_job", paused=False),
    **_of("cloudfunctions_function", docker_registry="ARTIFACT_REGISTRY"),
    **_of(
        "cloudfunctions2_function",
        event_trigger__service_account_email="{compute_account}",
        event_trigger__trigger_region="{location}",
        service_config__available_memory="256M",
        service_config__max_instance_request_concurrency=1,
        service_config__service_account_email="{compute_account}",
        service_config__timeout_seconds=60,
    ),
    **_of("compute_backend_service compute_region_backend_service", session_affinity="NONE", timeout_sec=30),
    **_of("compute_backend_service", protocol="HTTP", port_name="http"),
    **_of("compute_disk", physical_block_size_bytes=4096),
    **_of("compute_firewall", direction="INGRESS"),
    **_of("compute_instance", network_interface__stack_type="IPV4_ONLY"),
    **_of("compute_instance", service_account__email="{compute_account}"),
    **_of("compute_instance_group_manager compute_region_instance_group_manager", target_size=0),
    **_of("compute_instance_group_manager compute_region_instance_group_manager", standby_policy__mode="MANUAL"),
    **_of("compute_interconnect_attachment", stack_type="IPV4_ONLY", type="DEDICATED"),
    **_of("compute_security_policy", type="CLOUD_ARMOR"),
    **_of("compute_subnetwork", purpose="PRIVATE", stack_type="IPV4_ONLY", private_ip_google_access=False),
    **_of("compute_subnetwork", private_ipv6_google_access="DISABLE_GOOGLE_ACCESS"),
    **_of("compute_network", routing_mode="REGIONAL", bgp_best_path_selection_mode="LEGACY"),
    **_of("container_node_pool", node_config__local_ssd_count=0, node_config__machine_type="e2-medium"),
    **_of("kms_crypto_key", destroy_scheduled_duration="2592000s", import_only=False),
    **_of(
        "pubsub_subscription",
        ack_deadline_seconds=10,
        retry_policy__maximum_backoff="600s",
        retry_policy__minimum_backoff="10s",
    ),
    **_of("network_connectivity_hub", export_psc=False, policy_mode="PRESET"),
    **_of("redis_instance", read_replicas_mode="READ_REPLICAS_DISABLED"),
    **_of("redis_instance", authorized_network="projects/{project}/global/networks/default"),
    **_of("spanner_database", database_dialect="GOOGLE_STANDARD_SQL", version_retention_period="1h"),
    **_of(
        "sql_database_instance",
        settings__insights_config__query_plans_per_minute=5,
        settings__insights_config__query_string_length=1024,
    ),
    **_of("storage_bucket", public_access_prevention="inherited", logging__log_object_prefix="{name}"),
    **_of("storage_bucket", soft_delete_policy__retention_duration_seconds=604800),
}

# These hang on the project's settings, the machine or the engine, or the API may leave them out of its answer.
LIKELY: Mapping[str, Form] = {
    "network_tier auto_network_tier": "PREMIUM",
    **_of("bigquery_dataset", storage_billing_model="LOGICAL"),
    **_of("cloud_run_v2_service", template__max_instance_request_concurrency=80),
    **_of("cloudfunctions_function", service_account_email="{project}@appspot.gserviceaccount.com"),
    **_of("composer_environment", config__node_config__service_account="{compute_account}"),
    **_of("compute_instance_template compute_region_instance_template", service_account__email="{compute_account}"),
    **_of("compute_forwarding_rule compute_global_forwarding_rule", ip_protocol="TCP"),
    **_of("compute_instance", boot_disk__initialize_params__size=10, boot_disk__initialize_params__type="pd-standard"),
    **_of("compute_network", mtu=1460),
    **_of("compute_region_backend_service", protocol="HTTP"),
    **_of("compute_router_nat", min_ports_per_vm=64),
    **_of(
        "container_cluster",
        logging_service="logging.googleapis.com/kubernetes",
        monitoring_service="monitoring.googleapis.com/kubernetes",
        node_config__machine_type="e2-medium",
    ),
    **_of("container_cluster", networking_mode="VPC_NATIVE", default_max_pods_per_node=110),
    **_of(
        "container_cluster container_node_pool",
        node_config__disk_size_gb=100,
        node_config__disk_type="pd-balanced",
        node_config__image_type="COS_CONTAINERD",
        node_config__service_account="default",
    ),
    **_of("container_node_pool", max_pods_per_node=110),
    **_of("sql_database_instance", instance_type="CLOUD_SQL_INSTANCE", settings__disk_size=10),
    **_of("sql_database_instance", settings__disk_type="PD_SSD"),
    **_of("storage_bucket_object", storage_class="STANDARD"),
    **_of("vpc_access_connector", min_instances=2, max_instances=10),
}
