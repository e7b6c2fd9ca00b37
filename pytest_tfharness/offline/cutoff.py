"""What one workspace's processes get in place of the network and the user's credentials, and what they were denied.

The missing network is what keeps a program from the account. The missing credentials keep it from copying a key into a
state or a log, and from rewriting a file such as the user's kubeconfig with made-up values.
"""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_tfharness.config.files import names_in
from pytest_tfharness.engine.confinement import Confinement, Traffic, records_refusals

_SHOWN = 5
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


@dataclass
class Cutoff:
    # The names that the test gave in `env=`.
    given: Collection[str]
    # Gives a path at which a private folder can be made.
    new_path: Callable[[], Path]
    traffic: Traffic = field(default_factory=Traffic)
    _homes: dict[str, Path] = field(default_factory=dict)
    _withheld: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def confinement(self, sockets: Iterable[str] = (), ports: Iterable[int] = ()) -> Confinement:
        return Confinement(self.traffic, frozenset(sockets), frozenset(ports))

    def environment(self, env: Mapping[str, str], *, for_programs: bool) -> dict[str, str]:
        """`env` without credentials.

        Only programs look for credentials in the home folder, so a substitute for it is made only `for_programs`.
        """
        withheld = credentials_in(env, self.given)
        kept = {name: value for name, value in env.items() if name not in withheld}
        self._withheld |= bool(withheld)
        if for_programs and (home := env.get("HOME")):
            kept["HOME"] = str(self._imitation_of(home))
            if (settings := Path(kept.get("XDG_CONFIG_HOME", ""))).is_relative_to(home):
                kept["XDG_CONFIG_HOME"] = str(kept["HOME"] / settings.relative_to(home))
        # An SDK that finds no key would otherwise spend seconds on asking for the machine's own.
        return kept | {"AWS_EC2_METADATA_DISABLED": "true"}

    def missed(self, since: int, *, by_program: bool) -> str:
        """For a command that failed: a sentence on what it was denied, or nothing if that cannot be the cause.

        `since` is how many refusals there were when it began, and `by_program` says that a program of its failed.
        """
        if refused := list(dict.fromkeys(self.traffic.refused[since:])):
            attempts = "".join(f"\n    {program} to {address}" for program, address in refused[:_SHOWN])
            more = f"\n    and {len(refused) - _SHOWN} more" if len(refused) > _SHOWN else ""
            return f"It was cut off from the network. These connections were refused:{attempts}{more}"
        if by_program and not records_refusals():
            return "Its programs are cut off from the network and from your credentials, which may be why one failed."
        if by_program and self._withheld:
            return "Its programs are not given your credentials, which may be why one failed."
        return ""

    def _imitation_of(self, home: str) -> Path:
        with self._lock:
            if home not in self._homes:
                imitate_home(Path(home).absolute(), imitation := self.new_path())
                self._homes[home] = imitation
                self._withheld |= any(os.path.lexists(Path(home, path)) for path in _CREDENTIAL_FILES)
            return self._homes[home]


def credentials_in(env: Mapping[str, str], given: Collection[str]) -> set[str]:
    """The names to withhold. One that the test has `given` in `env=` is for the stack, unless it is a cloud's."""

    def is_credential(name: str, value: str) -> bool:
        if name.startswith(_FOR_THE_ENGINE):
            return False
        if _OF_A_CLOUD.match(name):
            return not _ONLY_A_PLACE.search(name)
        return name not in given and bool(_CREDENTIAL.search(name.upper()) or _URL_WITH_PASSWORD.search(value))

    return {name for name, value in env.items() if is_credential(name, value)}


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
