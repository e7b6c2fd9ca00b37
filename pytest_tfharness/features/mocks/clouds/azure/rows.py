"""What the forms in Azure's tables have in common."""

import uuid
from collections.abc import Mapping
from functools import partial
from typing import Any

from pytest_tfharness.features.mocks.clouds.table import rows_for

Fields = Mapping[str, Any]
of = partial(rows_for, "azurerm")


def text(holder: Fields, name: str) -> str:
    """An attribute that has a value already. Raises KeyError for one that is left out or still to be made up."""
    if not isinstance(value := holder.get(name), str) or not value:
        raise KeyError(name)
    return value


def blocks(holder: Fields, name: str) -> list[Fields]:
    value = holder.get(name)
    return value if isinstance(value, list) else []


def related(fields: Fields, kind: str, id: str) -> Fields:
    """The mocked object with that id. Raises KeyError if there is none."""
    by_id: dict[str, Fields] = {found["id"].lower(): found for found in fields["objects"](kind)}
    return by_id[id.lower()]


def guid_of(fields: Fields, *origin: str) -> str:
    """A GUID on which all that have the same `origin` agree."""
    return str(uuid.UUID(fields["hex_of"](*origin)[:32], version=4))
