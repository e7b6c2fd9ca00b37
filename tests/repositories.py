"""Git repositories and scripts to test on."""

import subprocess

from tests.config.folders import write


def commit(repository, tag):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for args in (["init", "-q"], ["add", "-A"], [*who, "commit", "-qm", tag], ["tag", tag]):
        subprocess.run(["git", *args], cwd=repository, check=True, capture_output=True)
    return repository


def script(path, text):
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path
