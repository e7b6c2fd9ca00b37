"""What shows whom a provider logs in as, where that is in a file and not in its block or its variables."""

from __future__ import annotations

import base64
import configparser
import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from pytest_tfharness.debug import swallowed


class Role(StrEnum):
    """What a setting does. A difference in any of them means that the settings are not shown to be the same."""

    # It says where the provider connects.
    AIM = "aim"
    # It does so if it was there at first. One that is newly set may be there for something else.
    PIN = "pin"
    # A credential. Another one may be for the same account.
    KEY = "key"
    # It may have a say, but is not known to.
    HINT = "hint"
    # A login that we cannot see.
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Setting:
    value: str
    role: Role


Logins = dict[str, Setting]

# Such a login, as that of the machine's own role, is taken to stay the same only for as long as this process lives.
_UNSEEN = Setting(os.urandom(16).hex(), Role.UNKNOWN)
_LARGEST = 5_000_000
# An AWS key that was issued since 2019 has its account's number in it, in base 32.
_AWS_KEY = re.compile(r"A[KS]IA([Q-Z2-7][A-Z2-7]{15})")
_WHOSE_PROFILE = ("aws_access_key_id", "role_arn", "sso_account_id")
_OF_PROFILE = (*_WHOSE_PROFILE, "source_profile", "credential_process", "region")


def account_of_key(key: str) -> str:
    """The number of the account that the id of an AWS key shows. Empty for any other text."""
    found = _AWS_KEY.fullmatch(key)
    return str(int.from_bytes(base64.b32decode(found[1])[:6]) >> 7) if found else ""


def content_of(path: str, env: Mapping[str, str]) -> str:
    """The text of the file at `path`, or nothing. A relative path is not read: each process has a folder of its own."""
    with swallowed(OSError, ValueError):
        file = Path(re.sub(r"^~(?=/)", lambda _: env.get("HOME", "~"), path))
        if file.is_absolute() and os.path.isfile(file) and file.stat().st_size <= _LARGEST:
            return file.read_text("utf-8-sig", "replace")
    return ""


def logins(
    providers: Collection[str],
    unseen: Collection[str],
    arguments: Mapping[str, str],
    env: Mapping[str, str],
    *,
    of_programs: bool,
) -> Logins:
    """`unseen` are providers whose login is known to be out of our sight. A program may use any login that shows."""
    found = {f"the login of {provider}": _UNSEEN for provider in unseen}
    for names, read in (
        (("aws", "awscc"), _aws),
        (("azurerm", "azuread", "azapi"), _azure),
        (("google", "google-beta"), _google),
        (("kubernetes", "helm", "kubectl"), _kubernetes),
        (("vault",), _vault),
    ):
        if any(name in providers for name in names):
            found |= read(arguments, env)
        elif of_programs:
            found |= {name: shown for name, shown in read(arguments, env).items() if shown is not _UNSEEN}
    return found


def _aws(arguments: Mapping[str, str], env: Mapping[str, str]) -> Logins:
    files = configparser.RawConfigParser(strict=False)
    for path in (
        arguments.get("shared_config_files") or env.get("AWS_CONFIG_FILE", "~/.aws/config"),
        arguments.get("shared_credentials_files") or env.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
    ):
        with swallowed(configparser.Error):
            files.read_string(content_of(path, env))
    name = arguments.get("profile") or env.get("AWS_PROFILE") or env.get("AWS_DEFAULT_PROFILE") or "default"
    profile = {key: value for at in (f"profile {name}", name) if at in files for key, value in files[at].items()}
    services = f"services {profile.get('services')}"
    endpoints = [profile.get("endpoint_url", ""), *(files[services].values() if services in files else ())]
    found = {"its profile's endpoint_url": Setting(" ".join(endpoints), Role.AIM)} if any(endpoints) else {}
    has_keys = "access_key" in arguments or ("AWS_ACCESS_KEY_ID" in env and "profile" not in arguments)
    for key in ("region",) if has_keys else _OF_PROFILE:
        if key in profile:
            found[f"its profile's {key}"] = Setting(account_of_key(profile[key]) or profile[key], Role.HINT)
    has_role = "assume_role.role_arn" in arguments or {"AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"} <= env.keys()
    if not (has_keys or has_role or profile.keys() & _WHOSE_PROFILE):
        found["the account of its AWS login"] = _UNSEEN
    return found


def _azure(arguments: Mapping[str, str], env: Mapping[str, str]) -> Logins:
    # A subscription belongs to one tenant.
    if "subscription_id" in arguments or "ARM_SUBSCRIPTION_ID" in env:
        return {}
    if "tenant_id" in arguments or "ARM_TENANT_ID" in env:
        unseen = {}
    else:
        unseen = {"the subscription of its Azure login": _UNSEEN}
    with swallowed(ValueError, LookupError, TypeError, AttributeError):
        profile = json.loads(content_of(f"{env.get('AZURE_CONFIG_DIR', '~/.azure')}/azureProfile.json", env) or "{}")
        for subscription in profile.get("subscriptions", ()):
            if subscription.get("isDefault"):
                return {"the current subscription of az": Setting(str(subscription["id"]), Role.PIN)}
    return unseen


def _google(arguments: Mapping[str, str], env: Mapping[str, str]) -> Logins:
    folder, found = env.get("CLOUDSDK_CONFIG", "~/.config/gcloud"), {}
    active = env.get("CLOUDSDK_ACTIVE_CONFIG_NAME") or content_of(f"{folder}/active_config", env).strip() or "default"
    if configuration := content_of(f"{folder}/configurations/config_{active}", env):
        found["the current configuration of gcloud"] = Setting(configuration, Role.HINT)
    given = ("CREDENTIALS", "APPLICATION_CREDENTIALS", "CLOUD_KEYFILE_JSON", "OAUTH_ACCESS_TOKEN")
    if not {"credentials", "access_token"} & arguments.keys() and not any(f"GOOGLE_{name}" in env for name in given):
        login = content_of(f"{folder}/application_default_credentials.json", env)
        found["its Google login"] = Setting(login, Role.HINT) if login else _UNSEEN
    return found


def _kubernetes(arguments: Mapping[str, str], env: Mapping[str, str]) -> Logins:
    """`kubectl config use-context` aims a provider elsewhere, and changes none of its arguments."""
    paths = [value for name, value in arguments.items() if "config_path" in name]
    for name in ("KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS", "KUBECONFIG"):
        paths += env.get(name, "").split(os.pathsep)
    texts = [content_of(path, env) for path in paths]
    found = {}
    if any(path and not text for path, text in zip(paths, texts, strict=True)):
        found["the cluster of its kubeconfig"] = _UNSEEN
    if servers := [server for text in texts for server in re.findall(r'\bserver"?:\s*(\S+)', text)]:
        found["the servers in its kubeconfig"] = Setting(" ".join(servers), Role.HINT)
    is_pinned = any(name.endswith("config_context") for name in arguments) or env.get("KUBE_CTX")
    contexts = [context for text in texts for context in re.findall(r'current-context"?:\s*(\S+)', text)]
    if contexts and not is_pinned:
        found["the current context in its kubeconfig"] = Setting(contexts[0], Role.PIN)
    return found


def _vault(arguments: Mapping[str, str], env: Mapping[str, str]) -> Logins:
    if "token" in arguments or "VAULT_TOKEN" in env:
        return {}
    token = content_of("~/.vault-token", env)
    return {"the token of its Vault login": Setting(token, Role.HINT) if token else _UNSEEN}
