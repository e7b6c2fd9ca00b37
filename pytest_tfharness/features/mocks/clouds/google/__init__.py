"""Google Cloud."""

from pytest_tfharness.features.mocks.clouds.google import (
    accounts,
    clusters,
    defaults,
    ids,
    lookups,
    networks,
    projects,
    reports,
)
from pytest_tfharness.features.mocks.clouds.google.links import from_own_link
from pytest_tfharness.features.mocks.clouds.table import Cloud

# The services that name things by their project's number.
_NUMBERED = (
    "google_secret_manager_secret.name google_secret_manager_regional_secret.name"
    " google_iam_workload_identity_pool.name google_iam_workload_identity_pool_provider.name"
)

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
    filled="google_project.project_id *.project *.region *.zone google_compute_*.name *.self_link",
    lookup=lookups.lookup,
    totals={"labels": ("terraform_labels", "effective_labels")},
    facts={
        **projects.FACTS,
        "account_name": accounts.account_name,
        "secret_name": ids.secret_name,
    },
    learn_id_form=ids.learn_form,
    always={
        **defaults.DOCUMENTED,
        **accounts.ALWAYS,
        **lookups.ALWAYS,
        "google_project.project_id": "{project}",
        "google_project.name": "{project_id}",
        "google_kms_crypto_key.primary.name": "{id}/cryptoKeyVersions/1",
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
        "*.name": ("{prefix}{digits:.26}", from_own_link("([^/]+)$"), ids.whole_name, "terraform-{digits:.20}"),
        "*.project": (from_own_link("^projects/([^/]+)"), "{project}"),
        "*.region": (from_own_link("/regions/([^/]+)"), "{region}"),
        "*.zone": (from_own_link("/zones/([^/]+)"), "{zone}"),
    },
    guesses={**defaults.LIKELY, **networks.GUESSES, **clusters.GUESSES, **reports.GUESSES, "*.location": "{location}"},
    computed={
        **accounts.COMPUTED,
        **networks.COMPUTED,
        **clusters.COMPUTED,
        **lookups.COMPUTED,
        **reports.COMPUTED,
        "*.self_link *.self_link_unique *.self_link_with_id": ids.self_link,
    },
    only_if=reports.ONLY_IF,
    unannounced="google_sql_database_instance.*ip_address",
)
