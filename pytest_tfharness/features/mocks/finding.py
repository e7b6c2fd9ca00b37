"""Which of the objects that mocks have made a data source or an import means."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.real_providers import RealProvider
from pytest_tfharness.features.mocks.world import MockObject, MockWorld
from pytest_tfharness.model.values import Steps
from pytest_tfharness.relay import typed_values

_UNIQUE = ("id", "arn", "self_link")
# An import's id is one of these attributes, and so is what tells a data source which object is meant.
_IDENTIFYING = (*_UNIQUE, "name", "bucket", "identifier")


class ReadTooEarly(Exception):
    """A data source is denied the object that it describes. The text tells the user why."""


@dataclass(frozen=True)
class Finder:
    """`settings` are the provider block's. Those that are text, such as the region, say where to look."""

    real: RealProvider
    world: MockWorld
    settings: Mapping[str, Any]

    async def for_data(self, name: str, config: Mapping[str, Any]) -> MockObject | None:
        """Raises ReadTooEarly if only an object that its stack made after the first such lookup matches.

        That lookup got invented values, which were then applied. It must go on getting them, or the next plan would
        undo that apply. A call does not say which block it is for, so that goes for all with the same arguments.
        """
        lookup = mock_values.digest(name, config, self.settings)
        own, upstream = await self._objects(name)
        missed = lookup in self.world.missed_lookups[name] or any(lookup in found.mark.missed_by for found in own)
        if found := await self._match(name, config, upstream if missed else [*own, *upstream]):
            return found
        self.world.missed_lookups[name].add(lookup)
        if missed and await self._match(name, config, own):
            raise ReadTooEarly(
                f"it gets made-up values, not those of the {name} that its stack made, because a data source with the"
                " same arguments was read before that existed (give each of them a depends_on)"
            )
        return None

    async def for_import(self, name: str, given: Mapping[str, Any]) -> MockObject | None:
        """`given` is an identity, or an `id` with the attributes that the provider has read out of it."""
        own, upstream = await self._objects(name)
        objects = sorted([*own, *upstream], key=lambda found: not self._is_here(found, self.settings))
        if "id" not in given:
            return described_by(objects, given)
        named = (found for key in _IDENTIFYING for found in objects if found.value.get(key) == given["id"])
        parts = {key: part for key, part in given.items() if key != "id"}
        fitting = (found for found in objects if all(found.value.get(key) == parts[key] for key in parts))
        return next(named, None) or (next(fitting, None) if parts.keys() - self.settings.keys() else None)

    async def _match(self, name: str, config: Mapping[str, Any], objects: list[MockObject]) -> MockObject | None:
        if not any(config.get(key) for key in _UNIQUE):
            arguments = (await self.real.schema(f"data.{name}")).shape.members
            left_out = [key for key, member in arguments.items() if member.settable and config[key] is None]
            objects = [found for found in objects if self._is_here(found, left_out)]
        return described_by(objects, config)

    async def _objects(self, name: str) -> tuple[list[MockObject], list[MockObject]]:
        """The objects of the stack itself, and those of the stacks that it needs."""
        try:
            shape = (await self.real.schema(name)).shape
        except KeyError:
            return [], []
        return self.world.own(name, shape), self.world.upstream(name, shape)

    def _is_here(self, found: MockObject, keys: Iterable[str]) -> bool:
        """Whether it matches those settings of the provider. An object that has no region, say, is in every one."""
        here = {key: text for key in keys if isinstance(text := self.settings.get(key), str)}
        return all(found.value.get(key) in (None, "", text) for key, text in here.items())


def described_by(objects: Iterable[MockObject], wanted: Mapping[str, Any]) -> MockObject | None:
    """The object that has each text in `wanted` for which it has an attribute. One of those must identify it."""
    texts = _texts({name: value for name, value in wanted.items() if name != "timeouts"})
    for found in objects:
        # A text that is nested, as in `tags` or `metadata`, is there to identify it.
        compared = [at for at in texts if (at[0] in found.value if len(at) > 1 else found.value.get(str(at[0])))]
        named = any(len(at) > 1 or at[0] in _IDENTIFYING or str(at[0]).endswith(("_name", "_id")) for at in compared)
        held = _texts(found.value) if named else {}
        if named and all(held.get(at) == texts[at] for at in compared):
            return found
    return None


def _texts(value: Any, at: Steps = ()) -> dict[Steps, str]:
    if isinstance(value, str):
        return {at: value}
    return {path: text for step, part in typed_values.parts(value) for path, text in _texts(part, (*at, step)).items()}
