"""The google types, other than IAM policies, whose create overwrites or adopts what exists."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import found_by, read_as, taken
from pytest_tfharness.resource_types.google.iam import BUCKET, FOLDER, PROJECT

ACCESS_POLICY = ("google_access_context_manager_access_policy.id", "google_access_context_manager_access_policy.name")
NETWORK = ("google_compute_network.id", "google_compute_network.name", "google_compute_network.self_link")
OBJECT = ("google_storage_bucket_object.name", "google_storage_bucket_object.output_name")
APP_SERVICE = ("google_app_engine_standard_app_version.service", "google_app_engine_flexible_app_version.service")
NO_POLICY = {"boolean_policy": (), "list_policy": (), "restore_policy": ()}

# Each of these always has a value, which a delete does not put back.
PROJECT_SETTINGS = """
    apphub_boundary compute_instance_settings compute_preview_feature compute_project_cloud_armor_tier
    compute_project_default_network_tier compute_project_metadata compute_shared_vpc_host_project
    compute_snapshot_settings binary_authorization_policy dialogflow_fulfillment discovery_engine_acl_config
    eventarc_google_channel_config firebase_app_check_service_config firebase_remote_config_remote_config
    identity_platform_config kms_project_autokey_config project_default_service_accounts project_iam_member_remove
    vertex_ai_cache_config vertex_ai_rag_engine_config
"""
FOLDER_SETTINGS = "kms_autokey_config logging_folder_settings"
ORGANIZATION_SETTINGS = """
    logging_organization_settings organization_access_approval_settings storage_control_organization_intelligence_config
"""

OVERWRITES = {
    **{f"google_{name}": taken(project=PROJECT) for name in PROJECT_SETTINGS.split()},
    **{f"google_{name}": taken(folder=FOLDER) for name in FOLDER_SETTINGS.split()},
    **{f"google_{name}": taken() for name in ORGANIZATION_SETTINGS.split()},
    "google_access_context_manager_access_levels": taken(parent=ACCESS_POLICY),
    "google_access_context_manager_service_perimeters": taken(parent=ACCESS_POLICY),
    "google_apigee_addons_config": taken(org="google_apigee_organization.name"),
    "google_apigee_control_plane_access": taken(name="google_apigee_organization.name"),
    "google_apigee_environment_addons_config": taken(env_id="google_apigee_environment.id"),
    "google_apigee_sync_authorization": taken(name="google_apigee_organization.name"),
    "google_app_engine_application_url_dispatch_rules": found_by("{project}", unset="dispatch_rules", project=PROJECT),
    "google_app_engine_service_network_settings": taken(project=PROJECT, service=APP_SERVICE),
    "google_app_engine_service_split_traffic": taken(project=PROJECT, service=APP_SERVICE),
    "google_bigquery_bi_reservation": found_by(
        "projects/{project}/locations/{location}/biReservation",
        unset={"size": (0,), "preferred_tables": ()},
        project=PROJECT,
    ),
    "google_bigtable_gc_policy": taken(
        project=PROJECT,
        instance_name="google_bigtable_instance.name",
        table=("google_bigtable_table.name", "google_bigtable_table.id"),
    ),
    "google_billing_project_info": found_by("{project}", unset="billing_account", project=PROJECT),
    "google_compute_network_peering_routes_config": taken(
        project=PROJECT,
        network=NETWORK,
        peering=("google_compute_network_peering.name", "google_service_networking_connection.peering"),
    ),
    "google_compute_router_nat_address": taken(project=PROJECT, router_nat="google_compute_router_nat.name"),
    "google_data_lineage_config": taken(parent=(*PROJECT, *FOLDER)),
    "google_dns_record_set": found_by(
        "{project}/{managed_zone}/{name}/{type}",
        project=PROJECT,
        managed_zone=("google_dns_managed_zone.name", "google_dns_managed_zone.id"),
    ),
    "google_document_ai_processor_default_version": taken(processor="google_document_ai_processor.id"),
    "google_firestore_field": found_by(
        "projects/{project}/databases/{database}/collectionGroups/{collection}/fields/{field}",
        unset={"index_config": (), "ttl_config": ()},
        project=PROJECT,
        database="google_firestore_database.name",
    ),
    "google_folder_access_approval_settings": taken(folder_id=FOLDER),
    "google_folder_organization_policy": taken(folder=FOLDER),
    "google_gke_hub_feature": found_by("{project}/{location}/{name}", project=PROJECT),
    "google_iap_settings": found_by("{name}/iapSettings", unset={"access_settings": (), "application_settings": ()}),
    "google_logging_billing_account_bucket_config": found_by(
        "billingAccounts/{billing_account}/locations/{location}/buckets/{bucket_id}"
    ),
    "google_logging_folder_bucket_config": taken(folder=FOLDER),
    "google_logging_organization_bucket_config": taken(),
    "google_logging_project_bucket_config": found_by(
        "projects/{project}/locations/{location}/buckets/{bucket_id}", project=PROJECT
    ),
    "google_logging_project_sink": found_by("projects/{project}/sinks/{name}", project=PROJECT),
    "google_model_armor_floorsetting": taken(parent=(*PROJECT, *FOLDER)),
    "google_network_connectivity_group": taken(
        project=PROJECT, hub=("google_network_connectivity_hub.id", "google_network_connectivity_hub.name")
    ),
    "google_organization_policy": found_by("{org_id}/{constraint}", unset=NO_POLICY),
    "google_project_access_approval_settings": taken(project_id=PROJECT),
    "google_project_organization_policy": found_by("{project}:{constraint}", unset=NO_POLICY, project=PROJECT),
    # Adopting a service that is already enabled does no harm unless the delete is to disable it.
    "google_project_service": found_by("{project}/{service}{disable_on_destroy:.0}", project=PROJECT),
    "google_project_usage_export_bucket": found_by("{project}", project=PROJECT),
    "google_resource_manager_capability": taken(parent=FOLDER),
    "google_service_account": found_by(
        "{project}/{account_id}@{project}.iam.gserviceaccount.com{create_ignore_already_exists:.0}", project=PROJECT
    ),
    # Creating it again with the same ranges succeeds, and the delete cuts off all of the network's managed services.
    "google_service_networking_connection": found_by("{network}:{service}", network=NETWORK),
    "google_sql_user": found_by(
        "{project}/{instance}/{host}/{name}",
        "{project}/{instance}/{name}",
        project=PROJECT,
        instance="google_sql_database_instance.name",
    ),
    "google_storage_bucket_access_control": found_by("{bucket}/{entity}", bucket=BUCKET),
    "google_storage_bucket_acl": taken(bucket=BUCKET),
    "google_storage_bucket_object": read_as("{bucket}/{name}", bucket=BUCKET),
    "google_storage_control_folder_intelligence_config": taken(name=FOLDER),
    "google_storage_control_project_intelligence_config": taken(name=PROJECT),
    "google_storage_default_object_access_control": found_by("{bucket}/{entity}", bucket=BUCKET),
    "google_storage_default_object_acl": taken(bucket=BUCKET),
    "google_storage_object_access_control": found_by("{bucket}/{object}/{entity}", bucket=BUCKET, object=OBJECT),
    "google_storage_object_acl": taken(bucket=BUCKET, object=OBJECT),
}
