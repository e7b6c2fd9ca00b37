"""A mocked provider's answers to the calls that the real one would take to the cloud."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.finding import Finder, ReadTooEarly
from pytest_tfharness.features.mocks.invention import Invention, after_update, awaited, first_choice
from pytest_tfharness.features.mocks.marks import Mark, digests
from pytest_tfharness.features.mocks.real_providers import CallsOut, CannotAnswer, RealProvider, Setup, folder_needed
from pytest_tfharness.features.mocks.resource_planner import Proposal, ResourcePlanner
from pytest_tfharness.features.mocks.returns import check_rule, overlay
from pytest_tfharness.features.mocks.world import MockObject, MockWorld
from pytest_tfharness.model import values as plain_values
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.shapes import Shape
from pytest_tfharness.relay.wire.rpc import RpcReply

# Providers put it in their user agent, and a few compare it with 0.12.
_ENGINE_VERSION = "1.11.0"
_VALIDATE = "ValidateResourceConfig"


@dataclass
class MockProvider:
    """The mock for one provider block, whose harmless `settings` it keeps. Its methods take parsed requests."""

    address: str
    version: str
    real: RealProvider
    world: MockWorld
    cwd: Path
    settings: dict[str, Any]

    async def setup(self, config: Any = None, settings: Mapping[str, Any] | None = None) -> Setup:
        """How the real provider's process must be set up for a call about `config`."""
        request = await self._configure_request(self.settings if settings is None else settings)
        return Setup(request, folder_needed(config, self.cwd))

    async def plan(self, request: Any) -> RpcReply:
        name = request.type_name
        prior, proposed, config = map(typed_values.decode, (request.state, request.proposed, request.config))
        if proposed is None:
            return messages.make_reply(methods.PLAN, planned=typed_values.encode(None), private=request.private)

        async def ask(message: bytes, settings: bytes) -> RpcReply:
            setup = await self.setup(config, msgspec.msgpack.decode(settings))
            return await self._ask(methods.PLAN, message, setup)

        shape = (await self.real.schema(name)).shape
        planner = ResourcePlanner(name, shape, self._packed_settings, self.version, ask, self.world.plans)
        mark = None if prior is None else Mark.read(request.private)
        planned = await planner.plan(Proposal(prior, proposed, config), mark, mark.private if mark else request.private)
        if planned.value is None:
            return messages.make_reply(methods.PLAN, diagnostics=planned.diagnostics)
        if planned.approximation:
            self._approximate(name, planned.approximation)
        mark, value = mark or Mark(), planned.value
        if mark.unseen and not mock_values.count_unknowns(config):
            # What is imported exists already, so a stack may count on knowing its attributes.
            value, _ = await self._with_returns(name, shape, value, config)
            value = await self._invent(name, shape, value, mark.seed)
        mark.private, mark.approximate = planned.private, mark.approximate or planned.from_schema
        return messages.make_reply(
            methods.PLAN,
            planned=typed_values.encode(value),
            replace=planned.replace,
            private=mark.write(),
            diagnostics=planned.diagnostics,
            # It lets a plan hold a default that the configuration does not, as an SDK provider's plans do.
            legacy=True,
        )

    async def apply(self, request: Any) -> RpcReply:
        name, mark = request.type_name, Mark.read(request.private) or Mark()
        prior, planned, config = map(typed_values.decode, (request.state, request.planned, request.config))
        if planned is None:
            self.world.forget(name, mark)
            return messages.make_reply(methods.APPLY, state=typed_values.encode(None))
        shape = (await self.real.schema(name)).shape
        mark.configured, mark.settings, mark.version = digests(shape, config), self._packed_settings, self.version
        mark.seed, mark.unseen = mark.seed or self.world.new_seed(name, mark.settings, mark.configured), False
        mark.missed_by = sorted({*mark.missed_by, *self.world.missed_lookups[name]})
        value, _ = await self._with_returns(name, shape, planned, config, settled=prior is not None)
        if prior is not None:
            awaiting = [key for key, part in value.items() if typed_values.is_unknown(part) and prior[key] is not None]
            value |= {key: after_update(key, prior[key]) for key in awaiting}
        value = await self._invent(name, shape, value, mark.seed)
        self.world.note(name, MockObject(value, mark))
        return messages.make_reply(methods.APPLY, state=typed_values.encode(value), private=mark.write())

    async def read(self, request: Any) -> RpcReply:
        """A mocked object never drifts, so it is returned as it is."""
        if mark := Mark.read(request.private):
            self.world.note(request.type_name, MockObject(typed_values.decode(request.state), mark))
        return messages.make_reply(
            methods.READ, state=request.state, private=request.private, identity=request.identity
        )

    async def import_(self, request: Any) -> RpcReply:
        name = request.type_name
        shape = (await self.real.schema(name)).shape
        identity = {
            key: part for key, part in (typed_values.decode(request.identity.data) or {}).items() if part is not None
        }
        given = {"id": request.id} if request.id else identity
        found = await self._finder.for_import(name, given)
        if found is None and request.id:
            given |= await self._parts_of_id(name, request.id)
            found = await self._finder.for_import(name, given)
        if found is None:
            texts = {key: text for key, text in given.items() if key in shape.members and isinstance(text, str)}
            known = mock_values.from_plain(shape, texts, Shape.blank)
            value, _ = await self._with_returns(name, shape, mock_values.awaiting_computed(shape, known), known)
            # The configuration will say what the rest is, and its values go into those that are invented then.
            value = mock_values.rebuilt(value, lambda _, part: None if mock_values.count_unknowns(part) else part)
            found = MockObject(value, Mark(seed=mock_values.digest(name, given), unseen=True))
        imported = {"type_name": name, "state": typed_values.encode(found.value), "private": found.mark.write()}
        if identity:
            imported["identity"] = request.identity
        return messages.make_reply(methods.IMPORT, objects=[imported])

    async def read_data(self, request: Any) -> RpcReply:
        name, config = f"data.{request.type_name}", typed_values.decode(request.config)
        shape = (await self.real.schema(name)).shape
        value, given = await self._with_returns(name, shape, mock_values.awaiting_computed(shape, config), config)
        diagnostics = []
        if self.real.cloud.is_pure(request.type_name, config):
            try:
                reply = await self._ask(methods.READ_DATA, request.SerializeToString(), await self.setup(config))
                answer = messages.read_reply(methods.READ_DATA, reply)
                if messages.error_in(methods.READ_DATA, reply):
                    return reply
                found, diagnostics = typed_values.decode(answer.state), answer.diagnostics
                value |= {key: part for key, part in found.items() if key not in given}
            except CannotAnswer as refusal:
                self._approximate(name, str(refusal))
        else:
            try:
                if made := await self._finder.for_data(request.type_name, config):
                    value |= await self._shared_with(request.type_name, made, shape, value)
            except ReadTooEarly as denial:
                self._approximate(name, str(denial))
        whole = await self._invent(name, shape, value, mock_values.digest(name, config, self.settings))
        invented = {key: whole[key] for key, part in value.items() if typed_values.is_unknown(part)}
        value = whole | await self._allowed_instead(request.type_name, invented)
        return messages.make_reply(methods.READ_DATA, state=typed_values.encode(value), diagnostics=diagnostics)

    async def open(self, request: Any) -> RpcReply:
        name, config = f"ephemeral.{request.type_name}", typed_values.decode(request.config)
        shape = (await self.real.schema(name)).shape
        value, _ = await self._with_returns(name, shape, mock_values.awaiting_computed(shape, config), config)
        value = await self._invent(name, shape, value, mock_values.digest(name, config, self.settings))
        return messages.make_reply(methods.OPEN, state=typed_values.encode(value))

    @property
    def _packed_settings(self) -> bytes:
        return msgspec.msgpack.encode(self.settings, order="sorted")

    async def _configure_request(self, settings: Mapping[str, Any]) -> bytes:
        """What the real provider is told in place of the user's block, which may hold credentials and endpoints.

        It is empty for an unknown provider, which is never configured: its defaults could name a real server.
        """
        if not self.real.cloud.dummies:
            return b""
        shape = (await self.real.schema("")).shape
        dummies = {name: value for name, value in self.real.cloud.dummies.items() if name in shape.members}
        block = mock_values.from_plain(shape, dummies, Shape.blank)
        block |= {name: value for name, value in settings.items() if name in shape.members and name not in dummies}
        config = typed_values.encode(block)
        return messages.make_request(methods.CONFIGURE, engine_version=_ENGINE_VERSION, config=config)

    async def _ask(self, method: str, request: bytes, setup: Setup) -> RpcReply:
        """Raises CannotAnswer for an error that is no fault of the configuration."""
        reply = await self.real.ask(method, request, setup)
        if (blocked := self.real.cloud.blocked_error) and blocked in (said := messages.error_in(method, reply) or ""):
            raise CallsOut(said)
        # If a provider that has no settings fails without naming an attribute, it may want some.
        errors = [] if setup.configure else messages.errors_of(messages.read_reply(method, reply))
        if errors and not any(error.attribute.steps for error in errors):
            raise CannotAnswer(f"the provider fails without its settings ({errors[0].summary})")
        return reply

    def _approximate(self, name: str, why: str) -> None:
        self.world.note_approximation(self.address, name, why)

    async def _with_returns(
        self, name: str, shape: Shape, value: dict[str, Any], config: Any, *, settled: bool = False
    ) -> tuple[dict[str, Any], Mapping[str, Any]]:
        """Apply the test's `returns()` rule. Gives the new value, and what the rule gave. Raises UsageError."""
        try:
            given = await self.world.returns.values_for(self.address, name, shape, value)
            if not given:
                return dict(value), given
            check_rule(shape, given)
            return overlay(shape, value, config, given, settled=settled), given
        except UsageError as error:
            raise UsageError(f'returns("{name}"): {error}') from None

    @property
    def _finder(self) -> Finder:
        return Finder(self.real, self.world, self.settings)

    async def _parts_of_id(self, name: str, id: str) -> dict[str, str]:
        """The attributes that the provider reads out of an import's id. Raises UsageError if it refuses the id."""
        with swallowed(CannotAnswer):
            request = messages.make_request(methods.IMPORT, type_name=name, id=id)
            reply = await self._ask(methods.IMPORT, request, await self.setup())
            if error := messages.error_in(methods.IMPORT, reply):
                raise UsageError(error)
            if imported := messages.read_reply(methods.IMPORT, reply).objects:
                texts = {
                    key: text for key, text in typed_values.decode(imported[0].state).items() if isinstance(text, str)
                }
                return {key: text for key, text in texts.items() if key != "id" and text and text in id}
        return {}

    async def _shared_with(self, name: str, made: MockObject, shape: Shape, value: dict[str, Any]) -> dict[str, Any]:
        """The attributes of a resource that the data source of the same name has too, and is waiting for."""
        members, shared = (await self.real.schema(name)).shape.members, {}
        for key in members.keys() & {key for key, part in value.items() if typed_values.is_unknown(part)}:
            with swallowed(UsageError):
                held = plain_values.plain(mock_values.to_plain(members[key], made.value[key]))
                if held is not None:
                    shared[key] = mock_values.from_plain(shape.members[key], held, lambda _: mock_values.UNKNOWN)
        return shared

    async def _invent(self, name: str, shape: Shape, value: dict[str, Any], seed: bytes) -> dict[str, Any]:
        forms: dict[str, str] = {}
        for attribute in set(awaited(shape, value)):
            for kind in self.real.cloud.types_named_by(name.rpartition(".")[2], attribute):
                forms[attribute] = forms.get(attribute) or await self._id_form(kind)
        return Invention(self.real.cloud, name, shape, value, self.settings, seed, forms).whole()

    async def _allowed_instead(self, name: str, invented: Mapping[str, Any]) -> dict[str, str]:
        """What should replace the texts that were invented for a data source, where the resource `name` refuses them.

        Only the provider knows the values that an attribute such as `sku` takes. It matters because stacks often
        configure one object like another that they have looked up.
        """
        with swallowed(KeyError, CannotAnswer):
            members = (await self.real.schema(name)).shape.members
            settable = {key for key, member in members.items() if member.settable and not member.block}
            texts = {
                key: text
                for key, text in invented.items()
                if key in settable and members[key].kind == "string" and isinstance(text, str)
            }
            if texts:
                config = {
                    key: mock_values.UNKNOWN if key in settable else member.blank() for key, member in members.items()
                }
                request = messages.make_request(_VALIDATE, type_name=name, config=typed_values.encode(config | texts))
                errors = messages.errors_of(messages.read_reply(_VALIDATE, await self.real.ask(_VALIDATE, request)))
                said = {step.attribute: f"{e.summary} {e.detail}" for e in errors for step in e.attribute.steps[:1]}
                return {key: choice for key in texts if (choice := first_choice(said.get(key, "")))}
        return {}

    async def _id_form(self, name: str) -> str:
        """Asked to import a bad id, some providers say what a good one looks like."""
        learn, forms = self.real.cloud.learn_id_form, self.real.id_forms

        async def complaint(id: str) -> str:
            request = messages.make_request(methods.IMPORT, type_name=name, id=id)
            with swallowed(CannotAnswer):
                reply = await self.real.ask(methods.IMPORT, request, await self.setup())
                return messages.error_in(methods.IMPORT, reply) or ""
            return ""

        if learn and name not in forms:
            forms[name] = await learn(complaint)
        return forms.get(name, "")
