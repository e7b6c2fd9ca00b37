"""Whether a sweep's environment points the providers where the test's did.

The environment is never stored. The journal has the names of the variables that matter, with a salted
hash of each value; for credentials, which rotate and must not be guessable, it has only the name.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Mapping

from pytest_tfharness.model.secrets import is_secret_name

_WELL_KNOWN = (
    *("AWS_", "GOOGLE_", "GCLOUD_", "CLOUDSDK_", "ARM_", "AZURE_", "KUBE", "HELM_", "VAULT_", "CONSUL_"),
    *("NOMAD_", "OS_AUTH", "PGHOST", "PGPORT", "TF_HTTP_", "TF_VAR_", "TF_WORKSPACE", "TF_ENCRYPTION"),
)
# These match by their prefix, and differ between any two machines or CI jobs without meaning anything.
_NOISE = re.compile(
    r"CA_BUNDLE|CA_CERTS|_TOKEN_FILE$|_SESSION_NAME$|_EXPIRATION$|_METADATA_DISABLED$|_PAGER$|_EXECUTION_ENV$"
    r"|^KUBERNETES_(SERVICE_)?PORT|^AWS_CONTAINER_|^AZURE_(EXTENSION|HTTP_USER)|^GITHUB_(?!TOKEN|OWNER|BASE)"
    r"|^GITLAB_(?!TOKEN|BASE)|^(PYTEST|TFH|TF_LOG|TF_REATTACH|TF_CLI_|COV_CORE|COVERAGE)"
    r"|^(PATH|HOME|PWD|OLDPWD|TMPDIR|LANG|LC_\w+|TERM|COLUMNS|LINES|SHLVL|USER|_)$"
)
_PRESENT = "present"


def fingerprint(
    env: Mapping[str, str], chosen: Collection[str], providers: Collection[str], salt: str
) -> dict[str, str]:
    """`chosen` are the names that the test set itself, or that its configuration mentions."""
    prefixes = (*_WELL_KNOWN, *(f"{address.rpartition('/')[2].upper()}_" for address in providers))
    return {
        name: _mark(name, value, salt)
        for name, value in env.items()
        if (name in chosen or name.startswith(prefixes) or "ENDPOINT" in name) and not _NOISE.search(name)
    }


def mismatches(recorded: Mapping[str, str], env: Mapping[str, str], salt: str) -> list[str]:
    """A phrase for each variable that is now missing, changed, or newly set to redirect a provider."""
    found = [
        f"{name} is missing" if name not in env else f"{name} has changed"
        for name, mark in sorted(recorded.items())
        # Teardown selects each named workspace itself.
        if name != "TF_WORKSPACE" and (name not in env or _mark(name, env[name], salt) != mark)
    ]
    redirecting = re.compile(r"ENDPOINT|_PROFILE$|_REGION$|_ADDR$|_PROJECT$|_SUBSCRIPTION_ID$|^KUBE_?CONFIG")
    added = (name for name in fingerprint(env, (), (), salt) if name not in recorded)
    return found + [f"{name} was not set then" for name in sorted(added) if redirecting.search(name)]


def _mark(name: str, value: str, salt: str) -> str:
    if is_secret_name(name) or name.endswith("ACCESS_KEY_ID"):
        return _PRESENT
    return hashlib.sha256(f"{salt}\0{name}\0{value}".encode("utf-8", "surrogateescape")).hexdigest()[:24]
