"""Google Cloud."""

import base64
import json
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.google import defaults, ids, projects
from pytest_tfharness.features.mocks.clouds.table import Cloud

_COMPUTE = "https://www.googleapis.com/compute/v1/projects/{project}"
# The services that name things by their project's number.
_NUMBERED = (
    "google_secret_manager_secret.name google_secret_manager_regional_secret.name"
    " google_iam_workload_identity_pool.name google_iam_workload_identity_pool_provider.name"
)


def _key_file(fields: Mapping[str, Any]) -> str:
    email = fields["service_account_id"].rpartition("/")[2]
    key = {"type": "service_account", "project_id": fields["project"], "client_email": email, "private_key": "mock"}
    return base64.b64encode(json.dumps(key).encode()).decode()


def _agent(domain: str) -> str:
    return f"service-{{project_number}}@{domain}.iam.gserviceaccount.com"


GOOGLE = Cloud(
    keeps={
        "project": ("GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"),
        "region": ("GOOGLE_REGION", "GCLOUD_REGION", "CLOUDSDK_COMPUTE_REGION"),
        "zone": ("GOOGLE_ZONE", "GCLOUD_ZONE", "CLOUDSDK_COMPUTE_ZONE"),
        "default_labels": (),
        "deletion_policy": (),
        "add_terraform_attribution_label": (),
        "terraform_attribution_label_addition_strategy": (),
    },
    unset={"project": "mock-project"},
    login=projects.LOGIN,
    dummies={"access_token": "mock"},
    environment={"GCE_METADATA_HOST": "127.0.0.1:9"},
    pure="google_iam_policy google_netblock_ip_ranges google_compute_lb_ip_ranges google_container_registry_*",
    surveyed=True,
    filled="google_project.project_id *.project *.region *.zone",
    totals={"labels": ("terraform_labels", "effective_labels")},
    facts={
        **projects.FACTS,
        "account_name": ids.account_name,
        "secret_name": ids.secret_name,
    },
    learn_id_form=ids.learn_form,
    always={
        **defaults.DOCUMENTED,
        "google_project.project_id": "{project}",
        "google_project.name": "{project_id}",
        "google_client_config.id": "projects/{project}/regions/{region}/zones/{zone}",
        "google_client_openid_userinfo.id": "{email}",
        "google_kms_crypto_key.primary.name": "{id}/cryptoKeyVersions/1",
        "google_service_account_key.id": "{account_name}/keys/{hex:.40}",
        "google_service_account_key.name": "{id}",
        "google_service_networking_connection.id": ids.connection_id,
        "google_sql_user.id": ids.database_user_id,
        "google_artifact_registry_repository.name": "{repository_id}",
        "google_apigee_organization.name": "{project_id}",
        "google_access_context_manager_access_policy.name google_tags_tag_key.name google_tags_tag_value.name": (
            "{digits:.15}"
        ),
        "google_storage_transfer_job.name": "transferJobs/{digits:.19}",
        "google_spanner_instance.name": "tf-{digits:.20}",
        _NUMBERED: ids.numbered_name,
        "*_iam_member.id *_iam_binding.id *_iam_policy.id *_iam_audit_config.id": ids.grant_id,
        "*.id": (ids.own_id, ids.collection_id),
        "*.name": ("{prefix}{digits:.26}", ids.whole_name, "terraform-{digits:.20}"),
        "*.project": "{project}",
        "*.region": "{region}",
        "*.zone": "{zone}",
    },
    guesses={
        **defaults.LIKELY,
        "*.location": "{location}",
        "google_compute_*address.address google_compute_*rule.ip_address network_ip nat_ip": "203.0.113.{octet}",
    },
    computed={
        "google_storage_bucket.self_link": "https://www.googleapis.com/storage/v1/b/{name}",
        "google_storage_bucket.url": "gs://{name}",
        "google_storage_bucket_object.self_link": "https://www.googleapis.com/storage/v1/b/{bucket}/o/{name}",
        "google_storage_bucket_object.output_name": "{name}",
        "google_service_account_key.private_key": _key_file,
        "google_project.billing_account": "{HEX:.6}-000000-000000",
        "google_folder.folder_id": lambda fields: fields["folder"].removeprefix("folders/"),
        "network": _COMPUTE + "/global/networks/mock-{hex:.8}",
        "subnetwork subnetworks_self_link": _COMPUTE + "/regions/{region}/subnetworks/mock-{hex:.8}",
        "kms_key_name": "projects/{project}/locations/{location}/keyRings/mock/cryptoKeys/mock-{hex:.8}",
        "*.self_link *.self_link_unique *.self_link_with_id": ids.self_link,
        "instance_group instance_group_url *instance_group_url": _COMPUTE + "/zones/{zone}/instanceGroups/{name}",
        "google_compute_zones.names": projects.zones,
        "google_compute_regions.names": ["us-central1", "us-east1", "europe-west1"],
        "google_compute_default_service_account.email": "{compute_account}",
        "google_app_engine_default_service_account.email": "{project}@appspot.gserviceaccount.com",
        "google_bigquery_default_service_account.email": (
            "bq-{project_number}@bigquery-encryption.iam.gserviceaccount.com"
        ),
        "google_storage_project_service_account.email_address": _agent("gs-project-accounts"),
        "google_storage_transfer_project_service_account.email": (
            "project-{project_number}@storage-transfer-service.iam.gserviceaccount.com"
        ),
        "google_logging_project_sink.writer_identity": "serviceAccount:" + _agent("gcp-sa-logging"),
        "email email_address *_email service_account *service_account_id": (
            "{account_id}@{project}.iam.gserviceaccount.com",
            "mock-{hex:.8}@{project}.iam.gserviceaccount.com",
        ),
        "member writer_identity": ("serviceAccount:{email}", "serviceAccount:{email_address}"),
        "google_project.number project_number": lambda fields: fields["project_number"],
        "unique_id numeric_id folder_id org_id generated_id instance_id network_id address_id": "{digits:.12}",
        "number generation": "{digits:.12}",
        "connection_name": "{project}:{region}:{name}",
        "gateway_address gateway_ipv4 endpoint": "203.0.113.{octet}",
        "*_master_version *_node_version master_version default_cluster_version": "1.33.0-gke.1000",
    },
)
