"""What our own command takes over from the call that Terragrunt makes to the engine."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence

from pytest_tfharness.engine.command import CommandSpec
from pytest_tfharness.engine.environment import without_cli_args
from pytest_tfharness.features.terragrunt import mock_outputs
from pytest_tfharness.features.terragrunt.invocation import EngineCall
from pytest_tfharness.features.terragrunt.program import SETTINGS
from pytest_tfharness.protocol.requests import Context, RunCommand

# The engine gets these from the test's process and not from Terragrunt, since that must know where the state is.
_NOT_TERRAGRUNTS = {"TF_WORKSPACE", "TF_DATA_DIR", "TG_TF_PATH", "PWD", mock_outputs.WITHOUT_MOCKS, *SETTINGS}
# The flags by which a unit can lead the engine to its real state.
_REAL_STATE = {"state", "state-out", "backup", "backend", "backend-config", "migrate-state", "force-copy"}


def environment_of(call: EngineCall, context: Context) -> dict[str, str]:
    theirs = {name: value for name, value in call.env.items() if name not in _NOT_TERRAGRUNTS}
    return {**theirs, **{name: value for name, value in context.env.items() if name in _NOT_TERRAGRUNTS}}


def with_extra_arguments(env: Mapping[str, str], spec: CommandSpec, words: Sequence[str]) -> dict[str, str]:
    """The unit's extra arguments go in `TF_CLI_ARGS`, so that the command's own flags win, and teardown gets none."""
    extra = list(words)
    for word in spec.words:
        if word in extra:
            extra.remove(word)
    if spec.saved_plan:
        # Terragrunt leaves out each `-var` here, but not a value that is a word of its own.
        extra = [word for word in extra if not re.match(r"\w[\w-]*=", word)]
    given = CommandSpec.parse([*spec.name.split(), *extra], env)
    kept = [(name, value) for name, value in given.env_flags + given.own_flags if name not in _REAL_STATE]
    # The engines refuse `-no-color=true`.
    flags = [f"-{name}" if value == "true" else f"-{name}={value}" for name, value in kept]
    return {**without_cli_args(env), f"TF_CLI_ARGS_{re.sub('[ -]', '_', spec.name)}": shlex.join(flags)}


def save_plan_for_hooks(command: RunCommand) -> None:
    """Our own `-out` has overridden the unit's."""
    wanted = dict(command.spec.env_flags).get("out")
    if wanted and command.show and command.show.exists():
        shutil.copy(command.show, command.context.root / wanted)
