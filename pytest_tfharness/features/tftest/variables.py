"""The variables of the engine's `test`, in which any module can be the root, and test files give values too."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_tfharness.config.configuration import Configuration
from pytest_tfharness.config.sensitive import argument_values, learn_declared
from pytest_tfharness.config.syntax import plain
from pytest_tfharness.config.testfiles import DEFAULT_FOLDER
from pytest_tfharness.config.variable_values import automatic_tfvars
from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.model.secrets import Secrets
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.runner_hooks import RunnerHooks


class VariablesOfTests(RunnerHooks):
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def extra_variables(self, spec: CommandSpec, overlay: Mapping[str, Any]) -> set[str]:
        """Those that only the test files and their helper modules take. Their secrets are learnt here too."""
        if spec.name != "test":
            return set()
        copy, folder = self._runner.copy, spec.value("test-directory")
        configuration = copy.configuration_with(folder)
        files = [*automatic_tfvars(copy.root / (folder or DEFAULT_FOLDER)), *self._runner.variables.var_files]
        learn_test_secrets(self._runner.state.secrets, configuration, files, copy.environment(), overlay)
        return _variables_taken(configuration) - configuration.variables.keys()


def _variables_taken(configuration: Configuration) -> set[str]:
    """A test file need not declare one that it uses."""
    blocks = (block for body in configuration.test_files.bodies for block in body.walk())
    texts = (attribute.text for block in blocks for attribute in block.attributes.values())
    used = {name for text in texts for name in re.findall(r"\bvar\.([\w-]+)", text)}
    return used | {found.name for found in configuration.test_declarations()}


def learn_test_secrets(
    known: Secrets,
    configuration: Configuration,
    files: Sequence[Path],
    env: Mapping[str, str],
    given: Mapping[str, object],
) -> None:
    hidden = learn_declared(
        known, configuration.test_declarations(), [*automatic_tfvars(configuration.root), *files], env
    )
    known.learn([given.get(name) for name in hidden])
    for block in configuration.test_files.blocks("variables"):
        known.learn([plain(block.value(name)) for name in hidden])
    known.learn_named(given)
    known.learn_named({found.name: found.default for found in configuration.test_declarations()})
    known.learn_named([argument_values(block) for block in configuration.test_files.blocks("provider", "variables")])
