"""The one policy for the engine's environment."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

# Set for the user's own work, these would break our commands, or aim them at another stack's state.
_DROPPED_PREFIXES = ("TF_CLI_ARGS", "TF_LOG", "TF_TEMP_LOG")
# Inside a git hook these name the user's repository, and would lead a stack's git commands there.
REPOSITORY_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
)
_DROPPED = {"TF_WORKSPACE", "TF_DATA_DIR", "TF_STATE_PERSIST_INTERVAL", *REPOSITORY_VARIABLES}

# Only `git push` and `git send-pack` read these settings, and each stops at a value that it does not know, whatever
# its remote and its flags. Git prints the first. Rewriting URLs would miss a `pushurl`, and a hook `--no-verify`.
NO_PUSH = {
    "recurseSubmodules": "tfharness does not let a test push. Its manual has a cure under Pushing with git",
    "gpgSign": "refused by tfharness",
}
_NO_PUSH_PARAMETERS = " ".join(f"'push.{name}={value}'" for name, value in NO_PUSH.items())


def engine_environment(ambient: Mapping[str, str], given: Mapping[str, str | Path | None]) -> dict[str, str]:
    """What the test gave in `env=` always holds; None there removes a variable."""
    env: dict[str, str | Path | None] = {"CHECKPOINT_DISABLE": "1", "TF_IN_AUTOMATION": "1"}
    for name, value in ambient.items():
        if name not in _DROPPED and not name.startswith(_DROPPED_PREFIXES):
            env[name] = value
    if not os.path.exists(env.get("TF_CLI_CONFIG_FILE") or ""):
        # A missing file draws a warning on every command; an empty one means the same and does not.
        env["TF_CLI_CONFIG_FILE"] = os.devnull if env.get("TF_CLI_CONFIG_FILE") else None
    env["TF_INPUT"] = "0"
    if _NO_PUSH_PARAMETERS not in (theirs := ambient.get("GIT_CONFIG_PARAMETERS", "")):
        env["GIT_CONFIG_PARAMETERS"] = f"{theirs} {_NO_PUSH_PARAMETERS}".lstrip()
    env.update(given)
    return {name: os.fspath(value) for name, value in env.items() if value is not None}


def without_cli_args(env: Mapping[str, str]) -> dict[str, str]:
    """The environment for a command of our own. The test's flags, such as a -target, must not reach it."""
    return {name: value for name, value in env.items() if not name.startswith("TF_CLI_ARGS")}
