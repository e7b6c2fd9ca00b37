"""Which module sources always mean the same files, and what a version tag means just now."""

from __future__ import annotations

import re
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl

from pytest_tfharness.debug import swallowed
from pytest_tfharness.engine.process import kill_group

_EXACT_VERSION = re.compile(r"\s*=?\s*v?\d+(?:\.\d+){0,2}(?:-[\w.-]+)?(?:\+[\w.-]+)?\s*")
_COMMIT = re.compile(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}")
# Such as v1.2.3, 1.2, v2.0.0-rc1 and network/v1.2.3.
_VERSION_TAG = re.compile(r"(?:[\w./-]*[/_-])?v?\d+(?:\.\d+)*(?:[-+][\w.+-]+)?")
_CREDENTIAL = re.compile(r"https?://[^/@\s]+@|://[^/@\s]*:[^/@\s]*@|[?&](?!ref=|depth=)[\w-]+=")
_PATIENCE = 30.0


def is_exact_version(constraint: str) -> bool:
    return _EXACT_VERSION.fullmatch(constraint) is not None


def is_commit(ref: str) -> bool:
    return _COMMIT.fullmatch(ref) is not None


def may_hold_credential(text: str) -> bool:
    return _CREDENTIAL.search(text) is not None


@dataclass(frozen=True)
class GitSource:
    repository: str
    ref: str

    @classmethod
    def pinned(cls, source: str) -> GitSource | None:
        """None unless `source` is a git repository at a commit or a version tag.

        `source` is as the engine records it, with shorthands such as `github.com/...` spelt out.
        """
        address, _, query = source.partition("?")
        # Terraform 1.3 records the subfolder after the query.
        options = dict(parse_qsl(query.partition("//")[0]))
        ref = options.get("ref", "")
        # We have no way to present an `sshkey`, so we cannot ask what its tag means.
        is_tag = _VERSION_TAG.fullmatch(ref) and options.keys() <= {"ref", "depth"}
        if not address.startswith(("git::", "git://")) or not (is_commit(ref) or is_tag):
            return None
        scheme, separator, rest = address.removeprefix("git::").partition("://")
        return cls(scheme + separator + rest.partition("//")[0], ref)

    def commit(self, folder: Path, env: Mapping[str, str], check_wanted: Callable[[], None]) -> str | None:
        """The commit that the ref means now. None for a branch named like a version, or if no answer comes."""
        if is_commit(self.ref):
            return self.ref.lower()
        tag, branch = f"refs/tags/{self.ref}", f"refs/heads/{self.ref}"
        command = ["git", "ls-remote", "--", self.repository, tag, tag + "^{}", branch]
        listed = re.findall(r"^(\w+)\t(\S+)$", _output(command, folder, env, check_wanted), re.MULTILINE)
        commits: dict[str, str] = {name: commit for commit, name in listed}
        return None if branch in commits else commits.get(tag + "^{}") or commits.get(tag)


def _output(command: list[str], folder: Path, env: Mapping[str, str], check_wanted: Callable[[], None]) -> str:
    """What the command prints, or nothing if it fails. The engine then meets the same trouble, and explains it."""
    limit = time.monotonic() + _PATIENCE
    with (
        swallowed(OSError, ValueError),
        subprocess.Popen(
            command,
            cwd=folder,
            env={**env, "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        ) as child,
    ):
        try:
            while time.monotonic() < limit:
                check_wanted()
                try:
                    said = child.communicate(timeout=0.1)[0]
                except subprocess.TimeoutExpired:
                    # Not logged: its text has the address, with any password in that.
                    continue
                return "" if child.returncode else said.decode("utf-8", "replace")
        finally:
            if child.returncode is None:
                kill_group(child.pid)
    return ""
