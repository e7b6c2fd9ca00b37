"""What a provider process is started from, and which parts of that can change its answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pytest_tfharness.engine.confinement import Confinement
from pytest_tfharness.engine.home import file_identity
from pytest_tfharness.model.values import digest
from pytest_tfharness.relay.records import Target

# These differ from one test or workspace to the next, and say nothing to a provider.
_INCIDENTAL = frozenset({"PYTEST_CURRENT_TEST", "PWD", "OLDPWD", "TF_DATA_DIR"})
_NOT_FOR_PROVIDERS = ("PYTEST_", "TFH_", "TF_VAR_", "TF_CLI_", "SHLVL")
_SWITCH_VALUES = frozenset({"", "0", "1", "t", "f", "true", "false", "yes", "no", "on", "off"})


def binary_key(binary: Path) -> str:
    return digest(file_identity(binary.resolve()))


@dataclass(frozen=True)
class Launch:
    """Two equal launches give interchangeable processes."""

    address: str
    binary: str
    binary_key: str
    cwd: Path
    # A folder that was removed and made again is another one, which a running process is not in.
    cwd_inode: int
    env: Mapping[str, str] = field(repr=False)
    confinement: Confinement | None

    @classmethod
    def for_target(cls, target: Target, cwd: Path, env: Mapping[str, str]) -> Launch:
        """Raises OSError, as `of` does."""
        return cls.of(target.address, target.binary, cwd, env if target.env is None else target.env, target.confinement)

    @classmethod
    def of(
        cls, address: str, binary: str | None, cwd: Path, env: Mapping[str, str], confinement: Confinement | None = None
    ) -> Launch:
        """Raises OSError if the binary or the folder is missing."""
        if binary is None:
            raise OSError("there is neither a binary to launch nor a process to attach to")
        path = cwd / binary
        return cls(address, str(path), binary_key(path), cwd, cwd.stat().st_ino, dict(env), confinement)

    @cached_property
    def validation_key(self) -> str:
        return digest([self.binary_key, {name: value for name, value in self.env.items() if name not in _INCIDENTAL}])

    @cached_property
    def schema_key(self) -> str:
        """Which variables are set, and how the on/off ones stand. No other value, so no secret.

        A schema depends on more than the binary: the SDK reports a required argument as optional when the
        variable that supplies its default is set, and some providers have switches for whole resource types.
        """
        return digest(
            sorted(
                (name, value.lower() if value.lower() in _SWITCH_VALUES else "set")
                for name, value in self.env.items()
                if name not in _INCIDENTAL and not name.startswith(_NOT_FOR_PROVIDERS)
            )
        )
