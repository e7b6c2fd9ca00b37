"""As `tfharness install`, and then have Terraform download each provider that has no build for this machine.

The tests talk to loopback only, so they need every provider in the cache beforehand.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import Home, private_folder
from pytest_tfharness.engine.toolchain import install, publish
from pytest_tfharness.model.engine import TERRAFORM_REGISTRY, TOFU_REGISTRY
from pytest_tfharness.model.errors import UsageError


def download(spec: str, engine: Path, home: Home) -> None:
    """`spec` is NAME@VERSION or NAMESPACE/NAME@VERSION."""
    source, _, version = spec.partition("@")
    print(f"downloading {spec} with {engine.name}", flush=True)
    with tempfile.TemporaryDirectory(dir=private_folder(home.cache / "downloads")) as scratch:
        requirement = f'it = {{ source = "{TERRAFORM_REGISTRY}/{source if "/" in source else "hashicorp/" + source}"'
        Path(scratch, "main.tf").write_text(
            f'terraform {{\n  required_providers {{\n    {requirement}, version = "{version}" }}\n  }}\n}}\n'
        )
        cache = private_folder(Path(scratch, "packages"))
        env = engine_environment(os.environ, {"TF_PLUGIN_CACHE_DIR": cache})
        if subprocess.run([engine, "init", "-no-color"], cwd=scratch, env=env, stdout=subprocess.DEVNULL).returncode:
            raise UsageError(f"{engine.name} could not download {spec}. Its message is above.")
        [binary] = cache.glob(f"{TERRAFORM_REGISTRY}/*/*/*/*/terraform-provider-*")
        for host in (TERRAFORM_REGISTRY, TOFU_REGISTRY):
            publish(binary, home.installed_providers.joinpath(host, *binary.parts[-5:-1]), binary.name)


def main() -> None:
    home = Home.locate()
    try:
        for spec in install(sys.argv[1:], home, lambda line: print(line, flush=True)):
            download(spec, find_engine(None, home)[0].path, home)
    except UsageError as error:
        sys.exit(f"{sys.argv[0]}: {error}")


if __name__ == "__main__":
    main()
