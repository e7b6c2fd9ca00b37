"""An environment and a home folder with no credentials in them.

The missing network is what keeps a program from the account. This keeps it from copying a key into a state or a log,
and from rewriting a file such as the user's kubeconfig with made-up values.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from pytest_tfharness.config.files import names_in

# All the variables of these tools are withheld, apart from those that are known to say only where things are.
_OF_A_CLOUD = re.compile(
    r"(?:AWS|GOOGLE|GCLOUD|GCP|CLOUDSDK|ARM|AZURE|OCI|OS|ALICLOUD|VAULT|CONSUL|NOMAD|HELM|TFE|TF_TOKEN|TF_HTTP)_|KUBE"
)
_ONLY_A_PLACE = re.compile(r"_(?:REGION|ZONE|LOCATION|PROJECT(?:_ID)?|ADDR|ENDPOINT_URL\w*|METADATA_DISABLED)$")
_CREDENTIAL = re.compile(
    r"SECRET|TOKEN|PASSW|PASSPHRASE|CREDENTIAL|KEY(?:_|$)|(?:^|_)(?:O?AUTH|CREDS|JWT|PASS|PAT)(?:_|$)"
)
_URL_WITH_PASSWORD = re.compile(r"://[^/@\s]*:[^/@\s]+@")
# The stack's own inputs, and the engine's settings.
_FOR_THE_ENGINE = ("TF_VAR_", "TF_CLI_", "TF_ENCRYPTION", "TF_REATTACH_")
# By their paths from the home folder.
_CREDENTIAL_FILES = (
    *(".aliyun", ".aws", ".azure", ".boto", ".databrickscfg", ".docker", ".git-credentials", ".gsutil", ".kube"),
    *(".netrc", ".oci", ".pgpass", ".s3cfg", ".terraform.d/credentials.tfrc.json", ".vault-token"),
    *(f".config/{name}" for name in ("doctl", "gcloud", "gh", "hcloud", "openstack")),
)


def credentials_in(env: Mapping[str, str], given: Collection[str]) -> set[str]:
    """The names to withhold. One that the test has `given` in `env=` is for the stack, unless it is a cloud's."""

    def is_credential(name: str, value: str) -> bool:
        if name.startswith(_FOR_THE_ENGINE):
            return False
        if _OF_A_CLOUD.match(name):
            return not _ONLY_A_PLACE.search(name)
        return name not in given and bool(_CREDENTIAL.search(name.upper()) or _URL_WITH_PASSWORD.search(value))

    return {name for name, value in env.items() if is_credential(name, value)}


def has_credentials(home: Path) -> bool:
    return any(os.path.lexists(home / path) for path in _CREDENTIAL_FILES)


def imitate_home(home: Path, imitation: Path, hidden: Iterable[str] = _CREDENTIAL_FILES) -> None:
    """Make a folder with a link to all else that `home` has, so that programs find their settings and packages."""
    imitation.mkdir(mode=0o700)
    steps = [path.partition("/") for path in hidden]
    for name in names_in(home):
        below = [rest for first, _, rest in steps if first == name]
        if not below:
            (imitation / name).symlink_to(home / name)
        elif all(below):
            imitate_home(home / name, imitation / name, below)
