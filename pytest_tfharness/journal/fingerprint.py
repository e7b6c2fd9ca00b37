"""The one comparison: are these settings shown to be the same as those that reached an object?

Settings are the environment, a provider's block, and the logins that a provider finds in files. Each one that could be
read counts, unless it is listed here as harmless. No value is stored: a fingerprint has each setting's name, its role,
and 32 bits of a salted hash.
"""

from __future__ import annotations

import functools
import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pytest_tfharness.journal.logins import Role, Setting, account_of_key, content_of, logins
from pytest_tfharness.model.secrets import is_secret_name
from pytest_tfharness.model.values import digest

Fingerprint = Mapping[str, str]

# Stands among the readers for provisioners, hooks and real backends, which may use any cloud's variables.
PROGRAMS = "*"
# A fingerprint lists its readers under this name. Those of release 0.1 lack it.
_READERS = "(read by)"

_AWS = ("AWS_", "TF_AWS_")
_AZURE = ("ARM_", "AZURE_")
_GOOGLE = ("GOOGLE_", "GCLOUD_", "CLOUDSDK_", "GCE_METADATA_")
# A cluster's credentials often come from its cloud's own program.
_KUBERNETES = ("KUBE", "HELM_", *_AWS, *_AZURE, *_GOOGLE)
# How the names start that each of these providers reads. Any other provider may read any variable.
_READS = {
    **dict.fromkeys(("aws", "awscc"), _AWS),
    **dict.fromkeys(("azurerm", "azuread", "azapi"), _AZURE),
    **dict.fromkeys(("google", "google-beta"), _GOOGLE),
    **dict.fromkeys(("kubernetes", "helm", "kubectl"), _KUBERNETES),
    "consul": ("CONSUL_",),
    "http": (),
    "nomad": ("NOMAD_",),
    "vault": ("VAULT_", "TERRAFORM_VAULT_"),
}
_OF_CLOUDS = (*(start for starts in _READS.values() for start in starts), "OS_AUTH", "PGHOST", "PGPORT")
_OF_THE_ENGINE = ("TF_HTTP_", "TF_VAR_", "TF_WORKSPACE", "TF_ENCRYPTION")

# These differ between any two shells, machines or CI jobs, and lead nowhere else.
_HARMLESS_VARIABLE = re.compile(
    r"CA_BUNDLE|CA_?CERT|CA_?INFO|^SSL_CERT_|_(?:SESSION_NAME|EXPIRATION|METADATA_DISABLED|PAGER|EXECUTION_ENV)$"
    r"|_(?:MAX_ATTEMPTS|MAX_RETRIES|RETRY_MODE|TIMEOUT|USER_AGENT|DEFAULT_OUTPUT|DEBUG|LOG_LEVEL)$"
    # Other settings say whose token or keys these files hold.
    r"|_(?:WEB_IDENTITY|FEDERATED|OIDC)_TOKEN_FILE|^AWS_SHARED_CREDENTIALS_FILE$|^AWS_CONTAINER_"
    r"|^KUBERNETES_(?:SERVICE_)?PORT|^AZURE_(?:EXTENSION|HTTP_USER)|^AWS_(?:CLI_|SDK_UA_)|^CLOUDSDK_(?:PYTHON|ROOT)"
    r"|^GITHUB_(?!TOKEN|OWNER|BASE_URL|ORGANIZATION|APP_)|^GITLAB_(?!TOKEN|BASE)|^(?:CI|RUNNER|ACTIONS)(?:_|$)"
    r"|^(?:PYTEST|PYTHON|TFH|TOX_|COV_CORE|COVERAGE|VIRTUAL_ENV|CONDA_|PIP_|UV_|GIT_CONFIG_PARAMETERS)"
    r"|^TF_(?:LOG|REATTACH|CLI_|INPUT$|IN_AUTOMATION$|PLUGIN_CACHE)|^(?:CHECKPOINT_DISABLE|GOGC)$"
    r"|^(?:LC_|TERM|TMUX|ITERM_|VSCODE_|XDG_(?:SESSION|RUNTIME)|DBUS_|SSH_(?:AGENT|AUTH|CLIENT|CONNECTION|TTY))"
    r"|^(?:PATH|HOME|PWD|OLDPWD|TMPDIR|LANG|COLUMNS|LINES|SHLVL|SHELL|USER|LOGNAME|HOSTNAME|EDITOR|VISUAL|_)$"
    r"|^(?:DISPLAY|WINDOWID|COLORTERM|LS_COLORS|NO_COLOR|FORCE_COLOR|PAGER|PS1)$"
)
_HARMLESS_ARGUMENT = re.compile(
    r"^(?:default_tags|ignore_|default_labels|features|skip_|batching|experiments|debug)"
    r"|attribution|retr(?:y|ies)|timeout|user_agent|session_name|duration|registration|path_style|fips|dualstack|insecure"
)
_CREDENTIAL = re.compile(r"SECRET|TOKEN|PASSW|CREDENTIAL|CLIENT_CERT|(?:^|[_.])(?:KEY|O?AUTH|JWT|PASS|PAT)(?:_|$)")
_A_PLACE = re.compile(r"ENDPOINT|HOST|ADDR|URL|URI$|SERVER|PROXY")
_LOOPBACK = re.compile(r"localhost|127\.\d+\.\d+\.\d+|\[::1\]")
_VARIABLE = re.compile(r"\w+")
# The key's id says whose these are.
_OF_AN_AWS_KEY = {"AWS_SECRET_ACCESS_KEY": "AWS_ACCESS_KEY_ID", "secret_key": "access_key"}
_OF_AN_AWS_SESSION = {"AWS_SESSION_TOKEN": "AWS_ACCESS_KEY_ID", "AWS_SECURITY_TOKEN": "AWS_ACCESS_KEY_ID"}
_REDIRECTED_IN_0_1 = re.compile(r"ENDPOINT|_PROFILE$|_REGION$|_ADDR$|_PROJECT$|_SUBSCRIPTION_ID$|^KUBE_?CONFIG")


@dataclass(frozen=True)
class Difference:
    """One reason why two sets of settings are not shown to be the same."""

    name: str
    change: str
    role: Role

    def __str__(self) -> str:
        return f"{self.name} {self.change}"

    @property
    def redirects(self) -> bool:
        """Whether the provider must be taken to be aimed at another place, and not just to have other credentials."""
        return self.role in (Role.AIM, Role.PIN)

    @property
    def is_credential(self) -> bool:
        return self.role == Role.KEY

    @property
    def is_input(self) -> bool:
        """A stack's own variable reaches a provider only through its block, which is compared by itself."""
        return self.name.startswith("TF_VAR_")


class CurrentSettings:
    """The settings that are in force now.

    `readers` are the names of the remote providers, with PROGRAMS. `chosen` are the variables that the test set or that
    its configuration mentions, and `watched` those that count although they are not known to aim anything.
    """

    def __init__(
        self,
        env: Mapping[str, str],
        salt: str,
        readers: Collection[str],
        *,
        chosen: Collection[str] = (),
        watched: Collection[str] = (),
        block: Mapping[str, Any] | None = None,
    ) -> None:
        self._env = env
        self._salt = salt
        self._readers = sorted(set(readers))
        self._chosen = chosen
        self._watched = watched
        self._of_one_provider = block is not None
        self._arguments = dict(_leaves(block or {}, ""))
        self._starts = tuple(
            start
            for reader in self._readers
            for start in (_OF_CLOUDS if reader == PROGRAMS else _READS.get(reader, [f"{reader.upper()}_"]))
        )
        self._unknown = [reader for reader in self._readers if reader not in _READS and reader != PROGRAMS]

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        marks = {name: f"{found.role}:{self._hash(name, found.value)}" for name, found in self._settings.items()}
        return {_READERS: " ".join(self._readers), **marks}

    @cached_property
    def key(self) -> str:
        """Equal for settings that have the same fingerprint."""
        return digest(self.fingerprint)

    def differences(self, recorded: Fingerprint) -> list[Difference]:
        """Empty if these settings are shown to be those that were recorded."""
        found = []
        for name, mark in sorted(recorded.items()):
            # Teardown selects each named workspace itself.
            if name in (_READERS, "TF_WORKSPACE") or self._is_harmless(name):
                continue
            if difference := self._compare(name, mark) if _READERS in recorded else self._compare_with_0_1(name, mark):
                found.append(difference)
        for name, now in sorted(self._settings.items()):
            if name not in recorded and name != "TF_WORKSPACE":
                # Release 0.1 recorded fewer settings, so that one which it lacks may have been there all along.
                is_new = now.role != Role.PIN if _READERS in recorded else _REDIRECTED_IN_0_1.search(name)
                found.append(Difference(name, "was not set then", now.role if is_new else Role.HINT))
        # A secret's mark can follow its key's id, and so change although the secret has not.
        names = {change.name for change in found}
        return [change for change in found if change.redirects or _OF_AN_AWS_KEY.get(change.name) not in names]

    def _compare(self, name: str, mark: str) -> Difference | None:
        then, _, hashed = mark.partition(":")
        role = Role(then)
        if (value := self._value(name)) is None:
            # Without its credential, a provider falls back on whatever login the machine has.
            return Difference(name, "is missing", Role.AIM if role == Role.KEY else role)
        if self._hash(name, value) == hashed:
            return None
        return Difference(name, "is not known" if role == Role.UNKNOWN else "has changed", role)

    def _compare_with_0_1(self, name: str, mark: str) -> Difference | None:
        is_key = is_secret_name(name) or name.endswith("ACCESS_KEY_ID")
        role = Role.HINT if " " in name else Role.KEY if is_key else Role.AIM
        value = self._arguments.get(name, self._env.get(name, self._value(name)))
        if value is None:
            return Difference(name, "is missing", Role.AIM if role == Role.KEY else role)
        if mark == "present":
            return Difference(name, "was not recorded", Role.HINT)
        if value.startswith("ASIA"):
            value = account_of_key(value) or value
        text = f"{self._salt}\0{name}\0{value}".encode("utf-8", "surrogateescape")
        now = _slow_hash(value, self._salt, 2**12) if is_key else hashlib.sha256(text).hexdigest()[:24]
        return None if now == mark else Difference(name, "has changed", role)

    @cached_property
    def _settings(self) -> dict[str, Setting]:
        found = {}
        for name in (*self._env, *self._arguments):
            if not self._is_harmless(name) and (role := self._role(name)):
                found[name] = Setting(self._given(name), role)
        # With no credential of its own in sight, such a provider has found one in a file that we do not know.
        has_key = [name for name in found if _is_credential(name)]
        hidden = [r for r in self._unknown if not any(n in self._arguments or n.startswith(r.upper()) for n in has_key)]
        return found | logins(self._readers, hidden, self._arguments, self._env, of_programs=PROGRAMS in self._readers)

    def _role(self, name: str) -> Role | None:
        """None for a variable that nothing here reads."""
        own = Role.KEY if self._is_key(name) else Role.AIM
        if name in self._arguments or name.startswith(self._starts):
            return own
        if name.startswith(_OF_THE_ENGINE):
            # A provider gets these only through its block.
            return None if self._of_one_provider else Role.KEY if own == Role.KEY else Role.PIN
        if not self._readers:
            return own if name in self._chosen and not name.startswith(_OF_CLOUDS) else None
        reads_all = bool(self._unknown) or PROGRAMS in self._readers
        if name in self._chosen or (reads_all and "ENDPOINT" in name):
            return own
        if self._unknown or name.upper().endswith("_PROXY"):
            to_emulator = _A_PLACE.search(name.upper()) and _LOOPBACK.search(self._env[name])
            return Role.PIN if to_emulator and name.upper() != "NO_PROXY" else Role.HINT
        return Role.HINT if name in self._watched else None

    def _is_key(self, name: str) -> bool:
        """Outside a provider's own settings, a name such as KEY_PREFIX is as likely to say where something is."""
        if name in self._arguments or name.startswith(self._starts):
            return _is_credential(name) and not _A_PLACE.search(name.upper())
        return is_secret_name(name) or name.endswith("ACCESS_KEY_ID")

    def _is_harmless(self, name: str) -> bool:
        if name in _OF_AN_AWS_SESSION:
            return bool(account_of_key(self._env.get(_OF_AN_AWS_SESSION[name], "")))
        if name not in self._arguments:
            return bool(_HARMLESS_VARIABLE.search(name))
        if name == "token" and account_of_key(self._arguments.get("access_key", "")):
            return True
        # A cluster shows the same objects to all whom it lets in.
        names_cluster = {"host", "kubernetes.host"} & self._arguments.keys() and self._starts == _KUBERNETES
        return bool(_HARMLESS_ARGUMENT.search(name) or (names_cluster and _is_credential(name)))

    def _value(self, name: str) -> str | None:
        """A variable that was recorded is compared whether or not it would be recorded now."""
        if name in self._settings:
            return self._settings[name].value
        return self._given(name) if name in self._env else None

    def _given(self, name: str) -> str:
        given = self._arguments if name in self._arguments else self._env
        if not self._is_key(name):
            return given[name]
        key = given.get(_OF_AN_AWS_KEY.get(name, name), "")
        return account_of_key(key) or content_of(given[name], self._env) or given[name]

    def _hash(self, name: str, value: str) -> str:
        # Any value may hold a secret, but there can be a hundred of them to hash.
        return _slow_hash(value, f"{self._salt}\0{name}", 2**12 if _is_credential(name) else 2**7)


def differences(recorded: Fingerprint, env: Mapping[str, str], salt: str) -> list[Difference]:
    """How `env` differs from the fingerprint of a whole workspace, which no provider's block is part of."""
    return CurrentSettings(env, salt, recorded.get(_READERS, PROGRAMS).split()).differences(recorded)


def is_from_0_1(recorded: Fingerprint) -> bool:
    return _READERS not in recorded


def is_of_cloud(name: str) -> bool:
    return name.startswith(_OF_CLOUDS)


def required_variables(recorded: Fingerprint) -> list[str]:
    """The variables without which a sweep does not start."""
    optional = (f"{Role.HINT}:", f"{Role.UNKNOWN}:")
    return [name for name, mark in recorded.items() if _VARIABLE.fullmatch(name) and not mark.startswith(optional)]


def mentioned_in(text: str) -> set[str]:
    """The variables in the text. A provisioner's `$NAME` can aim it as surely as a provider's own variable."""
    return set(re.findall(r"\$\{?([A-Z][A-Z0-9_]+)", text))


@functools.lru_cache(maxsize=4096)
def _is_credential(name: str) -> bool:
    return is_secret_name(name) or bool(_CREDENTIAL.search(name.upper()))


@functools.lru_cache(maxsize=1024)
def _slow_hash(value: str, salt: str, cost: int) -> str:
    value_bytes, salt_bytes = (text.encode("utf-8", "surrogateescape") for text in (value, salt))
    return hashlib.scrypt(value_bytes, salt=salt_bytes, n=cost, r=8, p=1).hex()[:8]


def _leaves(value: object, path: str) -> Iterator[tuple[str, str]]:
    """Each value that is set, with its path. A block that stands alone is a list of one, and goes by its name only."""
    if isinstance(value, Mapping):
        for name, member in value.items():
            yield from _leaves(member, f"{path}.{name}" if path else name)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, f"{path}[{index}]" if index else path)
    elif value not in (None, ""):
        yield path, str(value)
