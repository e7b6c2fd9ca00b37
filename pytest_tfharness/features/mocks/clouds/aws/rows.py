"""What AWS's tables write their rows with."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from pytest_tfharness.features.mocks.clouds.table import Form
from pytest_tfharness.relay.typed_values import is_unknown

Fields = Mapping[str, Any]


def by_type(table: Mapping[str, Mapping[str, Form]]) -> dict[str, Form]:
    """The keys of both levels may hold several names, parted by spaces. The types have no "aws_" here."""
    return {
        " ".join(f"aws_{kind}.{path}" for kind in kinds.split() for path in paths.split()): form
        for kinds, rows in table.items()
        for paths, form in rows.items()
    }


def argument(fields: Fields, *steps: str) -> Any:
    """What the plan has for an attribute, perhaps in the first of some blocks. None if that is not known."""
    value = fields["known"]
    for step in steps:
        value = value[0] if isinstance(value, list) and value else value
        value = value.get(step) if isinstance(value, dict) else None
    return None if is_unknown(value) else value


def has(paths: str) -> Callable[[Fields], bool]:
    """Whether any of those arguments is set, and is not false or empty."""
    return lambda fields: any(argument(fields, *path.split(".")) for path in paths.split())


def when(paths: str, value: Any, otherwise: Any) -> Callable[[Fields], Any]:
    return lambda fields: value if has(paths)(fields) else otherwise


def unless(paths: str, value: Any) -> Callable[[Fields], Any]:
    """It has no answer if any of those arguments is set, since the value may then come from there."""

    def chosen(fields: Fields) -> Any:
        if has(paths)(fields):
            raise KeyError(paths)
        return value

    return chosen


def by(name: str, values: Mapping[str, Any]) -> Callable[[Fields], Any]:
    """The value for the first key that has a pattern which fits that field, such as "HTTP HTTPS" or "aurora*"."""

    def chosen(fields: Fields) -> Any:
        text = str(argument(fields, name) or fields[name])
        for patterns, value in values.items():
            if any(fnmatchcase(text, pattern) for pattern in patterns.split()):
                return value
        raise KeyError(name)

    return chosen
