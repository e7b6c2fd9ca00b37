"""Service accounts, both the user's and those that Google's services act as. Stacks grant roles to all of them."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.table import Form

_ANY = "mock-{hex:.8}@{project}.iam.gserviceaccount.com"
# The agent of any other service is in the project "gcp-sa-SERVICE".
_AGENT_PROJECTS = {
    "cloudfunctions": "gcf-admin-robot",
    "composer": "cloudcomposer-accounts",
    "compute": "compute-system",
    "container": "container-engine-robot",
    "dataflow": "dataflow-service-producer-prod",
    "dataproc": "dataproc-accounts",
    "dlp": "dlp-api",
    "file": "cloud-filer",
    "redis": "cloud-redis",
    "run": "serverless-robot-prod",
    "servicenetworking": "service-networking",
    "sqladmin": "gcp-sa-cloud-sql",
    "storage": "gs-project-accounts",
}


def account_name(fields: Mapping[str, Any]) -> str:
    """A service account can be given by its email address, which holds its project."""
    email = fields["service_account_id"].rpartition("/")[2]
    return f"projects/{project_in(email) or fields['project']}/serviceAccounts/{email}"


def project_in(email: str) -> str | None:
    found = re.search(r"@(.+)\.iam\.", email)
    return found[1] if found else None


def _own_project(fields: Mapping[str, Any]) -> str:
    return project_in(fields["account_id"]) or str(fields["project"])


def _own_email(fields: Mapping[str, Any]) -> str:
    """A data source's `account_id` may be the whole address, or a path that ends with it."""
    account: str = fields["account_id"].rpartition("/")[2]
    return account if "@" in account else f"{account}@{fields['project']}.iam.gserviceaccount.com"


def _agent(service: str, owner: str = "{project_number}") -> str:
    return f"service-{owner}@{_AGENT_PROJECTS.get(service, f'gcp-sa-{service}')}.iam.gserviceaccount.com"


def _agent_of_service(fields: Mapping[str, Any]) -> str:
    return _agent(fields["service"].partition(".")[0], fields["project_number"])


def _folder_writer(fields: Mapping[str, Any]) -> str:
    return "serviceAccount:" + _agent("logging", "folder-" + fields["folder"].removeprefix("folders/"))


def _key_file(fields: Mapping[str, Any]) -> str:
    email = fields["service_account_id"].rpartition("/")[2]
    key = {"type": "service_account", "project_id": fields["project"], "client_email": email, "private_key": "mock"}
    return base64.b64encode(json.dumps(key).encode()).decode()


ALWAYS: Mapping[str, Form] = {
    "google_client_openid_userinfo.id": "{email}",
    "google_service_account.project": _own_project,
    "google_service_account_key.id": "{account_name}/keys/{hex:.40}",
    "google_service_account_key.name": "{id}",
}

COMPUTED: Mapping[str, Form] = {
    "google_service_account_key.private_key": _key_file,
    "google_*service_account.unique_id": "1{digits:.20}",
    "google_compute_default_service_account.email": "{compute_account}",
    "google_app_engine_default_service_account.email": "{project}@appspot.gserviceaccount.com",
    "google_bigquery_default_service_account.email": "bq-{project_number}@bigquery-encryption.iam.gserviceaccount.com",
    "google_storage_project_service_account.email_address": _agent("storage"),
    "google_storage_transfer_project_service_account.email": (
        "project-{project_number}@storage-transfer-service.iam.gserviceaccount.com"
    ),
    "google_project_service_identity.email": _agent_of_service,
    "google_sql_database_instance.service_account_email_address": (
        "p{project_number}-{hex:.6}@gcp-sa-cloud-sql.iam.gserviceaccount.com"
    ),
    "google_logging_project_sink.writer_identity": "serviceAccount:" + _agent("logging"),
    "google_logging_folder_sink.writer_identity": _folder_writer,
    "google_logging_organization_sink.writer_identity": "serviceAccount:" + _agent("logging", "org-{org_id}"),
    "email *email_address *_email *service_account *service_account_id *service_account_name *service_agent"
    " creator last_modifier": (_own_email, _ANY),
    "member writer_identity *iam_identity": (
        "serviceAccount:{email}",
        "serviceAccount:{email_address}",
        "serviceAccount:" + _ANY,
    ),
}
