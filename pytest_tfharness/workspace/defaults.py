"""What the `tf_defaults` fixture gives to every workspace."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_tfharness.model.choices import Choice
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.workspace.variables import as_mapping

_KEYS = ("vars", "env", "mock", "real")


@dataclass(frozen=True)
class Defaults:
    vars: Mapping[str, Any] = field(default_factory=dict, repr=False)
    env: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # What is mocked and real around a workspace, the least specific first.
    choices: Sequence[Choice] = ()

    @classmethod
    def read(cls, given: object) -> Defaults:
        """Its choices are left out, since they depend on those of the fixtures that it overrides."""
        if not isinstance(given, Mapping):
            raise UsageError(
                f"the tf_defaults fixture must give a dict, not {type(given).__name__}."
                '\n  For example: return {"vars": {"region": "eu-west-1"}, "mock": ["aws"]}'
            )
        if unknown := [str(key) for key in given if key not in _KEYS]:
            raise UsageError(f'the tf_defaults fixture cannot give "{unknown[0]}".{suggest(unknown[0], _KEYS)}')
        return cls(
            vars=as_mapping(given.get("vars"), "in tf_defaults, vars"),
            env=as_mapping(given.get("env"), "in tf_defaults, env"),
        )
