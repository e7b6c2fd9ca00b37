"""Which object a data source means, and what Google tells the data sources that have no resource."""

from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.google import accounts, links, projects
from pytest_tfharness.features.mocks.clouds.table import Form, Lookup
from pytest_tfharness.features.mocks.proposals import Object


def lookup(kind: str, arguments: Object) -> Lookup:
    """A data source takes several spellings of a name, and its resource keeps one."""
    if path := links.path_in(arguments.get("self_link")):
        return Lookup([kind], {"id": path})
    if kind == "google_service_account" and "@" in (account := arguments["account_id"]):
        email = account.rpartition("/")[2]
        return Lookup(
            [kind], {"account_id": email.partition("@")[0], "project": accounts.project_in(email), "email": email}
        )
    if kind == "google_folder":
        return Lookup([kind], {"name": "folders/" + arguments["folder"].removeprefix("folders/")})
    return Lookup(["google_folder" if kind == "google_active_folder" else kind], arguments)


def _key_version(fields: Mapping[str, Any]) -> str:
    if fields["is_resource"]:
        raise KeyError("version")
    return f"{fields['crypto_key']}/cryptoKeyVersions/{fields['known'].get('version') or 1}"


ALWAYS: Mapping[str, Form] = {
    "google_client_config.id": "projects/{project}/regions/{region}/zones/{zone}",
    "google_organization.id google_organization.name": "organizations/{org_id}",
    "google_active_folder.id": "folders/{digits:.12}",
    "google_active_folder.name": "{id}",
    "google_folders.folders.name": "folders/{digits:.12}",
    "google_billing_account.id": (
        lambda fields: fields["billing_account"].removeprefix("billingAccounts/"),
        "{HEX:.6}-000000-000000",
    ),
    "google_billing_account.name": "billingAccounts/{id}",
    "google_compute_image.name": ("{family}-v{digits:.8}", "mock-{hex:.12}"),
    "google_kms_crypto_key_version.name": _key_version,
    "google_kms_crypto_key_version.id": lambda fields: f"//cloudkms.googleapis.com/v1/{_key_version(fields)}",
}

COMPUTED: Mapping[str, Form] = {
    "google_compute_zones.names": projects.zones,
    "google_compute_regions.names google_cloud_run_locations.locations": ["us-central1", "us-east1", "europe-west1"],
    "google_compute_image.disk_size_gb": 10,
    "google_project.billing_account": "{HEX:.6}-000000-000000",
    "google_projects.projects.project_id google_billing_account.project_id": "mock-{hex:.12}",
    "google_billing_account.open": True,
    "google_folder.folder_id": lambda fields: fields["folder"].removeprefix("folders/"),
    "google_folder.parent": "organizations/{digits:.12}",
    "google_folder.organization": "{parent}",
    "google_folders.folders.parent": "{parent_id}",
    "google_organization.org_id": lambda fields: fields["organization"].removeprefix("organizations/"),
    "google_organization.directory_customer_id": "C0{hex:.7}",
    "google_iam_role.stage": "GA",
}
