"""Values for the attributes that take one of a fixed set, such as a `sku`. Only the provider knows the set."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.mocks.real_providers import CannotAnswer, RealProvider
from pytest_tfharness.relay import messages, typed_values

_VALIDATE = "ValidateResourceConfig"
# As in `to be one of ["Basic" "Premium"]`, `must be one of: ["a" "b"]` and `Valid Values: [a b]`.
_CHOICES = re.compile(r"(?:one of|valid values):?\s+\[([^\]]+)\]", re.IGNORECASE)


async def allowed_instead(real: RealProvider, name: str, invented: Mapping[str, Any]) -> dict[str, str]:
    """What should replace the texts that were invented for a data source, where the resource `name` refuses them.

    Stacks often configure one object like another that they have looked up.
    """
    with swallowed(KeyError, CannotAnswer):
        members = (await real.schema(name)).shape.members
        settable = {key for key, member in members.items() if member.settable and not member.block}
        texts = {
            key: text
            for key, text in invented.items()
            if key in settable and members[key].kind == "string" and isinstance(text, str)
        }
        if texts:
            config = {
                key: typed_values.UNKNOWN if key in settable else member.blank() for key, member in members.items()
            }
            request = messages.make_request(_VALIDATE, type_name=name, config=typed_values.encode(config | texts))
            errors = messages.errors_of(messages.read_reply(_VALIDATE, await real.ask(_VALIDATE, request)))
            said = {step.attribute: f"{e.summary} {e.detail}" for e in errors for step in e.attribute.steps[:1]}
            return {key: choice for key in texts if (choice := first_choice(said.get(key, "")))}
    return {}


def first_choice(complaint: str) -> str | None:
    if not (listed := _CHOICES.search(complaint)):
        return None
    choices = re.findall(r'"([^"]*)"', listed[1]) or listed[1].replace(",", " ").split()
    return next(filter(None, choices), None)
