"""Values for the variables that an example requires, since no test is there to give them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from pytest_tfharness.config import files
from pytest_tfharness.config.module import Module
from pytest_tfharness.config.variable_values import automatic_tfvars, read_tfvars
from pytest_tfharness.features.examples.accounts import made_up_value
from pytest_tfharness.features.examples.failure import CheckFailed
from pytest_tfharness.model.notes import APPROXIMATED
from pytest_tfharness.model.state import count
from pytest_tfharness.workspace.runner import Runner
from pytest_tfharness.workspace.sources import VarFile


def required_variables(module: Module) -> list[str]:
    return [block.labels[0] for block in module.all("variable") if "default" not in block.attributes]


def supply_variables(runner: Runner, folder: Path) -> None:
    """`folder` is the example as it is now, whose files also serve a release that had none. Raises `CheckFailed`."""
    for file in _spare_files(folder) if _lacking(runner) else ():
        found = VarFile([Path(file.name)], file)
        if read_tfvars(found.path(runner.copy.staged)).keys() & _lacking(runner):
            runner.variables.files = [*runner.variables.files, found]
    if not (lacking := _lacking(runner)):
        return
    configuration = runner.copy.configuration()
    for block in configuration.modules[0].all("variable"):
        if (name := block.labels[0]) in lacking and (value := made_up_value(block, runner.mocked())):
            runner.variables.values[name] = value
            note = f'Examples that require the variable "{name}" were given the made-up {json.dumps(value)}.'
            runner.state.session.note_once(note, APPROXIMATED)
    if lacking := _lacking(runner):
        declared = configuration.variables
        lines = "".join(f'\n  "{name}" ({declared[name].file}:{declared[name].line})' for name in lacking)
        raise CheckFailed(
            f"{runner.name} has no value for {count(len(lacking), 'required variable')}:{lines}"
            f"\nGive each a default, or a value in {Path(runner.name, 'terraform.tfvars')}."
            f'\nFor every example at once, set TF_VAR_{lacking[0]}, or give "vars" in the tf_defaults fixture.'
        )


def _spare_files(folder: Path) -> Iterator[Path]:
    """Those that the engine loads unasked, and then the one other, if there is no choice to make."""
    yield from automatic_tfvars(folder)
    names = [name for name in files.names_in(folder) if name.removesuffix(".json").endswith(".tfvars")]
    if len(others := [name for name in names if not files.is_automatic_tfvars(name)]) == 1:
        yield folder / others[0]


def _lacking(runner: Runner) -> list[str]:
    copy, variables = runner.copy, runner.variables
    in_files = (name for path in (*automatic_tfvars(copy.root), *variables.var_files) for name in read_tfvars(path))
    in_env = (name.removeprefix("TF_VAR_") for name in copy.environment() if name.startswith("TF_VAR_"))
    given = {*variables.values, *in_files, *in_env}
    return [name for name in required_variables(copy.configuration().modules[0]) if name not in given]
