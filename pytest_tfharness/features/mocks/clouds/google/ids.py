"""The ids of Google's resources. Most have the form that the provider's importer asks for."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote_plus

from pytest_tfharness.features.mocks.clouds.google.projects import number_of
from pytest_tfharness.features.mocks.clouds.table import Complaint

_FIELD = re.compile(r"\{(\w+)\}")
_GRANT = re.compile("(?<=_iam)_(member|binding|policy|audit_config)$")
_NOT_THE_SUBJECT = ("role", "member", "service", "policy_data", "project", "region", "zone", "location", "etag")
_PROJECT = "projects/{project}"
_LOCATION = _PROJECT + "/locations/{location}"
_REGION = _PROJECT + "/locations/{region}"
_LOG_OWNERS = {
    "project": _PROJECT,
    "folder": "folders/{folder}",
    "organization": "organizations/{org_id}",
    "billing_account": "billingAccounts/{billing_account}",
}
_SEARCH = _LOCATION + "/collections/default_collection/dataStores/{data_store_id}/siteSearchEngine"

# The types whose importer does not tell the form, or tells another than the provider gives when it creates one.
# A field that has no value stands for a number that Google chooses. "_iam" stands for a thing's members and the like.
_FORMS = {
    "access_context_manager_access_level access_context_manager_service_perimeter": "{name}",
    "access_context_manager_authorized_orgs_desc dataproc_session_template logging_metric": "{name}",
    "access_context_manager_access_levels": "{parent}/accessLevels",
    "access_context_manager_service_perimeters": "{parent}/servicePerimeters",
    "access_context_manager_access_policy": "{name}",
    "access_context_manager_egress_policy": "{egress_policy_name}/{resource}",
    "access_context_manager_ingress_policy": "{ingress_policy_name}/{resource}",
    "access_context_manager_gcp_user_access_binding": "organizations/{organization_id}/gcpUserAccessBindings/{new}",
    "access_context_manager_service_perimeter_resource access_context_manager_service_perimeter_dry_run_resource": (
        "{perimeter_name}/{resource}"
    ),
    "active_directory_domain": _PROJECT + "/locations/global/domains/{domain_name}",
    "apigee_addons_config": "organizations/{org}",
    "apigee_api_product": "{org_id}/apiproducts/{name}",
    "apigee_app_group": "{org_id}/appgroups/{name}",
    "apigee_data_collector": "{org_id}/datacollectors/{data_collector_id}",
    "apigee_developer": "{org_id}/developers/{email}",
    "apigee_dns_zone": "{org_id}/dnsZones/{dns_zone_id}",
    "apigee_endpoint_attachment": "{org_id}/endpointAttachments/{endpoint_attachment_id}",
    "apigee_envgroup": "{org_id}/envgroups/{name}",
    "apigee_environment": "{org_id}/environments/{name}",
    "apigee_environment_addons_config": "{env_id}",
    "apigee_instance": "{org_id}/instances/{name}",
    "apigee_organization": "organizations/{project_id}",
    "apigee_security_feedback": "{org_id}/securityFeedback/{feedback_id}",
    "apigee_security_monitoring_condition": "{org_id}/securityMonitoringConditions/{condition_id}",
    "apigee_security_profile_v2": "{org_id}/securityProfilesV2/{profile_id}",
    "apigee_sharedflow_deployment": (
        "organizations/{org_id}/environments/{environment}/sharedflows/{sharedflow_id}/revisions/{revision}/deployments"
    ),
    "apigee_space": "{org_id}/spaces/{space_id}",
    "app_engine_application compute_project_metadata compute_project_default_network_tier": "{project}",
    "compute_shared_vpc_host_project project_usage_export_bucket project_iam": "{project}",
    "biglake_iceberg_catalog_iam": "v1/" + _PROJECT + "/catalogs/{name}",
    "biglake_iceberg_namespace_iam": "v1/" + _PROJECT + "/catalogs/{catalog}/namespaces/{namespace_id}",
    "biglake_iceberg_table_iam": "v1/" + _PROJECT + "/catalogs/{catalog}/namespaces/{namespace}/tables/{name}",
    "bigquery_data_transfer_config": "projects/{project_number}/locations/{location}/transferConfigs/{uuid}",
    "bigquery_dataset_access": _PROJECT + "/datasets/{dataset_id}",
    "bigquery_dataset_iam": _PROJECT + "/datasets/{dataset_id}",
    "bigquery_job": _PROJECT + "/jobs/{job_id}",
    "billing_project_info project_default_service_accounts": _PROJECT,
    "cloud_asset_folder_feed": "folders/{folder}/feeds/{feed_id}",
    "cloud_asset_organization_feed": "organizations/{org_id}/feeds/{feed_id}",
    "cloud_asset_project_feed": "projects/{project_number}/feeds/{feed_id}",
    "cloud_identity_group": "groups/{new}",
    "cloud_identity_group_membership": "{group}/memberships/{new}",
    "cloud_run_service_iam": "v1/" + _LOCATION + "/services/{service}",
    "cloudfunctions_function": _REGION + "/functions/{name}",
    "compute_disk_resource_policy_attachment": "{project}/{zone}/{disk}/{name}",
    "compute_instance_from_template": _PROJECT + "/zones/{zone}/instances/{name}",
    "compute_instance_group_membership": "{project}/{zone}/{instance_group}/{instance}",
    "compute_network_endpoint": "{project}/{zone}/{network_endpoint_group}/{instance}/{ip_address}/{port}",
    "compute_global_network_endpoint": "{project}/{global_network_endpoint_group}/{ip_address}/{fqdn}/{port}",
    "compute_region_network_endpoint": "{project}/{region}/{region_network_endpoint_group}/{ip_address}/{fqdn}/{port}",
    "compute_network_peering": "{network}/{name}",
    "compute_per_instance_config": "{project}/{zone}/{instance_group_manager}/{name}",
    "compute_project_metadata_item": "{key}",
    "compute_region_disk_resource_policy_attachment": "{project}/{region}/{disk}/{name}",
    "compute_region_instance_group": _PROJECT + "/regions/{region}/instanceGroups/{name}",
    "compute_region_per_instance_config": "{project}/{region}/{region_instance_group_manager}/{name}",
    "compute_resource_policy_attachment": "{project}/{zone}/{instance}/{name}",
    "compute_router_interface": "{region}/{router}/{name}",
    "compute_router_nat": "{project}/{region}/{router}/{name}",
    "compute_shared_vpc_service_project": "{host_project}/{service_project}",
    "data_catalog_entry": "{entry_group}/entries/{entry_id}",
    "data_catalog_entry_group": _REGION + "/entryGroups/{entry_group_id}",
    "data_catalog_policy_tag": "{taxonomy}/policyTags/{new}",
    "data_catalog_tag": "{parent}/tags/{new}",
    "data_catalog_tag_template": _REGION + "/tagTemplates/{tag_template_id}",
    "data_catalog_taxonomy": _REGION + "/taxonomies/{new}",
    "data_loss_prevention_deidentify_template": "{parent}/deidentifyTemplates/{name}",
    "data_loss_prevention_discovery_config": "{parent}/discoveryConfigs/{name}",
    "data_loss_prevention_inspect_template": "{parent}/inspectTemplates/{name}",
    "data_loss_prevention_job_trigger": "{parent}/jobTriggers/{name}",
    "data_loss_prevention_stored_info_type": "{parent}/storedInfoTypes/{name}",
    "dataproc_cluster": _PROJECT + "/regions/{region}/clusters/{name}",
    "dataproc_job": _PROJECT + "/regions/{region}/jobs/{uuid}",
    "dialogflow_conversation_profile": _LOCATION + "/conversationProfiles/{new}",
    "dialogflow_cx_generative_settings": "{parent}/generativeSettings?languageCode={language_code}",
    "dialogflow_entity_type": _PROJECT + "/agent/entityTypes/{uuid}",
    "dialogflow_generator": _LOCATION + "/generators/{generator_id}",
    "dialogflow_intent": _PROJECT + "/agent/intents/{uuid}",
    "discovery_engine_sitemap": _SEARCH + "/sitemaps/{new}",
    "document_ai_processor_default_version": "{processor}",
    "edgenetwork_interconnect_attachment": (
        _LOCATION + "/zones/{zone}/interconnectAttachments/{interconnect_attachment_id}"
    ),
    "endpoints_service": "{service_name}",
    "essential_contacts_contact": "{parent}/contacts/{new}",
    "firestore_document": _PROJECT + "/databases/{database}/documents/{collection}/{document_id}",
    "firestore_field": _PROJECT + "/databases/{database}/collectionGroups/{collection}/fields/{field}",
    "firestore_index": _PROJECT + "/databases/{database}/collectionGroups/{collection}/indexes/{new}",
    "folder": "folders/{folder_id}",
    "healthcare_dicom_store": "{dataset}/dicomStores/{name}",
    "healthcare_fhir_store": "{dataset}/fhirStores/{name}",
    "healthcare_hl7_v2_store": "{dataset}/hl7V2Stores/{name}",
    "iam_role storage_bucket": "{name}",
    "iap_brand": "projects/{project_number}/brands/{project_number}",
    "iap_client": "{brand}/identityAwareProxyClients/{client_id}",
    "iap_settings": "{name}/iapSettings",
    "integrations_auth_config": _LOCATION + "/authConfigs/{uuid}",
    "kms_crypto_key": "{key_ring}/cryptoKeys/{name}",
    "kms_crypto_key_version": "{crypto_key}/cryptoKeyVersions/{new}",
    "kms_key_ring_import_job": "{key_ring}/importJobs/{import_job_id}",
    **{f"logging_{kind}_sink": owner + "/sinks/{name}" for kind, owner in _LOG_OWNERS.items()},
    **{f"logging_{kind}_exclusion": owner + "/exclusions/{name}" for kind, owner in _LOG_OWNERS.items()},
    **{
        f"logging_{kind}_bucket_config": owner.replace("org_id", kind) + "/locations/{location}/buckets/{bucket_id}"
        for kind, owner in _LOG_OWNERS.items()
    },
    "monitoring_alert_policy": _PROJECT + "/alertPolicies/{new}",
    "monitoring_custom_service": "projects/{project_number}/services/{service_id}",
    "monitoring_group": _PROJECT + "/groups/{new}",
    "monitoring_metric_descriptor": _PROJECT + "/metricDescriptors/{type}",
    "monitoring_notification_channel": _PROJECT + "/notificationChannels/{new}",
    "monitoring_slo": "projects/{project_number}/services/{service}/serviceLevelObjectives/{slo_id}",
    "monitoring_uptime_check_config": _PROJECT + "/uptimeCheckConfigs/{uptime_check_id}",
    "organization_iam_custom_role": "organizations/{org_id}/roles/{role_id}",
    "organization_policy": "{org_id}/{constraint}",
    "os_config_patch_deployment": _PROJECT + "/patchDeployments/{patch_deployment_id}",
    "parameter_manager_parameter_version parameter_manager_regional_parameter_version": (
        "{parameter}/versions/{parameter_version_id}"
    ),
    "project": "projects/{project_id}",
    "project_iam_custom_role": _PROJECT + "/roles/{role_id}",
    "project_service": "{project}/{service}",
    "pubsub_subscription_iam": _PROJECT + "/subscriptions/{subscription}",
    "scc_mute_config": "{parent}/muteConfigs/{mute_config_id}",
    "scc_notification_config": "organizations/{organization}/notificationConfigs/{config_id}",
    "scc_project_notification_config": _PROJECT + "/notificationConfigs/{config_id}",
    "scc_source scc_v2_organization_source": "organizations/{organization}/sources/{new}",
    "scc_v2_organization_notification_config": (
        "organizations/{organization}/locations/{location}/notificationConfigs/{config_id}"
    ),
    "scc_v2_project_notification_config": _LOCATION + "/notificationConfigs/{config_id}",
    "secret_manager_secret_version secret_manager_regional_secret_version": "{secret_name}/versions/{version}",
    "secret_manager_secret_version_access": "{secret_name}/versions/{version}",
    "service_account compute_default_service_account app_engine_default_service_account": (
        _PROJECT + "/serviceAccounts/{email}"
    ),
    "service_directory_endpoint": "{service}/endpoints/{endpoint_id}",
    "service_directory_namespace": _LOCATION + "/namespaces/{namespace_id}",
    "service_directory_service": "{namespace}/services/{service_id}",
    "service_directory_namespace_iam service_directory_service_iam": "{name}",
    "service_networking_peered_dns_domain": (
        "services/{service}/projects/{project_number}/global/networks/{network}/peeredDnsDomains/{name}"
    ),
    "sourcerepo_repository": _PROJECT + "/repos/{name}",
    "spanner_database": "{instance}/{name}",
    "spanner_database_iam": "{project}/{instance}/{database}",
    "spanner_instance spanner_instance_config": "{project}/{name}",
    "spanner_instance_iam": "{project}/{instance}",
    "sql_ssl_cert": _PROJECT + "/instances/{instance}/sslCerts/{sha1_fingerprint}",
    "storage_anywhere_cache": "{bucket}/{anywhere_cache_id}",
    "storage_bucket_object": "{bucket}-{name}",
    "storage_folder storage_managed_folder": "{bucket}/{name}",
    "storage_managed_folder_iam": "b/{bucket}/managedFolders/{managed_folder}",
    "storage_notification": "{bucket}/notificationConfigs/{notification_id}",
    "storage_transfer_job": "{project}/{name}",
    "tags_tag_binding": "tagBindings/{name}",
    "transcoder_job": _LOCATION + "/jobs/{uuid}",
    "vertex_ai_dataset": _REGION + "/datasets/{new}",
    "workflows_workflow": _REGION + "/workflows/{name}",
}
# These ids start with the name of a parent, even if it is given by its id.
_FROM_NAMES = ("google_compute_network_peering", "google_spanner_database")
_WITH_SLASHES = ("name", "type", "collection", "resource")
_FORM_OF = {f"google_{kind}": form for kinds, form in _FORMS.items() for kind in kinds.split()}


async def learn_form(complaint: Complaint) -> str:
    """The error lists regular expressions for the ids that it takes, and the first is the full one."""
    said = await complaint("//")
    if "Wrong number of parts" in said:
        # A grant is imported by the id of what it is about, a role, and perhaps a member.
        said = await complaint("// role member" if "Member" in said else "// role")
    found = re.search(r"accepted formats: \[\^?(\S+?)\$?(?: |\]\s*$)", said)
    form = re.sub(r"\(\?P<(\w+)>(?:[^()]|\([^()]*\))*\)", _as_field, found[1]) if found else ""
    return "" if re.search(r"[()\\[]", form) else form


def own_id(fields: Mapping[str, Any]) -> str:
    """For a grant, it is the id of what the grant is about."""

    def part(match: re.Match[str]) -> str:
        """An attribute such as `network` may hold a whole id, where the form wants its last part."""
        configured = fields["known"].get(match[1])
        try:
            text = configured if isinstance(configured, str) and configured else str(fields[match[1]])
        except KeyError:
            return str(fields["digits"][:12])
        starts = match.start() == 0 and fields["type"] not in _FROM_NAMES
        is_own = match[1] in _WITH_SLASHES and not _GRANT.search(fields["type"])
        return text if starts or is_own else text.rpartition("/")[2]

    return _FIELD.sub(part, _from_parent(_form(fields), fields["known"]))


def whole_name(fields: Mapping[str, Any]) -> str:
    """Unless an id is made from the `name`, the two are the same."""
    if "{name}" in _form(fields):
        raise KeyError("name")
    return str(fields["id"])


def numbered_name(fields: Mapping[str, Any]) -> str:
    """Some services answer with the project's number in place of its id."""
    return _with_number(fields["id"], fields)


def secret_name(fields: Mapping[str, Any]) -> str:
    """A data source may give only the secret's own name."""
    secret = fields["secret"]
    return _with_number(secret if "/" in secret else f"projects/{fields['project']}/secrets/{secret}", fields)


def _with_number(id: str, fields: Mapping[str, Any]) -> str:
    return re.sub("^projects/([^/]+)", lambda match: f"projects/{number_of(match[1], fields)}", id)


def grant_id(fields: Mapping[str, Any]) -> str:
    """The id of an IAM member, binding or policy is the thing that it is about, then any role, member and condition."""
    known = {name: text for name, text in fields["known"].items() if isinstance(text, str) and text}
    try:
        about = [own_id(fields)]
    except KeyError:
        about = [text for name, text in known.items() if name not in _NOT_THE_SUBJECT] or [fields["project"]]
    if fields["type"].endswith("_audit_config"):
        return "/".join([*about, "audit_config", known["service"]])
    conditions = fields["known"].get("condition") or ()
    terms = [block[name] or "" for block in conditions for name in ("title", "description", "expression")]
    return "/".join([*about, *(known[name] for name in ("role", "member") if name in known), *terms])


def collection_id(fields: Mapping[str, Any]) -> str:
    first, *rest = fields["type"].split("_")[2:] or ["resource"]
    kind = re.sub("y$", "ie", first + "".join(map(str.title, rest)))
    return f"projects/{fields['project']}/{kind}s/{fields['name'].rpartition('/')[2]}"


def connection_id(fields: Mapping[str, Any]) -> str:
    return f"{quote_plus(fields['network'])}:{quote_plus(fields['service'])}"


def database_user_id(fields: Mapping[str, Any]) -> str:
    host = fields["known"].get("host")
    return f"{fields['name']}/{host if isinstance(host, str) else ''}/{fields['instance']}"


def self_link(fields: Mapping[str, Any]) -> str:
    service = fields["type"].split("_")[1]
    starts = {
        "bigquery": "bigquery.googleapis.com/bigquery/v2",
        "compute": "www.googleapis.com/compute/v1",
        "sql": "sqladmin.googleapis.com/sql/v1beta4",
        "storage": "www.googleapis.com/storage/v1",
    }
    return f"https://{starts.get(service, f'{service}.googleapis.com/v1')}/{fields['id']}"


def _as_field(group: re.Match[str]) -> str:
    return "{" + re.sub("([A-Z])", r"_\1", group[1]).lower() + "}"


def _form(fields: Mapping[str, Any]) -> str:
    if not (form := _FORM_OF.get(_GRANT.sub("", fields["type"])) or fields["own_id_form"]):
        raise KeyError("own_id_form")
    return str(form)


def _from_parent(form: str, known: Mapping[str, Any]) -> str:
    """If `cluster` holds a whole id, it stands for all of the form up to "{cluster}", with its project and location."""
    for match in reversed(list(_FIELD.finditer(form))):
        parent = known.get(match[1])
        if isinstance(parent, str) and parent.split("/")[::2] == form[: match.end()].split("/")[::2]:
            return form[match.start() :]
    return form
