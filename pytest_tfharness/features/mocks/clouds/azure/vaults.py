"""The keys, secrets and certificates of a key vault."""

import base64
import re
from collections.abc import Mapping

from pytest_tfharness.features.mocks.clouds.azure.ids import VAULT
from pytest_tfharness.features.mocks.clouds.azure.rows import Fields, of
from pytest_tfharness.features.mocks.clouds.table import Form

_ITEMS = "key_vault_certificate key_vault_certificate_data key_vault_key key_vault_secret"


def _path(fields: Fields) -> str:
    return f"/{fields['type'].split('_')[3]}s/{fields['name']}"


def _ssh_key(fields: Fields) -> str:
    """The provider parses a machine's key, and wants RSA of 2048 bits. Nobody has the private half of this one."""
    modulus = bytes.fromhex(f"00c0{(fields['hex'] * 8)[:508]}01")
    parts = (len(part).to_bytes(4, "big") + part for part in (b"ssh-rsa", b"\x01\x00\x01", modulus))
    return f"ssh-rsa {base64.b64encode(b''.join(parts)).decode()}"


def _secret(fields: Fields) -> str:
    """Most are passwords, for which Azure wants several kinds of character."""
    is_ssh_key = re.search("ssh.*pub|pub.*(ssh|key)", fields["name"], re.IGNORECASE)
    return _ssh_key(fields) if is_ssh_key else f"Mock-1-{fields['hex'][:12]}"


ALWAYS: Mapping[str, Form] = of(
    _ITEMS, id=lambda fields: f"{VAULT.format_map(fields)}{_path(fields)}/{fields['version']}"
)

COMPUTED: Mapping[str, Form] = {
    **of(
        _ITEMS,
        version="{hex:.32}",
        versionless_id=lambda fields: VAULT.format_map(fields) + _path(fields),
        resource_id="{resource_versionless_id}/versions/{version}",
        resource_versionless_id=lambda fields: fields["key_vault_id"] + _path(fields),
    ),
    **of(
        "key_vault_certificate",
        certificate_data="{HEX}",
        resource_manager_id="{resource_manager_versionless_id}/versions/{version}",
        resource_manager_versionless_id=lambda fields: fields["key_vault_id"] + _path(fields),
        secret_id="{versionless_secret_id}/{version}",
        versionless_secret_id=VAULT + "/secrets/{name}",
    ),
    **of("key_vault_key", public_key_openssh=_ssh_key),
    **of("key_vault_managed_hardware_security_module_key", versioned_id="{id}/{hex:.32}"),
    **of("key_vault_secret", value=_secret),
    **of("ssh_public_key", public_key=_ssh_key),
    "*key_vault_key_id key_vault_key_url": "https://mock.vault.azure.net/keys/mock{hex:.8}/{hex:.32}",
    "*key_vault_secret_id key_vault_certificate_id": "https://mock.vault.azure.net/secrets/mock{hex:.8}/{hex:.32}",
}
