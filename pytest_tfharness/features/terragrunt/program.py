"""Finding Terragrunt, and the environment that keeps it to one unit and away from real backends."""

from __future__ import annotations

import functools
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from pytest_tfharness.engine.home import Home
from pytest_tfharness.model.engine import Version
from pytest_tfharness.model.errors import UsageError

# These would reach a backend, run more than the unit, write outside the copy, go round the stand-in, or force mocks.
_DROPPED = re.compile(
    r"(?:TG|TERRAGRUNT)_(?:BACKEND_\w*BOOTSTRAP|\w*FETCH_\w*OUTPUT_FROM_STATE|EXPERIMENTAL_ENGINE|ALL|GRAPH\w*"
    r"|FILTERS?(?:_\w+)?|CONFIG|WORKING_DIR|DOWNLOAD(?:_DIR)?|SOURCE(?:_UPDATE)?|TF_?PATH|PROVIDER_CACHE\w*"
    r"|(?:JSON_)?OUT_DIR|REPORT_(?:FILE|FORMAT|SCHEMA_FILE)|LOG_(?:LEVEL|DISABLE|\w*FORMAT)|DESTROY_DEPENDENCIES_CHECK"
    r"|PROFILE_\w+|NO_DEPENDENCY_OUTPUTS)"
)
SETTINGS = {
    **dict.fromkeys(("TG_NON_INTERACTIVE", "TG_NO_COLOR", "TG_NO_TIPS", "TG_LOG_SHOW_ABS_PATHS"), "true"),
    **dict.fromkeys(("TG_NO_AUTO_PROVIDER_CACHE_DIR", "TG_NO_AUTO_RETRY", "TG_DISABLE_BUCKET_UPDATE"), "true"),
    # These win over the two experiments that would go round the stand-in.
    **dict.fromkeys(("TG_NO_DEPENDENCY_FETCH_OUTPUT_FROM_STATE", "TG_NO_ENGINE"), "true"),
    "TG_LOG_LEVEL": "error",
    "TG_LOG_CUSTOM_FORMAT": "%msg",
}
_HOW_TO_INSTALL = "Run `tfharness install terragrunt` (it needs the toolchain extra), or put it on PATH."


def terragrunt_environment(env: Mapping[str, str], stand_in: Path) -> dict[str, str]:
    kept = {name: value for name, value in env.items() if not _DROPPED.fullmatch(name)}
    return {**kept, **SETTINGS, "TG_TF_PATH": str(stand_in)}


def find_terragrunt(home: Home, env: Mapping[str, str]) -> tuple[Path, str]:
    """The program, and the reason for the choice."""
    installed = home.installed_engines.glob("terragrunt/[0-9]*/bin/terragrunt")
    if on_path := shutil.which("terragrunt", path=env.get("PATH")):
        found = Path(on_path).absolute(), "it is on PATH"
    elif newest := max(installed, key=lambda path: Version(path.parts[-3]), default=None):
        found = newest, "none is on PATH, and this is the newest that `tfharness install` fetched"
    else:
        raise UsageError(f"terragrunt is neither on PATH nor installed.\n  {_HOW_TO_INSTALL}")
    _require_recent(found[0])
    return found


@functools.cache
def _require_recent(program: Path) -> None:
    """Older ones create a backend's bucket unasked. Some builds do not know their version, so this asks for a flag."""
    try:
        said = subprocess.run([program, "run", "--help"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UsageError(f"cannot run {program}: {error}") from None
    if b"--no-tips" not in said.stdout:
        raise UsageError(f"{program} is not Terragrunt 1.0 or later.\n  {_HOW_TO_INSTALL}")
