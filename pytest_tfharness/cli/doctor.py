"""`tfharness doctor`: what a pytest run in this folder would use, and why."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_tfharness.cli.project_options import option
from pytest_tfharness.config.cli_config import read_cli_config
from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.environment import engine_environment
from pytest_tfharness.engine.home import Home
from pytest_tfharness.engine.mirror import check_mirror
from pytest_tfharness.features.terragrunt.program import find_terragrunt
from pytest_tfharness.journal.runs import RunFolder
from pytest_tfharness.model.engine import Engine, is_tofu
from pytest_tfharness.model.errors import UsageError


def doctor(engine: str | None, mirror: str | None, home: Home) -> int:
    healthy = True
    specs, source = option("engine", engine)
    mirrors, mirror_source = option("mirror", mirror)
    for spec in specs or [""]:
        try:
            found, why = find_engine(spec, home)
            if source:
                why += f"; {source} names it"
            print(f"engine:     {found}\n            {why}")
            if mirrors:
                print(f"providers:  only from {check_mirror(Path(mirrors[0]))}, because {mirror_source} names it")
            else:
                print(f"providers:  {_provider_source(found, home)}")
        except UsageError as error:
            healthy = False
            print(f"problem:    {error}")
    try:
        program, why = find_terragrunt(home, os.environ)
        print(f"terragrunt: {program}\n            {why}")
    except UsageError as error:
        # Only a test that uses it needs it.
        print(f"terragrunt: not usable, which matters only to tf.terragrunt(): {' '.join(str(error).split())}")
    installed = sorted({f"{path.parts[-2]}@{path.parts[-1]}" for path in home.installed_providers.glob("*/*/*/*/")})
    engines = sorted(f"{path.parts[-2]}@{path.parts[-1]}" for path in home.installed_engines.glob("*/[0-9]*/"))
    print(f"installed:  {', '.join(engines + installed) or 'nothing; see `tfharness install`'}")
    why = "TFH_HOME" if os.environ.get("TFH_HOME") else "the default"
    print(f"workspaces: {home.runs} ({why})\ncache:      {home.cache}")
    passed = engine_environment(os.environ, {})
    if dropped := sorted(name for name in os.environ.keys() - passed.keys() if os.environ[name]):
        print(f"ignored:    {', '.join(dropped)} (give one in env= to use it)")
    if left := sum(len(list(run.entries())) for run in RunFolder.all(home) if not run.live):
        print(f"left over:  {left}; see `tfharness list`")
    return 0 if healthy else 1


def _provider_source(engine: Engine, home: Home) -> str:
    config = read_cli_config(engine_environment(os.environ, {}), tofu=is_tofu(engine))
    overrides = f"; dev_overrides for {', '.join(config.dev_overrides)}" if config.dev_overrides else ""
    if config.has_installation:
        return f"as provider_installation in {config.path} says{overrides}"
    if any(home.installed_providers.glob("*/")):
        return "those installed, for a stack that they satisfy; otherwise from their registries"
    return "from their registries, since there is no mirror and none is installed"
