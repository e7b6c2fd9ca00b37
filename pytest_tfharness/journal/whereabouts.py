"""Which account each object of a workspace is in, as far as its provider's settings show.

Aimed at another account or region, a provider reports an object as gone and the engine forgets it, or it finds another
party's object of the same name. Only digests are stored: a line for each object, with the settings that reached it.
"""

from __future__ import annotations

import configparser
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.journal import fingerprint
from pytest_tfharness.model.secrets import is_secret_name
from pytest_tfharness.model.values import digest

WHEREABOUTS_FILE = "whereabouts.jsonl"
Marks = Mapping[str, str]

_FORMAT = 1
_HARMLESS = re.compile(
    r"^(?:default_tags|ignore_|default_labels|features|skip_|batching|experiments|debug)"
    r"|attribution|retr(?:y|ies)|timeout|user_agent|session_name|duration|registration|path_style|fips|dualstack|insecure|proxy"
)
# Beside one of these, a token or a password only lets the provider in, and may be a new one in each run.
_SAYS_WHERE = re.compile(r"(?:^|\.)(?:host|address|endpoint|url|project|subscription_id|owner|access_key)$")
_OF_AWS_PROFILE = ("aws_access_key_id", "role_arn", "sso_account_id", "source_profile", "credential_process", "region")


class Whereabouts:
    """With no `file`, it is for objects that last no longer than one command."""

    def __init__(self, file: Path | None, salt: str, *, reused: bool = True) -> None:
        self._file = file
        self._reused = reused
        self._salt = salt
        self._known: dict[str, list[Marks]] = {}
        for line in file.read_bytes().splitlines() if file and file.exists() else ():
            # A kill can tear the last line.
            with swallowed(ValueError):
                record = json.loads(line)
                self._known.setdefault(record["object"], []).append(record["marks"])
        self._from_earlier_runs = set(self._known if reused else ())

    def marks(self, provider: str, block: Mapping[str, Any], env: Mapping[str, str]) -> Marks:
        """`block` has the provider's arguments."""
        settings = {name: value for name, value in _leaves(block, "") if not _HARMLESS.search(name)}
        if not self._reused or any(map(_SAYS_WHERE.search, settings)):
            settings = {n: value for n, value in settings.items() if n == "access_key" or not _is_credential(n)}
        settings |= _from_kubeconfig(settings, env)
        if provider.endswith(("/aws", "/awscc")):
            settings |= _from_aws_profile(settings, env)
        settings |= {name: value for name, value in env.items() if fingerprint.redirects(name)}
        return {name: fingerprint.credential_mark(name, value, self._salt) for name, value in settings.items()}

    def differences(self, identity: object, marks: Marks) -> list[str]:
        """The names of the settings that have changed since this object was reached, if it ever was."""
        known = self._known.get(digest([self._salt, identity]), ())
        differing = [sorted(n for n in {**was, **marks} if was.get(n) != marks.get(n)) for was in known]
        return min(differing, key=len, default=[])

    def is_from_earlier_run(self, identity: object) -> bool:
        return digest([self._salt, identity]) in self._from_earlier_runs

    def note(self, identity: object, marks: Marks) -> None:
        key = digest([self._salt, identity])
        if marks not in self._known.setdefault(key, []):
            self._known[key].append(marks)
            if self._file:
                with swallowed(OSError), self._file.open("a") as file:
                    file.write("\n" + json.dumps({"version": _FORMAT, "object": key, "marks": marks}))


def _leaves(value: object, path: str) -> Iterator[tuple[str, str]]:
    """A block that stands alone is a list of one, and goes by its name only."""
    if isinstance(value, Mapping):
        for name, member in value.items():
            yield from _leaves(member, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, f"{path}[{index}]" if index else path)
    elif value not in (None, ""):
        yield path, str(value)


def _is_credential(name: str) -> bool:
    return is_secret_name(name) or name.endswith("client_certificate")


def _text(path: str, env: Mapping[str, str]) -> str:
    with swallowed(OSError, ValueError):
        return Path(re.sub(r"^~(?=/)", lambda _: env.get("HOME", "~"), path)).read_text("utf-8-sig", "replace")
    return ""


def _from_kubeconfig(settings: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    """`kubectl config use-context` aims a provider elsewhere, and changes none of its arguments."""
    if any(name.endswith("config_context") for name in settings) or env.get("KUBE_CTX"):
        return {}
    paths = [value for name, value in settings.items() if "config_path" in name]
    paths += [
        path for name in ("KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS") for path in env.get(name, "").split(os.pathsep)
    ]
    chosen = [found for path in paths for found in re.findall(r'current-context"?:\s*(\S+)', _text(path, env))]
    return {"the current context in its kubeconfig": chosen[0]} if chosen else {}


def _from_aws_profile(settings: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    if "access_key" in settings:
        return {}
    if "AWS_ACCESS_KEY_ID" in env and "profile" not in settings:
        return {"AWS_ACCESS_KEY_ID": env["AWS_ACCESS_KEY_ID"]}
    profile, files = (
        settings.get("profile") or env.get("AWS_PROFILE", "default"),
        configparser.RawConfigParser(strict=False),
    )
    for path in (
        settings.get("shared_config_files") or env.get("AWS_CONFIG_FILE", "~/.aws/config"),
        settings.get("shared_credentials_files") or env.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
    ):
        with swallowed(configparser.Error):
            files.read_string(_text(path, env))
    sections = [files[name] for name in (f"profile {profile}", profile) if name in files]
    return {f"its profile's {key}": found[key] for found in sections for key in _OF_AWS_PROFILE if key in found}
