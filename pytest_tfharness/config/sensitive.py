"""Finding the values of secret variables, so that they can be masked."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration, Declaration
from pytest_tfharness.config.syntax import Block
from pytest_tfharness.config.variable_values import automatic_tfvars, parse_literal, read_tfvars
from pytest_tfharness.model import secrets
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.secrets import Secrets


def learn_given(*given: object) -> None:
    """Have reports hide what looks secret in a test's `vars`, `env` or `backend`, which may be any junk."""
    for values in given:
        _learn_likely(secrets.ALL, values)


def learn_secrets(known: Secrets, configuration: Configuration, files: Sequence[Path], env: Mapping[str, str]) -> None:
    """Learn a stack's secrets from defaults, variables files and the environment, which a test may never mention."""
    _learn_likely(known, env)
    learn_declared(known, configuration.variables.values(), [*automatic_tfvars(configuration.root), *files], env)
    for module in configuration.modules:
        known.learn_named({block.labels[0]: block.value("default") for block in module.all("variable")})
        known.learn_named([argument_values(block) for block in (*module.all("module"), *module.settings("backend"))])


def argument_values(block: Block) -> dict[str, object]:
    return {name: attribute.value for name, attribute in block.attributes.items()}


def _learn_likely(known: Secrets, values: object) -> None:
    """Learn the values whose names suggest a secret, even inside a `TF_VAR_` that holds a list or a map in HCL."""
    known.learn_named(values)
    for name, text in values.items() if isinstance(values, Mapping) else ():
        if isinstance(name, str) and isinstance(text, str) and name.startswith("TF_VAR_") and {"[", "{"} & set(text):
            known.learn_named({name: parse_literal(text)})


def learn_declared(
    known: Secrets, declared: Iterable[Declaration], files: Sequence[Path], env: Mapping[str, str]
) -> set[str]:
    """Learn the values of the variables that are declared sensitive or ephemeral, and return their names."""
    hidden = set()
    for declaration in declared:
        if declaration.sensitive or declaration.ephemeral:
            hidden.add(declaration.name)
            text = env.get(f"TF_VAR_{declaration.name}", "")
            known.learn([declaration.default, text, parse_literal(text)])
    for path in files:
        try:
            values = read_tfvars(path)
        except UsageError:
            continue  # The engine reports it, with the user's own path.
        known.learn([value for name, value in values.items() if name in hidden])
        known.learn_named(values)
    return hidden
