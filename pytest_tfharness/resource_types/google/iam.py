"""The google types that set all or part of an object's IAM policy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from pytest_tfharness.resource_types.facts import Overwrite, Parents, found_by, read_as

PROJECT = ("google_project.project_id", "google_project.id", "google_project.number")
FOLDER = ("google_folder.name", "google_folder.folder_id")
BUCKET = ("google_storage_bucket.name",)


@dataclass(frozen=True)
class Holder:
    """A kind of object that has a policy."""

    ids: tuple[str, ...]
    # A parent such as ".name" is an attribute of the holder's own type.
    parents: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


def _holder(*ids: str, **parents: tuple[str, ...]) -> Holder:
    return Holder(ids, parents)


def _in_project(fields: str, named_by: str = "name", parent: str = "") -> Holder:
    """An object whose id is its project and `fields`. The last of them is the attribute `named_by` of the parent."""
    names = fields.split("/")
    # The last field may hold a short name or a whole path. The provider searches an id for a whole path before it
    # tries the short form, so the short form serves for both, which the long one would not.
    short = "/".join(f"{{{name}}}" for name in ("project", *names))
    named = tuple(f"{parent}.{attribute}" for attribute in dict.fromkeys((named_by, "name", "id")))
    return Holder((short, f"{{{names[-1]}}}"), {"project": PROJECT, names[-1]: named})


def _by_path(attribute: str) -> Holder:
    return Holder((f"{{{attribute}}}",), {attribute: (".id", ".name")})


HOLDERS = {
    "access_context_manager_access_policy": _by_path("name"),
    "apigee_environment": _holder("{org_id}/environments/{env_id}", env_id=(".name",)),
    "artifact_registry_repository": _in_project("location/repository", named_by="repository_id"),
    "beyondcorp_security_gateway": _in_project("location/security_gateway_id", named_by="security_gateway_id"),
    "beyondcorp_security_gateway_application": _in_project(
        "security_gateway_id/application_id", named_by="application_id"
    ),
    "biglake_iceberg_catalog": _in_project("name"),
    "biglake_iceberg_namespace": _holder(
        "{project}/{catalog}/{namespace_id}", project=PROJECT, namespace_id=(".namespace_id", ".id")
    ),
    "biglake_iceberg_table": _in_project("catalog/namespace/name"),
    "bigquery_analytics_hub_data_exchange": _in_project("location/data_exchange_id", named_by="data_exchange_id"),
    "bigquery_analytics_hub_listing": _in_project("location/data_exchange_id/listing_id", named_by="listing_id"),
    "bigquery_connection": _in_project("location/connection_id", named_by="connection_id"),
    "bigquery_datapolicy_data_policy": _in_project("location/data_policy_id", named_by="data_policy_id"),
    "bigquery_datapolicyv2_data_policy": _in_project("location/data_policy_id", named_by="data_policy_id"),
    "bigquery_dataset": _holder(
        "projects/{project}/datasets/{dataset_id}", project=PROJECT, dataset_id=(".dataset_id", ".id")
    ),
    "bigquery_table": _holder(
        "{project}/{dataset_id}/{table_id}",
        project=PROJECT,
        dataset_id=("google_bigquery_dataset.dataset_id",),
        table_id=(".table_id", ".id"),
    ),
    "bigtable_instance": _holder("projects/{project}/instances/{instance}", project=PROJECT, instance=(".name",)),
    "bigtable_table": _holder(
        "projects/{project}/instances/{instance_name}/tables/{table}", project=PROJECT, table=(".name",)
    ),
    "billing_account": _holder(
        "{billing_account_id}", billing_account_id=("google_billing_subaccount.billing_account_id",)
    ),
    "binary_authorization_attestor": _in_project("attestor"),
    "cloud_run_service": _in_project("location/service"),
    "cloud_run_v2_job": _in_project("location/name"),
    "cloud_run_v2_service": _in_project("location/name"),
    "cloud_run_v2_worker_pool": _in_project("location/name"),
    "cloud_tasks_queue": _in_project("location/name"),
    "cloudbuildv2_connection": _in_project("location/name"),
    "clouddeploy_custom_target_type": _in_project("location/name"),
    "clouddeploy_delivery_pipeline": _in_project("location/name"),
    "clouddeploy_target": _in_project("location/name"),
    "cloudfunctions2_function": _in_project("location/cloud_function"),
    "cloudfunctions_function": _in_project("region/cloud_function"),
    "colab_runtime_template": _in_project("location/runtime_template"),
    "compute_disk": _in_project("zone/name"),
    "compute_image": _in_project("image"),
    "compute_instance": _in_project("zone/instance_name"),
    "compute_instance_template": _in_project("name"),
    "compute_instant_snapshot": _in_project("zone/name"),
    "compute_region_disk": _in_project("region/name"),
    "compute_region_instant_snapshot": _in_project("region/name"),
    "compute_snapshot": _in_project("name"),
    "compute_storage_pool": _in_project("zone/name"),
    "compute_subnetwork": _in_project("region/subnetwork"),
    "container_analysis_note": _in_project("note"),
    "data_catalog_entry_group": _in_project("region/entry_group", named_by="entry_group_id"),
    "data_catalog_policy_tag": _by_path("policy_tag"),
    "data_catalog_tag_template": _in_project("region/tag_template", named_by="tag_template_id"),
    "data_catalog_taxonomy": _in_project("region/taxonomy"),
    "data_fusion_instance": _in_project("region/name"),
    "dataplex_aspect_type": _in_project("location/aspect_type_id", named_by="aspect_type_id"),
    "dataplex_asset": _in_project("location/lake/dataplex_zone/asset"),
    "dataplex_datascan": _in_project("location/data_scan_id", named_by="data_scan_id"),
    "dataplex_entry_group": _in_project("location/entry_group_id", named_by="entry_group_id"),
    "dataplex_entry_type": _in_project("location/entry_type_id", named_by="entry_type_id"),
    "dataplex_glossary": _in_project("location/glossary_id", named_by="glossary_id"),
    "dataplex_lake": _in_project("location/lake"),
    "dataplex_task": _in_project("location/lake/task_id", named_by="task_id"),
    "dataplex_zone": _in_project("location/lake/dataplex_zone"),
    "dataproc_autoscaling_policy": _in_project("location/policy_id", named_by="policy_id"),
    "dataproc_cluster": _holder(
        "projects/{project}/regions/{region}/clusters/{cluster}", project=PROJECT, cluster=(".name",)
    ),
    "dataproc_job": _holder(
        "projects/{project}/regions/{region}/jobs/{job_id}", project=PROJECT, job_id=(".reference.0.job_id",)
    ),
    "dataproc_metastore_database": _holder(
        "{project}/{location}/{service_id}/{database}",
        project=PROJECT,
        service_id=("google_dataproc_metastore_service.service_id",),
    ),
    "dataproc_metastore_federation": _in_project("location/federation_id", named_by="federation_id"),
    "dataproc_metastore_service": _in_project("location/service_id", named_by="service_id"),
    "dataproc_metastore_table": _holder(
        "{project}/{location}/{service_id}/{database_id}/{table}",
        project=PROJECT,
        service_id=("google_dataproc_metastore_service.service_id",),
    ),
    "dns_managed_zone": _in_project("managed_zone"),
    "endpoints_service": _holder("{service_name}", service_name=(".service_name",)),
    "endpoints_service_consumers": _holder(
        "{service_name}/{consumer_project}", service_name=("google_endpoints_service.service_name",)
    ),
    "folder": _holder("{folder}", folder=FOLDER),
    "gemini_repository_group": _in_project(
        "location/code_repository_index/repository_group_id", named_by="repository_group_id"
    ),
    "gke_backup_backup_plan": _in_project("location/name"),
    "gke_backup_restore_plan": _in_project("location/name"),
    "gke_hub_feature": _in_project("location/name"),
    "gke_hub_membership": _in_project("location/membership_id", named_by="membership_id"),
    "gke_hub_scope": _in_project("scope_id", named_by="scope_id"),
    "healthcare_consent_store": _holder(
        "{dataset}/consentStores/{consent_store_id}",
        dataset=("google_healthcare_dataset.id",),
        consent_store_id=(".name",),
    ),
    "healthcare_dataset": _by_path("dataset_id"),
    "healthcare_dicom_store": _by_path("dicom_store_id"),
    "healthcare_fhir_store": _by_path("fhir_store_id"),
    "healthcare_hl7_v2_store": _by_path("hl7_v2_store_id"),
    "iam_workforce_pool": _holder("{location}/{workforce_pool_id}", workforce_pool_id=(".workforce_pool_id", ".name")),
    "iam_workload_identity_pool": _in_project("workload_identity_pool_id", named_by="workload_identity_pool_id"),
    "iap_app_engine_service": _holder("{project}/{app_id}/{service}", project=PROJECT),
    "iap_app_engine_version": _holder("{project}/{app_id}/{service}/{version_id}", project=PROJECT),
    "iap_tunnel": _holder("{project}", project=PROJECT),
    "iap_tunnel_instance": _in_project("zone/instance", parent="google_compute_instance"),
    "iap_web": _holder("{project}", project=PROJECT),
    "iap_web_backend_service": _in_project("web_backend_service", parent="google_compute_backend_service"),
    "iap_web_cloud_run_service": _in_project("location/cloud_run_service_name", parent="google_cloud_run_v2_service"),
    "iap_web_forwarding_rule_service": _in_project(
        "forwarding_rule_service_name", parent="google_compute_global_forwarding_rule"
    ),
    "iap_web_region_backend_service": _in_project(
        "region/web_region_backend_service", parent="google_compute_region_backend_service"
    ),
    "iap_web_region_forwarding_rule_service": _in_project(
        "region/forwarding_rule_region_service_name", parent="google_compute_forwarding_rule"
    ),
    "iap_web_type_app_engine": _holder("{project}/{app_id}", project=PROJECT),
    "iap_web_type_compute": _holder("{project}", project=PROJECT),
    "kms_crypto_key": _by_path("crypto_key_id"),
    "kms_ekm_connection": _in_project("location/name"),
    "kms_key_ring": _by_path("key_ring_id"),
    "logging_log_view": _holder("{parent}/locations/{location}/buckets/{bucket}/views/{name}", name=(".name",)),
    "network_connectivity_hub": _in_project("hub"),
    "network_security_address_group": _in_project("location/name"),
    "notebooks_instance": _in_project("location/instance_name"),
    "notebooks_runtime": _in_project("location/runtime_name"),
    "organization": _holder("{org_id}"),
    "privateca_ca_pool": _in_project("location/ca_pool"),
    "privateca_certificate_template": _in_project("location/certificate_template"),
    "project": _holder("{project}", project=PROJECT),
    "pubsub_schema": _in_project("schema"),
    "pubsub_subscription": _holder(
        "projects/{project}/subscriptions/{subscription}", project=PROJECT, subscription=(".name", ".id")
    ),
    "pubsub_topic": _in_project("topic"),
    "scc_source": _holder("{organization}/{source}", source=(".id", ".name")),
    "scc_v2_organization_source": _holder("{organization}/{source}", source=(".id", ".name")),
    "secret_manager_regional_secret": _in_project("location/secret_id", named_by="secret_id"),
    "secret_manager_secret": _in_project("secret_id", named_by="secret_id"),
    "secure_source_manager_instance": _in_project("location/instance_id", named_by="instance_id"),
    "secure_source_manager_repository": _in_project("location/repository_id", named_by="repository_id"),
    "service_account": _by_path("service_account_id"),
    "service_directory_namespace": _by_path("name"),
    "service_directory_service": _by_path("name"),
    "spanner_database": _holder("{project}/{instance}/{database}", project=PROJECT, database=(".name",)),
    "spanner_instance": _holder("{project}/{instance}", project=PROJECT, instance=(".name",)),
    "storage_bucket": _holder("{bucket}", bucket=BUCKET),
    "storage_managed_folder": _holder(
        "{bucket}/managedFolders/{managed_folder}", bucket=BUCKET, managed_folder=(".name",)
    ),
    "tags_tag_key": _by_path("tag_key"),
    "tags_tag_value": _by_path("tag_value"),
    "vertex_ai_reasoning_engine": _in_project("region/reasoning_engine"),
    "workbench_instance": _in_project("location/name"),
    "workstations_workstation": _in_project(
        "location/workstation_cluster_id/workstation_config_id/workstation_id", named_by="workstation_id"
    ),
    "workstations_workstation_config": _in_project(
        "location/workstation_cluster_id/workstation_config_id", named_by="workstation_config_id"
    ),
}
AUDITED = ("folder", "organization", "project")


def _rows(name: str, holder: Holder) -> dict[str, Overwrite]:
    own = f"google_{name}"
    parents: dict[str, Parents] = {
        attribute: tuple(own + parent if parent.startswith(".") else parent for parent in named)
        for attribute, named in holder.parents.items()
    }
    # A binding with a condition is apart from the role's binding without one.
    bindings = [f"{form} {role}" for form in holder.ids for role in ("{role} {condition.0.title}", "{role}")]
    rows = {
        f"{own}_iam_policy": found_by(*holder.ids, unset={"policy_data": ("{}",)}, **parents),
        f"{own}_iam_binding": found_by(*bindings, unset="members", **parents),
        # The delete takes the role away even from a member who had it before. The import fails for one who has not.
        f"{own}_iam_member": read_as(
            *(form.replace("{role}", "{role} {member}") for form in bindings), unset="", **parents
        ),
    }
    if name in AUDITED:
        audits = (f"{form} {{service}}" for form in holder.ids)
        rows[f"{own}_iam_audit_config"] = found_by(*audits, unset="audit_log_config", **parents)
    return rows


OVERWRITES = {kind: row for name, holder in HOLDERS.items() for kind, row in _rows(name, holder).items()}
