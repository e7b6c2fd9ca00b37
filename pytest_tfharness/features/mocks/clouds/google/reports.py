"""What Google's other services report of an object."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds.google.links import COMPUTE, named
from pytest_tfharness.features.mocks.clouds.google.networks import PRIVATE
from pytest_tfharness.features.mocks.clouds.table import Form, rows_for

_of = partial(rows_for, "google")
_FUNCTION_URL = "https://{region}-{project}.cloudfunctions.net/{name}"
_REVISION = "{name}-00001-mck"


def _ip_setting(fields: Mapping[str, Any], name: str) -> Any:
    return mock_values.at(fields["known"], ("settings", 0, "ip_configuration", 0, name))


def _database_addresses(fields: Mapping[str, Any]) -> list[dict[str, str]]:
    kinds = {"PRIMARY": "public_ip_address", "PRIVATE": "private_ip_address"}
    held = (kind for kind in kinds if not fields["is_resource"] or _HAS_ADDRESS[kinds[kind]](fields))
    return [{"type": kind, "ip_address": fields[kinds[kind]], "time_to_retire": ""} for kind in held]


def _service_url(fields: Mapping[str, Any]) -> str:
    initials = "".join(word[0] for word in fields["region"].split("-"))
    return f"https://{fields['name']}-{fields['hex_of'](fields['project'])[:10]}-{initials}.a.run.app"


def _trigger_url(fields: Mapping[str, Any]) -> str:
    return _FUNCTION_URL.format_map(fields) if fields["known"].get("trigger_http") else ""


def _registry(fields: Mapping[str, Any]) -> str:
    return f"{fields['location']}-{fields['format'].lower()}.pkg.dev/{fields['project']}/{fields['repository_id']}"


def _tag_key(fields: Mapping[str, Any]) -> str:
    return f"{fields['parent'].rpartition('/')[2]}/{fields['short_name']}"


def _tag_value(fields: Mapping[str, Any]) -> str:
    return f"{named(fields, 'google_tags_tag_key', fields['parent'])['namespaced_name']}/{fields['short_name']}"


def _number(fields: Mapping[str, Any]) -> int:
    """It fits both the attributes that are numbers and those that are texts."""
    return int(fields["digits"][:12])


_HAS_ADDRESS: Mapping[str, Callable[[Mapping[str, Any]], object]] = {
    "public_ip_address": lambda fields: _ip_setting(fields, "ipv4_enabled") is not False,
    "private_ip_address": lambda fields: isinstance(network := _ip_setting(fields, "private_network"), str) and network,
}
ONLY_IF: Mapping[str, Form] = _of("sql_database_instance", **_HAS_ADDRESS)

GUESSES: Mapping[str, Form] = {
    "google_cloudfunctions_function.https_trigger_url": _trigger_url,
    "google_bigquery_connection.connection_id": "{uuid}",
    "google_compute_instance_from_template.service_account": [{"email": "{compute_account}"}],
}

COMPUTED: Mapping[str, Form] = {
    **_of("storage_bucket", self_link="https://www.googleapis.com/storage/v1/b/{name}", url="gs://{name}"),
    **_of(
        "storage_bucket_object",
        self_link="https://www.googleapis.com/storage/v1/b/{bucket}/o/{name}",
        media_link="https://storage.googleapis.com/download/storage/v1/b/{bucket}/o/{name}?alt=media",
        output_name="{name}",
    ),
    **_of(
        "sql_database_instance",
        ip_address=_database_addresses,
        first_ip_address=("{public_ip_address}", "{private_ip_address}", ""),
    ),
    "connection_name": "{project}:{region}:{name}",
    **_of("redis_instance", host=PRIVATE, read_endpoint=PRIVATE, port=6379, read_endpoint_port=6379),
    **_of("redis_instance", current_location_id=("{location_id}", "{zone}"), auth_string="{uuid}"),
    **_of("redis_cluster memorystore_instance", discovery_endpoints__address=PRIVATE, discovery_endpoints__port=6379),
    **_of("memcache_instance", discovery_endpoint=PRIVATE + ":11211"),
    **_of("memcache_instance", memcache_nodes__host=PRIVATE, memcache_nodes__port=11211),
    **_of("alloydb_instance", ip_address=PRIVATE),
    **_of(
        "cloud_run_service",
        status__url=_service_url,
        status__conditions=[{"type": "Ready", "status": "True", "reason": "", "message": ""}],
        status__latest_created_revision_name=_REVISION,
        status__latest_ready_revision_name=_REVISION,
    ),
    **_of(
        "cloud_run_v2_service",
        conditions__state="CONDITION_SUCCEEDED",
        terminal_condition__state="CONDITION_SUCCEEDED",
        uri=_service_url,
        urls=["https://{name}-{project_number}.{location}.run.app", _service_url],
        latest_created_revision="{id}/revisions/" + _REVISION,
        latest_ready_revision="{latest_created_revision}",
    ),
    **_of("cloudfunctions2_function", url=_FUNCTION_URL, environment="GEN_2", service_config__uri=_service_url),
    **_of(
        "composer_environment",
        config__dag_gcs_prefix="gs://{region}-{name}-{hex:.8}-bucket/dags",
        config__airflow_uri="https://{hex:.32}-dot-{region}.composer.googleusercontent.com",
        config__gke_cluster="projects/{project}/locations/{region}/clusters/{region}-{name}-{hex:.8}-gke",
    ),
    **_of(
        "app_engine_application", default_bucket="{project}.appspot.com", code_bucket="staging.{project}.appspot.com"
    ),
    **_of("artifact_registry_repository", registry_uri=_registry),
    **_of("sourcerepo_repository", url="https://source.developers.google.com/p/{project}/r/{name}"),
    **_of("tags_tag_key", namespaced_name=_tag_key),
    **_of("tags_tag_value", namespaced_name=(_tag_value, "{digits:.12}/mock/{short_name}")),
    **_of("compute_region_instance_group_manager", instance_group=COMPUTE + "/regions/{region}/instanceGroups/{name}"),
    "instance_group *instance_group_url": COMPUTE + "/zones/{zone}/instanceGroups/{name}",
    "*kms_key_name *kms_key": "projects/{project}/locations/{location}/keyRings/mock/cryptoKeys/mock-{hex:.8}",
    "google_project.number project_number": lambda fields: fields["project_number"],
    "project project_id": "{project}",
    "region": "{region}",
    "zone": "{zone}",
    "location": "{location}",
    "google_compute_*.*_id *_zone_id unique_id numeric_id folder_id org_id instance_id notification_id": _number,
    "number generation": "{digits:.12}",
    "google_compute_instance*.current_status": "RUNNING",
    "google_compute_*address.status": "RESERVED",
    "google_compute_*.status google_compute_subnetwork.state google_alloydb_*.state google_spanner_*.state": "READY",
    "google_kms_crypto_key.primary.state google_kms_crypto_key_version.state": "ENABLED",
    "state status lifecycle_state": "ACTIVE",
}
