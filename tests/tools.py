"""The real engines and providers that the tests run, as `tfharness install` leaves them."""

import os
import shutil
from pathlib import Path

from pytest_tfharness.engine.home import Home

HOME = Home.locate()
MIRROR = HOME.installed_providers
TERRAFORM = HOME.installed_engines / "terraform/1.15.5/bin/terraform"
TOFU = HOME.installed_engines / "opentofu/1.11.5/bin/tofu"
TERRAGRUNT = HOME.installed_engines / "terragrunt/1.0.6/bin/terragrunt"
if not TERRAGRUNT.exists():
    # On a machine for which conda-forge has no build.
    TERRAGRUNT = Path(shutil.which("terragrunt") or TERRAGRUNT)


def plain_environment(**extra):
    """An environment in which an engine run without the harness reaches nothing beyond loopback."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    return {**kept, "CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true", **extra}
