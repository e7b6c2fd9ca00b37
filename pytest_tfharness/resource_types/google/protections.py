"""What keeps a delete from removing a google object.

These are left out, since lifting them would reach objects that may be somebody else's:

- `disable_on_destroy` and `disable_dependent_services` of a project's service, which others may be using.
- `delete_service_on_destroy` of an App Engine version, which takes the service's other versions with it.
- `force_delete` of a notification channel or a tag template, which edits the policies and entries that use it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from pytest_tfharness.resource_types.facts import Protection, abandoning, by_type, in_cloud, in_state

DELETE = abandoning("deletion_policy", "DELETE")

NAMED = by_type(
    "google_",
    # The cloud refuses the delete.
    (in_cloud("delete_protection_state", "DELETE_PROTECTION_DISABLED"), "firestore_database"),
    (
        in_cloud("deletion_protection"),
        """bigtable_logical_view bigtable_materialized_view compute_instance compute_instance_from_template
        dataproc_metastore_service""",
    ),
    (in_cloud("deletion_protection", "UNPROTECTED"), "bigtable_authorized_view bigtable_table"),
    (in_cloud("deletion_protection_enabled"), "filestore_instance memorystore_instance redis_cluster"),
    (in_cloud("enable_drop_protection"), "spanner_database"),
    (in_cloud("settings.0.deletion_protection_enabled"), "sql_database_instance"),
    # The provider refuses the delete.
    (in_state("delete_protection", False), "storage_batch_operations_job"),
    (
        in_state("deletion_protection", False),
        """active_directory_domain alloydb_cluster bigquery_table bigtable_instance cloud_run_v2_job
        cloud_run_v2_service cloud_run_v2_worker_pool compute_storage_pool container_cluster
        dataproc_metastore_federation folder memcache_instance oracle_database_autonomous_database
        oracle_database_cloud_exadata_infrastructure oracle_database_cloud_vm_cluster oracle_database_db_system
        oracle_database_exadb_vm_cluster oracle_database_exascale_db_storage_vault oracle_database_odb_network
        oracle_database_odb_subnet privateca_certificate_authority redis_instance secret_manager_regional_secret
        secret_manager_secret spanner_database sql_database_instance workflows_workflow""",
    ),
    # The delete fails while the object has contents. A managed folder or a folder is not here, since it can be made
    # over objects that were already in the bucket.
    (in_state("delete_contents_on_destroy", True), "bigquery_dataset"),
    (
        in_state("deletion_policy", "FORCE"),
        """alloydb_cluster chronicle_data_table chronicle_rule datastream_private_connection
        firebase_data_connect_service looker_instance netapp_volume""",
    ),
    (in_state("force_delete", True), "backup_dr_backup_vault dataproc_job"),
    (
        in_state("force_destroy", True),
        """bigtable_instance dns_managed_zone gemini_code_repository_index spanner_instance storage_bucket
        storage_insights_report_config vertex_ai_feature_online_store vertex_ai_featurestore""",
    ),
    (in_state("ignore_active_certificates_on_deletion", True), "privateca_certificate_authority"),
    # The delete does nothing, or leaves something behind.
    (in_cloud("settings.0.retain_backups_on_delete"), "sql_database_instance"),
    (in_state("create_snapshot_before_destroy", False), "compute_disk compute_region_disk"),
    (abandoning("delete_policy", "DELETE"), "deployment_manager_deployment"),
    (abandoning("noop_on_destroy"), "app_engine_flexible_app_version app_engine_standard_app_version"),
    (in_state("skip_grace_period", True), "privateca_certificate_authority"),
)

# The cloud often refuses to delete these, so modules abandon them and let them go with their instance or network.
# The last two have no delete at all.
ABANDONED_FOR_A_REASON = (
    "google_bigtable_gc_policy",
    "google_compute_shared_vpc_service_project",
    "google_service_networking_connection",
    "google_sql_database",
    "google_sql_user",
    "google_billing_subaccount",
    "google_sql_provision_script",
)


class WithDeletionPolicy(Mapping[str, tuple[Protection, ...]]):
    """Adds `deletion_policy` for any type that is asked for, and lists only those that have other protections.

    Some 780 types have that attribute, and each release adds more. It is ignored for a type that lacks it.
    """

    def __getitem__(self, kind: str) -> tuple[Protection, ...]:
        named = NAMED.get(kind, ())
        if kind in ABANDONED_FOR_A_REASON or any(each.attribute == DELETE.attribute for each in named):
            return named
        return (*named, DELETE)

    def __iter__(self) -> Iterator[str]:
        return iter(NAMED)

    def __len__(self) -> int:
        return len(NAMED)


PROTECTIONS = WithDeletionPolicy()
