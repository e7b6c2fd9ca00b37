"""Finding the values of sensitive variables, so that they can be masked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.variables import automatic_tfvars, parse_literal, read_tfvars
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.secrets import Secrets


def learn_secrets(known: Secrets, configuration: Configuration, files: Sequence[Path], env: Mapping[str, str]) -> None:
    """A sensitive variable can get its value from places that the test never mentions."""
    hidden = {name: found for name, found in configuration.variables.items() if found.sensitive or found.ephemeral}
    known.learn_named(env)
    for name, declaration in hidden.items():
        text = env.get(f"TF_VAR_{name}", "")
        known.learn([declaration.default, text, parse_literal(text)])
    for path in (*automatic_tfvars(configuration.root), *files) if hidden else ():
        try:
            known.learn([value for name, value in read_tfvars(path).items() if name in hidden])
        except UsageError:
            continue  # The engine reports it, with the user's own path.
