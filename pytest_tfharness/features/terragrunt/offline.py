"""What Terragrunt, with its functions and its hooks, may reach in an offline workspace."""

from __future__ import annotations

import socket
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.confinement import Confinement
from pytest_tfharness.model.choices import Choice
from pytest_tfharness.model.engine import TERRAFORM_REGISTRY
from pytest_tfharness.offline.cutoff import Cutoff
from pytest_tfharness.offline.decision import MADE_UP_AWS_ACCOUNT, Decision, decide
from pytest_tfharness.offline.refusals import ALLOW_PROGRAMS, explained

_AWS = f"{TERRAFORM_REGISTRY}/hashicorp/aws"
_BOOT = (
    "import sys; sys.path[:0] = sys.argv[1:2]\n"
    "from pytest_tfharness.offline.wrapper import main; main(sys.argv[2].split(), sys.argv[3:])"
)

_KEY, _SECRET = "ASIAMOCKMOCKMOCKMOCK", "mock"
_SESSION = (
    f"<Credentials><AccessKeyId>{_KEY}</AccessKeyId><SecretAccessKey>{_SECRET}</SecretAccessKey>"
    f"<SessionToken>{_SECRET}</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials>"
)
_ANSWERS = {
    "GetCallerIdentity": f"<Account>{MADE_UP_AWS_ACCOUNT}</Account>"
    f"<Arn>arn:aws:iam::{MADE_UP_AWS_ACCOUNT}:user/mock</Arn>"
    "<UserId>AIDAMOCKMOCKMOCKMOCK</UserId>",
    "AssumeRole": _SESSION,
    "AssumeRoleWithWebIdentity": _SESSION,
    "ListAccountAliases": "<IsTruncated>false</IsTruncated><AccountAliases><member>mock</member></AccountAliases>",
}
_UNANSWERED = (
    "<ErrorResponse><Error><Code>AccessDenied</Code><Message>The workspace is offline, and AWS is not named as real."
    "</Message></Error></ErrorResponse>"
)
_TIMEOUT_SECONDS = 5


@dataclass(frozen=True)
class Offline:
    decision: Decision
    # None where programs are real, and while Terragrunt fetches a source.
    cutoff: Cutoff | None
    # The ports of the state servers.
    ports: Collection[int] = ()

    @classmethod
    def of(cls, choices: Sequence[Choice], cutoff: Cutoff, ports: Collection[int] = ()) -> Offline | None:
        """None unless the workspace is offline. Terragrunt asks AWS for itself, whether or not the unit uses that."""
        decision = decide(choices, {_AWS: ["aws"]}, {})
        return cls(decision, None if decision.real_programs else cutoff, ports) if decision.offline else None

    @property
    def mocks_account(self) -> bool:
        """A made-up role or account would lead a real provider astray."""
        return _AWS not in self.decision.real

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        return self.cutoff.environment(env, for_programs=True) if self.cutoff else dict(env)

    def confinement(self, stand_in_socket: Path, ports: Collection[int]) -> Confinement | None:
        return self.cutoff.confinement([str(stand_in_socket)], [*self.ports, *ports]) if self.cutoff else None

    def refusals(self) -> int:
        return len(self.cutoff.traffic.refused) if self.cutoff else 0

    def explanation(self, since: int, *, by_hook: bool) -> str:
        missed = self.cutoff.missed(since, by_program=by_hook) if self.cutoff else ""
        return missed and explained(self.decision, missed, ALLOW_PROGRAMS)

    def wrapper(self) -> list[str]:
        """The words to put before a hook's command, if the Terragrunt that runs it has the network."""
        package = str(Path(__file__).parents[3])
        return [sys.executable, "-P", "-c", _BOOT, package, " ".join(self.cutoff.given)] if self.cutoff else []


class MockAccount:
    """Answers the few questions that Terragrunt itself asks AWS, as for `get_aws_account_id()` and `iam_role`.

    Its owner calls `answer` whenever `listener` can be read, and closes `listener` at the end.
    """

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Real programs keep their own credentials. The SDK asks nobody unless it has some."""
        url = f"http://127.0.0.1:{self.port}"
        added = {
            "AWS_ENDPOINT_URL_STS": url,
            "AWS_ENDPOINT_URL_IAM": url,
            "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "false",
        }
        if not env.keys() & {"AWS_ACCESS_KEY_ID", "AWS_PROFILE"} and not Path(env.get("HOME", ""), ".aws").exists():
            added |= {"AWS_ACCESS_KEY_ID": _KEY, "AWS_SECRET_ACCESS_KEY": _SECRET}
        return {**env, **added}

    def answer(self) -> None:
        connection, address = self.listener.accept()
        with connection, swallowed(OSError, ValueError):
            _Handler(connection, address, None)  # type: ignore[arg-type]


class _Handler(BaseHTTPRequestHandler):
    timeout = _TIMEOUT_SECONDS

    def do_POST(self) -> None:
        form = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode("utf-8", "replace"))
        action = form.get("Action", [""])[0]
        known = action in _ANSWERS
        body = f"<{action}Response><{action}Result>{_ANSWERS.get(action)}</{action}Result></{action}Response>"
        self.send_response(200 if known else 403)
        self.end_headers()
        self.wfile.write((body if known else _UNANSWERED).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
