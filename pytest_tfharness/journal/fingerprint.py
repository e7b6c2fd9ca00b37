"""Whether the environment of a sweep, or of a run that reuses a workspace, points the providers where the test's did.

The environment is never stored. The journal has the names of the variables that matter, with a salted
hash of each value; for credentials, which rotate and must not be guessable, it has only the name.
Only a workspace that is to be reused has a hash of those too, which is short and slow to compute.
"""

from __future__ import annotations

import base64
import functools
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
_REDIRECTING = re.compile(r"ENDPOINT|_PROFILE$|_REGION$|_ADDR$|_PROJECT$|_SUBSCRIPTION_ID$|^KUBE_?CONFIG")
_PRESENT = "present"
# A key of a temporary AWS session. Its account's number is in it, in base 32.
_SESSION_KEY = re.compile(r"ASIA([Q-Z2-7][A-Z2-7]{15})")
_OF_SESSION = ("AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN")


def mentioned_in(text: str) -> set[str]:
    """A provisioner's `$NAME` can aim it as surely as a provider's own variable."""
    return set(re.findall(r"\$\{?([A-Z][A-Z0-9_]+)", text))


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
    added = (name for name in fingerprint(env, (), (), salt) if name not in recorded)
    return found + [f"{name} was not set then" for name in sorted(added) if redirects(name)]


def redirects(name: str) -> bool:
    return bool(_REDIRECTING.search(name)) and not _NOISE.search(name)


def with_credentials(
    env: Mapping[str, str], chosen: Collection[str], providers: Collection[str], salt: str
) -> dict[str, str]:
    """For reuse. The stack's own variables are left out, since a change to one is the difference to apply."""
    names = [name for name in fingerprint(env, chosen, providers, salt) if not name.startswith("TF_VAR_")]
    if _SESSION_KEY.fullmatch(env.get("AWS_ACCESS_KEY_ID", "")):
        names = [name for name in names if name not in _OF_SESSION]
    return {name: credential_mark(name, env[name], salt) for name in names}


def changed_credentials(recorded: Mapping[str, str], env: Mapping[str, str], salt: str) -> list[str]:
    """As `mismatches`, for what `with_credentials` gave."""
    now = with_credentials(env, recorded, (), salt)
    found = [f"{name} is missing" for name in sorted(recorded) if name not in env]
    found += [f"{name} has changed" for name in sorted(now) if recorded.get(name, now[name]) != now[name]]
    added = [name for name in sorted(now) if name not in recorded and (redirects(name) or _is_credential(name))]
    return found + [f"{name} was not set then" for name in added]


@functools.lru_cache(maxsize=256)
def credential_mark(name: str, value: str, salt: str) -> str:
    if key := _SESSION_KEY.fullmatch(value):
        value = str(int.from_bytes(base64.b32decode(key[1])[:6]) >> 7)
    if not _is_credential(name):
        return _mark(name, value, salt)
    return hashlib.scrypt(value.encode("utf-8", "surrogateescape"), salt=salt.encode(), n=2**12, r=8, p=1).hex()[:8]


def _is_credential(name: str) -> bool:
    return is_secret_name(name) or name.endswith("ACCESS_KEY_ID")


def _mark(name: str, value: str, salt: str) -> str:
    if _is_credential(name):
        return _PRESENT
    return hashlib.sha256(f"{salt}\0{name}\0{value}".encode("utf-8", "surrogateescape")).hexdigest()[:24]
