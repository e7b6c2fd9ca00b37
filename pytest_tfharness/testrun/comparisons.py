"""How a plain `assert` reads on states, resources, outputs and plans."""

from __future__ import annotations

from typing import Any

import pytest

from pytest_tfharness.model import secrets
from pytest_tfharness.model.errors import suggest
from pytest_tfharness.model.outputs import Outputs
from pytest_tfharness.model.plan import Plan
from pytest_tfharness.model.state import Resource, State
from pytest_tfharness.testrun.masking import masked

_OURS = (State, Resource, Outputs, Plan)


class Comparisons:
    @pytest.hookimpl(tryfirst=True)
    def pytest_assertrepr_compare(self, config: pytest.Config, op: str, left: Any, right: Any) -> list[str] | None:
        if op == "in" and isinstance(right, _OURS) and isinstance(left, str):
            return secrets.mask(f"{left!r} in {right!r}{suggest(left, right)}").split("\n")
        plain = [dict(side) if isinstance(side, (Resource, Outputs)) else side for side in (left, right)]
        # pytest's own diff would cut a secret into pieces that no later masking could recognise.
        shown = [repr(side) for side in plain] if secrets.ALL else []
        hidden = any(secrets.mask(text) != text for text in shown)
        if not hidden and plain[0] is left and plain[1] is right:
            return None
        safe = masked(plain)
        summary = secrets.mask(f"{_short(safe[0])} {op} {_short(safe[1])}")
        if op == "==" and safe[0] == safe[1]:
            return [summary, "They differ only in sensitive values."]
        if any(secrets.mask(repr(side)) != repr(side) for side in safe):
            return [summary]
        answers = config.hook.pytest_assertrepr_compare(config=config, op=op, left=safe[0], right=safe[1])
        return next(filter(None, answers), [summary])


def _short(value: object) -> str:
    text = secrets.mask(repr(value))
    return text if len(text) <= 60 else f"{text[:28]}...{text[-28:]}"
