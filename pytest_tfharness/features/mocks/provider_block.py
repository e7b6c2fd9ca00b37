"""One provider block under a mock: the settings that it keeps, and the real provider that is asked in its name."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from pytest_tfharness.debug import swallowed
from pytest_tfharness.features.mocks import mock_values
from pytest_tfharness.features.mocks.clouds import Cloud
from pytest_tfharness.features.mocks.invention import Invention, awaited
from pytest_tfharness.features.mocks.proposals import Object
from pytest_tfharness.features.mocks.real_providers import RealProvider, Setup, folder_needed
from pytest_tfharness.features.mocks.refusals import CallsOut, CannotAnswer, WantsSettings
from pytest_tfharness.features.mocks.returns import check_rule
from pytest_tfharness.features.mocks.world import MockCommand, MockWorld
from pytest_tfharness.model.errors import UsageError
from pytest_tfharness.model.secrets import suggests_secret
from pytest_tfharness.relay import messages, methods, typed_values
from pytest_tfharness.relay.shapes import Shape
from pytest_tfharness.relay.wire.rpc import RpcReply

# Providers put it in their user agent, and a few compare it with 0.12.
_ENGINE_VERSION = "1.11.0"


@dataclass(frozen=True)
class ProviderBlock:
    address: str
    version: str
    real: RealProvider
    world: MockWorld
    cwd: Path
    settings: dict[str, Any]
    command: MockCommand = field(default_factory=MockCommand)

    @property
    def cloud(self) -> Cloud:
        return self.real.cloud

    @property
    def packed_settings(self) -> bytes:
        return msgspec.msgpack.encode(self.settings, order="sorted")

    async def logged_in(self, block: Mapping[str, Any]) -> ProviderBlock:
        """With the account that the user's block or the test's rule chooses. Raises UsageError."""
        if not (login := self.cloud.login):
            return self
        given = await self._rule_for(login.data_source, {})
        ruled = {setting: given[name] for name, setting in login.settings.items() if given.get(name)}
        settings = self.settings | login.choose(block, ruled)
        for setting, (source, attribute, arguments) in login.details.items():
            # A rule that is a function may not expect a lookup that the stack never makes.
            if attribute in self.world.returns.attributes.get((self.address, source), ()):
                ours = {name: settings[key] for name, key in arguments.items()}
                given = await self._rule_for(source, ours)
                if given.get(attribute) and all(given.get(name, text) == text for name, text in ours.items()):
                    settings[setting] = given[attribute]
        return replace(self, settings=settings)

    async def validate(self, block: Mapping[str, Any]) -> RpcReply:
        """The real provider's verdict on the user's block, whose credentials it is not shown."""
        shape = await self.shape("")
        if not mock_values.without_blanks(shape, block):
            return RpcReply()
        shown = _for_validation(shape, block)
        request = messages.make_request(methods.VALIDATE, config=typed_values.encode(shown))
        with swallowed(CannotAnswer):
            reply = await self.real.ask(methods.VALIDATE, request, Setup(cwd=folder_needed(shown, self.cwd)))
            diagnostics = messages.read_reply(methods.VALIDATE, reply).diagnostics
            return messages.make_reply(methods.VALIDATE, diagnostics=diagnostics)
        return RpcReply()

    async def shape(self, name: str) -> Shape:
        """Raises KeyError if the provider has no such type."""
        return (await self.real.schema(name)).shape

    async def setup(self, config: Any = None, settings: bytes = b"") -> Setup:
        """How the real provider's process must be set up for a call about `config`, perhaps under other `settings`."""
        settings, requests = settings or self.packed_settings, self.real.configure_requests
        if settings not in requests:
            requests[settings] = await self._configure_request(msgspec.msgpack.decode(settings))
        return Setup(requests[settings], folder_needed(config, self.cwd))

    async def ask(self, method: str, request: bytes, setup: Setup) -> RpcReply:
        """Raises CannotAnswer for an error that is no fault of the configuration."""
        reply = await self.real.ask(method, request, setup)
        if (blocked := self.cloud.blocked_error) and blocked in (said := messages.error_in(method, reply) or ""):
            raise CallsOut(said)
        # If a provider that has no settings fails without naming an attribute, it may want some.
        errors = [] if setup.configure else messages.errors_of(messages.read_reply(method, reply))
        if errors and not any(error.attribute.steps for error in errors):
            raise WantsSettings(errors[0].summary, reply)
        return reply

    def approximate(self, name: str, why: str) -> None:
        self.world.note_approximation(self.address, name, why)

    async def ruling(self, name: str, shape: Shape, value: Object) -> Mapping[str, Any]:
        """What the test's `returns()` rule gives for that object. Raises UsageError."""
        try:
            given = await self.world.returns.values_for(self.address, name, shape, value)
            if given:
                check_rule(shape, given)
        except UsageError as error:
            raise UsageError(f'returns("{name}"): {error}') from None
        return given

    async def invention(self, name: str, shape: Shape, value: Object, seed: bytes, updates: int = 0) -> Invention:
        forms: dict[str, str] = {}
        for attribute in set(awaited(shape, value)) if self.cloud.learn_id_form else ():
            for kind in self.cloud.types_named_by(name.rpartition(".")[2], attribute):
                forms[attribute] = forms.get(attribute) or await self._id_form(kind)
        objects = self.world.ever_had
        return Invention(self.cloud, name, shape, value, self.settings, seed, forms, objects, updates, self.cwd)

    async def _rule_for(self, source: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        # A provider can be too old to have that data source.
        with swallowed(KeyError):
            shape = await self.shape(source)
            config = {name: arguments.get(name, member.blank()) for name, member in shape.members.items()}
            return await self.ruling(source, shape, mock_values.awaiting_computed(shape, config))
        return {}

    async def _configure_request(self, settings: Mapping[str, Any]) -> bytes:
        """What the real provider is told in place of the user's block, which may hold credentials and endpoints."""
        if self.cloud.dummies is None:
            return b""
        shape = await self.shape("")
        dummies = {name: value for name, value in self.cloud.dummies.items() if name in shape.members}
        block = mock_values.from_plain(shape, dummies, Shape.blank)
        block |= {name: value for name, value in settings.items() if name in shape.members and name not in dummies}
        config = typed_values.encode(block)
        return messages.make_request(methods.CONFIGURE, engine_version=_ENGINE_VERSION, config=config)

    async def _id_form(self, name: str) -> str:
        """Asked to import a bad id, some providers say what a good one looks like."""
        learn, forms = self.cloud.learn_id_form, self.real.id_forms

        async def complaint(id: str) -> str:
            request = messages.make_request(methods.IMPORT, type_name=name, id=id)
            with swallowed(CannotAnswer):
                reply = await self.real.ask(methods.IMPORT, request, await self.setup())
                return messages.error_in(methods.IMPORT, reply) or ""
            return ""

        if learn and name not in forms:
            forms[name] = await learn(complaint)
        return forms.get(name, "")


def _for_validation(shape: Shape, value: Any) -> Any:
    """A mock needs no credential and no address, so those are unknown, whether they are given or missing."""
    if shape.kind != "object" or not isinstance(value, dict):
        return mock_values.reshaped(shape, value, lambda _, inner, part: _for_validation(inner, part))
    shown = {}
    for name, member in shape.members.items():
        part = value.get(name, member.blank())
        is_secret = member.sensitive or (member.kind == "string" and (suggests_secret(name) or "credentials" in name))
        hidden = member.required if part is None else is_secret
        shown[name] = mock_values.UNKNOWN if hidden else _for_validation(member, part)
    return shown
