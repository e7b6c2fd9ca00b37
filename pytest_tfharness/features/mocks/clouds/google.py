"""Google Cloud."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.features.mocks.clouds.table import Cloud, Complaint

_COMPUTE = "https://www.googleapis.com/compute/v1/projects/{project}"
_NOT_THE_SUBJECT = ("role", "member", "policy_data", "project", "region", "zone", "location", "etag")


async def _learn_id_form(complaint: Complaint) -> str:
    """The error lists regular expressions for the ids that it takes, and the first is the full one."""
    found = re.search(r"accepted formats: \[\^?(\S+?)\$?(?: |\]\s*$)", await complaint("//"))
    return re.sub(r"\(\?P<(\w+)>(?:[^()]|\([^()]*\))*\)", r"{\1}", found[1]) if found else ""


def _id(fields: Mapping[str, Any]) -> str:
    if not (form := fields["id_form"]) or re.search(r"[()\\[]", form):
        raise KeyError("id_form")

    def part(match: re.Match[str]) -> str:
        """An attribute such as `network` may hold a whole id, where the form wants its last part."""
        try:
            configured = fields["known"].get(match[1])
            text = configured if isinstance(configured, str) and configured else str(fields[match[1]])
        except KeyError:
            return f"mock-{fields['hex'][:8]}"
        return text if match.start() == 0 else text.rpartition("/")[2]

    return re.sub(r"\{(\w+)\}", part, _from_parent(form, fields["known"]))


def _from_parent(form: str, known: Mapping[str, Any]) -> str:
    """If `cluster` holds a whole id, it stands for all of the form up to "{cluster}", with its project and location."""
    for match in reversed(list(re.finditer(r"\{(\w+)\}", form))):
        parent = known.get(match[1])
        if isinstance(parent, str) and parent.split("/")[::2] == form[: match.end()].split("/")[::2]:
            return form[match.start() :]
    return form


def _grant_id(fields: Mapping[str, Any]) -> str:
    """The id of an IAM member, binding or policy is the thing that it is about, then any role and member."""
    known = {name: text for name, text in fields["known"].items() if isinstance(text, str) and text}
    about = [text for name, text in known.items() if name not in _NOT_THE_SUBJECT] or [fields["project"]]
    return "/".join([*about, *(known[name] for name in ("role", "member") if name in known)])


def _collection_id(fields: Mapping[str, Any]) -> str:
    first, *rest = fields["type"].split("_")[2:] or ["resource"]
    kind = re.sub("y$", "ie", first + "".join(map(str.title, rest)))
    return f"projects/{fields['project']}/{kind}s/{fields['name'].rpartition('/')[2]}"


def _key_file(fields: Mapping[str, Any]) -> str:
    email = fields["service_account_id"].rpartition("/")[2]
    key = {"type": "service_account", "project_id": fields["project"], "client_email": email, "private_key": "mock"}
    return base64.b64encode(json.dumps(key).encode()).decode()


def _zones(fields: Mapping[str, Any]) -> list[str]:
    """The two oldest regions have lost their first zone."""
    return [
        f"{fields['region']}-{letter}"
        for letter in ("bcd" if fields["region"] in ("europe-west1", "us-east1") else "abc")
    ]


def _self_link(fields: Mapping[str, Any]) -> str:
    service = fields["type"].split("_")[1]
    host = {"compute": "www.googleapis.com/compute", "storage": "www.googleapis.com/storage"}
    return f"https://{host.get(service, f'{service}.googleapis.com')}/v1/{fields['id']}"


GOOGLE = Cloud(
    keeps={
        "project": ("GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"),
        "region": ("GOOGLE_REGION", "GCLOUD_REGION", "CLOUDSDK_COMPUTE_REGION"),
        "zone": ("GOOGLE_ZONE", "GCLOUD_ZONE", "CLOUDSDK_COMPUTE_ZONE"),
        "default_labels": (),
        "add_terraform_attribution_label": (),
        "terraform_attribution_label_addition_strategy": (),
    },
    unset={"project": "mock-project"},
    dummies={"access_token": "mock"},
    environment={"GCE_METADATA_HOST": "127.0.0.1:9"},
    pure="google_iam_policy google_netblock_ip_ranges google_compute_lb_ip_ranges google_container_registry_*",
    surveyed=True,
    filled="google_project.project_id *.project *.region *.zone",
    totals={"labels": ("terraform_labels", "effective_labels")},
    facts={
        "region": "us-central1",
        "zone": lambda fields: _zones(fields)[0],
        "location": "{region}",
        "project_number": "123456789012",
    },
    learn_id_form=_learn_id_form,
    always={
        "google_project.project_id": "{project}",
        "google_project.id": "projects/{project_id}",
        "google_folder.id google_folder.name": "folders/{folder_id}",
        "google_storage_bucket.id google_iam_role.id": "{name}",
        "google_service_account.id google_service_account.name": "projects/{project}/serviceAccounts/{email}",
        "google_kms_crypto_key.id": "{key_ring}/cryptoKeys/{name}",
        "google_kms_crypto_key.primary.name": "{id}/cryptoKeyVersions/1",
        "google_container_cluster.id": "projects/{project}/locations/{location}/clusters/{name}",
        "google_secret_manager_secret.name": "projects/{project_number}/secrets/{secret_id}",
        "google_secret_manager_secret_version.id google_secret_manager_secret_version.name": "{secret}/versions/1",
        "google_project_service.id": "{project}/{service}",
        "google_storage_bucket_object.id": "{bucket}-{name}",
        "google_project_iam_custom_role.id google_project_iam_custom_role.name": "projects/{project}/roles/{role_id}",
        "google_organization_iam_custom_role.id google_organization_iam_custom_role.name": (
            "organizations/{org_id}/roles/{role_id}"
        ),
        "google_service_account_key.id google_service_account_key.name": "{service_account_id}/keys/{hex:.40}",
        "google_tags_tag_key.name google_tags_tag_value.name": "{digits:.15}",
        "google_compute_shared_vpc_host_project.id": "{project}",
        "*_iam_member.id *_iam_binding.id *_iam_policy.id": _grant_id,
        "*.id": (_id, _collection_id),
        "*.name": ("{prefix}{digits:.26}", "terraform-{digits:.20}"),
        "*.project": "{project}",
        "*.region": "{region}",
        "*.zone": "{zone}",
    },
    guesses={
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
        "network": _COMPUTE + "/global/networks/mock-{hex:.8}",
        "subnetwork subnetworks_self_link": _COMPUTE + "/regions/{region}/subnetworks/mock-{hex:.8}",
        "kms_key_name": "projects/{project}/locations/{location}/keyRings/mock/cryptoKeys/mock-{hex:.8}",
        "*.self_link *.self_link_unique *.self_link_with_id": _self_link,
        "instance_group instance_group_url *instance_group_url": _COMPUTE + "/zones/{zone}/instanceGroups/{name}",
        "google_compute_zones.names": _zones,
        "google_compute_regions.names": ["us-central1", "us-east1", "europe-west1"],
        "email email_address *_email service_account *service_account_id": (
            "{account_id}@{project}.iam.gserviceaccount.com",
            "mock-{hex:.8}@{project}.iam.gserviceaccount.com",
        ),
        "member writer_identity": ("serviceAccount:{email}", "serviceAccount:{email_address}"),
        "google_project.number project_number": "{project_number}",
        "unique_id numeric_id folder_id org_id generated_id instance_id network_id address_id": "{digits:.12}",
        "number generation": "{digits:.12}",
        "connection_name": "{project}:{region}:{name}",
        "gateway_address gateway_ipv4 endpoint": "203.0.113.{octet}",
        "*_master_version *_node_version master_version default_cluster_version": "1.33.0-gke.1000",
    },
)
