"""Which of the objects that a workspace knows a data source or an import means."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.descriptions import IDENTIFYING, UNIQUE, Description
from pytest_tfharness.features.mocks.proposals import Object
from pytest_tfharness.features.mocks.provider_block import ProviderBlock
from pytest_tfharness.features.mocks.world import MockObject
from pytest_tfharness.model.state import stored_instance
from pytest_tfharness.relay import typed_values
from pytest_tfharness.relay.shapes import Shape


@dataclass(frozen=True)
class Finder:
    """The block's settings that are text, such as the region, say where to look."""

    block: ProviderBlock

    async def for_data(self, source: str, name: str, config: Object, arguments: Object) -> list[MockObject] | None:
        """The objects of the type `name` that the data source finds. None means that it may be one that we don't know.

        A lookup that once got made-up values must go on getting them, even if its own stack has since made a matching
        object, or the next plan would undo the apply. A call does not say which block it is for, so that goes for all
        with the same arguments.
        """
        world, shape = self.block.world, await self.block.shape(source)
        lookup = mock_values.digest(name, mock_values.without_blanks(shape, config), self.block.settings)
        left_out = [key for key, member in shape.members.items() if member.settable and config[key] is None]
        is_for_all = source != f"data.{name}" and not self.block.cloud.lookup
        description = Description(arguments, self.block.cloud.filters, is_for_all)

        def fitting(objects: list[MockObject]) -> list[MockObject]:
            if not any(config.get(key) for key in UNIQUE):
                objects = [found for found in objects if self._is_here(found, left_out)]
            return [found for found in objects if description.fits(name, found.value)]

        own, upstream = await self._objects(name)
        missed = lookup in world.missed_lookups[name] or any(lookup in found.mark.missed_by for found in own)
        found = fitting(upstream if missed else [*own, *upstream])
        if found and (unread := ", ".join(sorted(description.passed_over))):
            self.block.approximate(source, f"it was matched with a mocked {name} without its filter {unread}")
        if len(found) > 1 and not is_for_all:
            self.block.approximate(source, f"several of the mocked {name} match it, which the real one may refuse")
        if found or (is_for_all and not missed and self._is_inside_ours(description)):
            return found
        world.missed_lookups[name].add(lookup)
        if missed and fitting(own):
            self.block.approximate(
                source,
                f"it gets made-up values, not those of the {name} that its stack made, because a data source with the"
                " same arguments was read before that existed (give each of them a depends_on)",
            )
        return None

    def as_supplied(self, source: str, shape: Shape, config: Mapping[str, Any]) -> Object:
        """What a data source with those arguments found, by the state that the test supplied."""
        world, found = self.block.world, []
        left_out = [key for key in config if config[key] is None]
        for resource in world.earlier.values() if world.earlier and world.supplied else ():
            if f"{resource.mode}.{resource.type}" == source:
                value = mock_values.from_stored(shape, stored_instance(resource)["attributes"])
                if _has_arguments(shape, value, config) and self._has_settings(value, left_out):
                    # That state may be older than the provider, whose new attributes are then still to be made up.
                    found.append({key: part for key, part in value.items() if key in resource})
        if any(value != found[0] for value in found):
            self.block.approximate(source, "the state has several with these arguments, and the first was taken")
        return found[0] if found else {}

    async def for_import(self, name: str, given: Mapping[str, Any]) -> MockObject | None:
        """`given` is an identity, or an `id` with the attributes that the provider has read out of it."""
        own, upstream = await self._objects(name)
        settings = self.block.settings
        objects = [found for found in [*own, *upstream] if not found.mark.unseen]
        objects.sort(key=lambda found: not self._is_here(found, settings))
        if "id" not in given:
            return next((found for found in objects if Description(given).fits(name, found.value)), None)
        named = (found for key in IDENTIFYING for found in objects if found.value.get(key) == given["id"])
        parts = {key: part for key, part in given.items() if key != "id"}
        fitting = (found for found in objects if all(found.value.get(key) == parts[key] for key in parts))
        return next(named, None) or (next(fitting, None) if parts.keys() - settings.keys() else None)

    async def _objects(self, name: str) -> tuple[list[MockObject], list[MockObject]]:
        """The objects of the stack itself, and those of the stacks that it needs."""
        shape, world = await self.block.shape(name), self.block.world
        return world.own(name, shape), world.upstream(name, shape)

    def _is_inside_ours(self, description: Description) -> bool:
        ids = [text for name, text in description.arguments.items() if name.endswith("_id") and isinstance(text, str)]
        ids += [text for given in description.filters if given["name"].endswith("-id") for text in given["values"]]
        return bool(ids) and self.block.world.has_made(set(ids))

    def _is_here(self, found: MockObject, keys: Iterable[str]) -> bool:
        """Whether it is in the block's account, and matches those of its settings."""
        login, settings = self.block.cloud.login, self.block.settings
        if login and login.confines and found.mark.settings:
            theirs = msgspec.msgpack.decode(found.mark.settings)
            if any(theirs.get(key) != settings.get(key) for key in login.settings.values()):
                return False
        return self._has_settings(found.value, keys)

    def _has_settings(self, value: Object, keys: Iterable[str]) -> bool:
        """An object that has no region, say, is in every one."""
        login, settings = self.block.cloud.login, self.block.settings
        here = {key: settings.get(login.settings.get(key, key) if login else key) for key in keys}
        return all(value.get(key) in (None, "", text) for key, text in here.items() if isinstance(text, str))


def _has_arguments(shape: Shape, stored: Any, config: Any) -> bool:
    """A provider keeps a data source's arguments in its result, and may fill in those that were left out."""
    if config is None or (shape.computed and config == shape.blank()):
        return shape.computed or not isinstance(stored, dict | list) or not stored
    if not mock_values.correspond(stored or type(config)(), config) or typed_values.is_dynamic(config):
        return bool(stored == config)
    if shape.element and shape.kind == "set":
        return all(any(_has_arguments(shape.element, held, part) for held in stored) for part in config)
    return all(_has_arguments(shape.part(step), stored[step], part) for step, part in typed_values.parts(config))
