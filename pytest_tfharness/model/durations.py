"""Durations as people write them: `90s`, `1h45m`."""

from __future__ import annotations

import math
import re

from pytest_tfharness.model.errors import UsageError

_UNITS = {"h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_PART = re.compile(rf"({_NUMBER})(ms|h|m|s)")


def parse_duration(value: str | float) -> float:
    """Seconds, from a number of seconds or from text such as `1h45m`."""
    if isinstance(value, str):
        text = value.strip()
        if re.fullmatch(_NUMBER, text):
            return float(text)
        if text and not _PART.sub("", text):
            return sum(float(amount) * _UNITS[unit] for amount, unit in _PART.findall(text))
    elif isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf:
        return float(value)
    raise UsageError(f"{value!r} is not a duration. Give seconds, or text such as 90s, 10m or 1h45m.")


def format_duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return "".join(f"{n}{unit}" for n, unit in ((hours, "h"), (minutes, "m"), (rest, "s")) if n)
