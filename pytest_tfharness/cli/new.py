"""`tfharness new`: a one-file reproduction to paste into a thread."""

from __future__ import annotations

import re
from pathlib import Path
from string import Template
from textwrap import indent

from pytest_tfharness.cli.project_options import option
from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.mirror import packages
from pytest_tfharness.model.engine import Version, command_name
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.settings import Settings

_DEFAULT_ENGINE = ("terraform", "1.15.5", True)
_DEFAULT_RANDOM = "3.9.0"
_TEMPLATE = Template('''\
"""A reproduction: $name

With $needs, run:

$commands
"""

MAIN_TF = """
terraform {
  required_providers {
    random = {
      source  = "hashicorp/random"
      version = "$random"
    }
  }
}

resource "random_pet" "this" {
  length = 2
}

output "name" {
  value = random_pet.this.id
}
"""


def test_$name(tf):
    ws = tf.workspace(hcl=MAIN_TF)
    assert ws.plan().actions == {"random_pet.this": "create"}
    ws.apply()
    # Assert what should be true, so that the test fails where the bug is.
    assert ws.outputs["name"] == ws.state["random_pet.this"]["id"]
    ws.assert_idempotent()
''')


def new(name: str, spec: str | None, settings: Settings, home: Home) -> int:
    stem = re.sub(r"[^a-z0-9]+", "_", Path(name).name.lower().removesuffix(".py")).strip("_").removeprefix("test_")
    if not stem:
        raise UsageError(f'"{name}" has no ASCII letter or digit to name a test after.')
    specs, _ = option("engine", spec)
    command, version, installable = _pinned_engine(specs[0] if specs else None, home)
    available = packages(settings.mirror or home.installed_providers, "registry.terraform.io/hashicorp/random")
    versions = [Version(found[0]) for place in available if (found := re.search(r"\d+\.\d+\.\d+", place))]
    random = max(versions, default=_DEFAULT_RANDOM)
    path = Path(name).with_name(f"test_{stem}.py")
    # The channel lacks many versions, so one that came from elsewhere cannot be promised from there.
    needs, installs = "pytest-tfharness[toolchain] installed", f"random@{random}"
    if installable:
        installs = f"{command}@{version} {installs}"
    else:
        needs += f", and {command} {version} on PATH"
    commands = f"tfharness install {installs}\npytest -p tfharness --tfh-engine {command}@{version} {path.name}"
    text = _TEMPLATE.substitute(name=stem, needs=needs, commands=indent(commands, "    "), random=random)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{path} already exists. Choose another name.") from None
    print(f"Wrote {path}. To run it:\n{indent(commands, '  ')}")
    return 0


def _pinned_engine(spec: str | None, home: Home) -> tuple[str, str, bool]:
    """The command and version of the engine here, or else of a recent one, and whether `tfharness install` has it."""
    try:
        engine, _ = find_engine(spec, home)
    except UsageError:
        if spec:
            raise
        return _DEFAULT_ENGINE
    return command_name(engine), engine.version, (home.installed_engines / engine.name / engine.version).is_dir()
