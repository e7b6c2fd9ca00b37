"""The types of the vault provider that overwrite a secret, a policy or a role."""

from __future__ import annotations

from pytest_tfharness.resource_types.facts import ProviderFacts, found_by

MOUNT = "vault_mount.path"
AUTH = "vault_auth_backend.path"

FACTS = ProviderFacts(
    overwrites={
        "vault_approle_auth_backend_role": found_by("auth/{backend}/role/{role_name}", backend=AUTH),
        "vault_generic_secret": found_by("{path}"),
        "vault_jwt_auth_backend_role": found_by(
            "auth/{backend}/role/{role_name}", backend=(AUTH, "vault_jwt_auth_backend.path")
        ),
        "vault_kubernetes_auth_backend_role": found_by("auth/{backend}/role/{role_name}", backend=AUTH),
        "vault_kv_secret": found_by("{path}"),
        "vault_kv_secret_v2": found_by("{mount}/data/{name}", mount=MOUNT),
        "vault_pki_secret_backend_role": found_by("{backend}/roles/{name}", backend=MOUNT),
        "vault_policy": found_by("{name}", unset="policy"),
        "vault_token_auth_backend_role": found_by("auth/token/roles/{role_name}"),
        "vault_transit_secret_backend_key": found_by("{backend}/keys/{name}", backend=MOUNT),
    }
)
