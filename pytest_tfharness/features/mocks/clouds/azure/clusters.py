"""What Azure reports of a Kubernetes cluster."""

import base64
import json
from collections.abc import Mapping

from pytest_tfharness.features.mocks.clouds.azure.rows import Fields, blocks, of
from pytest_tfharness.features.mocks.clouds.table import Form

VERSION = "1.33.0"


def _login(fields: Fields) -> dict[str, str]:
    """`kube_config` and `kube_config_raw` tell the same."""
    role = "clusterAdmin" if "admin" in fields["attribute"] else "clusterUser"

    def secret(*origin: str) -> str:
        return base64.b64encode(fields["hex_of"](fields["id"], *origin)[:32].encode()).decode()

    return {
        "host": f"https://{fields['fqdn']}:443",
        "username": f"{role}_{fields['resource_group_name']}_{fields['name']}",
        "password": secret(role, "password"),
        "client_certificate": secret(role, "certificate"),
        "client_key": secret(role, "key"),
        "cluster_ca_certificate": secret("authority"),
    }


def _login_file(fields: Fields) -> str:
    """JSON is YAML too."""
    login, name = _login(fields), fields["name"]
    cluster = {"server": login["host"], "certificate-authority-data": login["cluster_ca_certificate"]}
    user = {
        "client-certificate-data": login["client_certificate"],
        "client-key-data": login["client_key"],
        "token": login["password"],
    }
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": login["username"], "user": user}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": login["username"]}}],
            "current-context": name,
        }
    )


def _has_admin_login(fields: Fields) -> bool:
    known = fields["known"]
    with_entra = blocks(known, "azure_active_directory_role_based_access_control")
    return bool(with_entra) and known.get("local_account_disabled") is not True


def _offered_version(fields: Fields) -> str:
    """One that starts with the prefix that was asked for."""
    prefix = fields["known"].get("version_prefix") or ""
    if VERSION.startswith(prefix):
        return VERSION
    parts = prefix.rstrip(".").split(".")
    return ".".join(parts + ["0"] * (3 - len(parts)))


ONLY_IF: Mapping[str, Form] = of(
    "kubernetes_cluster",
    kube_admin_config=_has_admin_login,
    kube_admin_config_raw=_has_admin_login,
    private_fqdn=lambda fields: fields["known"].get("private_cluster_enabled") is True,
)

COMPUTED: Mapping[str, Form] = {
    **of(
        "kubernetes_cluster",
        fqdn=("{dns_prefix}-{hex:.8}.hcp.{place}.azmk8s.io", "{name}-{hex:.8}.hcp.{place}.azmk8s.io"),
        private_fqdn="{name}-{hex:.8}.{uuid}.privatelink.{place}.azmk8s.io",
        oidc_issuer_url="https://{place}.oic.prod-aks.azure.com/{tenant_id}/{uuid}/",
        kube_config=lambda fields: [_login(fields)],
        kube_admin_config=lambda fields: [_login(fields)],
        kube_config_raw=_login_file,
        kube_admin_config_raw=_login_file,
        node_resource_group_id="/subscriptions/{subscription_id}/resourceGroups/{node_resource_group}",
    ),
    **of(
        "kubernetes_service_versions",
        default_version=_offered_version,
        latest_version=_offered_version,
        versions=lambda fields: [_offered_version(fields)],
    ),
}
