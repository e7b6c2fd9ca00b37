"""Finding the values of sensitive variables, so that they can be masked."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pytest_tfharness.config.configuration import Configuration, Declaration
from pytest_tfharness.config.syntax import plain
from pytest_tfharness.config.variables import automatic_tfvars, parse_literal, read_tfvars
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.secrets import Secrets


def learn_secrets(known: Secrets, configuration: Configuration, files: Sequence[Path], env: Mapping[str, str]) -> None:
    """A sensitive variable can get its value from places that the test never mentions."""
    known.learn_named(env)
    _learn_given(known, configuration.variables.values(), [*automatic_tfvars(configuration.root), *files], env)


def learn_test_secrets(
    known: Secrets,
    configuration: Configuration,
    files: Sequence[Path],
    env: Mapping[str, str],
    given: Mapping[str, object],
) -> None:
    """The same for the engine's `test`, in which any module can be the root, and test files give values too."""
    hidden = _learn_given(
        known, configuration.test_declarations(), [*automatic_tfvars(configuration.root), *files], env
    )
    known.learn([given.get(name) for name in hidden])
    for block in configuration.companions.blocks("variables"):
        known.learn([plain(block.value(name)) for name in hidden])
    for block in configuration.companions.blocks("provider"):
        known.learn_named({name: attribute.value for name, attribute in block.attributes.items()})


def computes_secrets(configuration: Configuration) -> bool:
    """Whether a test file gives a secret variable a value that only the engine can work out."""
    hidden = {found.name for found in configuration.test_declarations() if found.sensitive or found.ephemeral}
    given = (block.value(name) for block in configuration.companions.blocks("variables") for name in hidden)
    return any(plain(value) != value for value in given)


def _learn_given(
    known: Secrets, declared: Iterable[Declaration], files: Sequence[Path], env: Mapping[str, str]
) -> set[str]:
    """Returns the names of those that are secret."""
    hidden = set()
    for declaration in declared:
        if declaration.sensitive or declaration.ephemeral:
            hidden.add(declaration.name)
            text = env.get(f"TF_VAR_{declaration.name}", "")
            known.learn([declaration.default, text, parse_literal(text)])
    if not hidden:
        return hidden
    for path in files:
        try:
            known.learn([value for name, value in read_tfvars(path).items() if name in hidden])
        except UsageError:
            continue  # The engine reports it, with the user's own path.
    return hidden
