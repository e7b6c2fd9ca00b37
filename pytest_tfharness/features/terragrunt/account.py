"""Answers the few questions that Terragrunt itself asks AWS, as for `get_aws_account_id()` and `iam_role`."""

from __future__ import annotations

import socket
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from pytest_tfharness.debug import swallowed
from pytest_tfharness.offline.decision import MADE_UP_AWS_ACCOUNT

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
_PATIENCE_SECONDS = 5


class MockAccount:
    """Its owner calls `answer` whenever `listener` can be read, and closes that."""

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
    timeout = _PATIENCE_SECONDS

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
