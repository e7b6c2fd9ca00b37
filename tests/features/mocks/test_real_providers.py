import asyncio
from types import SimpleNamespace

from pytest_tfharness.features.mocks import real_providers
from pytest_tfharness.features.mocks.real_providers import RealProvider, Setup
from pytest_tfharness.relay import messages, methods
from pytest_tfharness.relay.wire.rpc import RpcReply


def test_a_validation_that_could_read_one_workspaces_files_is_not_given_to_another(tmp_path, monkeypatch):
    async def answer(self, method, request, setup):
        return RpcReply(b"found the file" if setup.cwd else b"no such file")

    monkeypatch.setattr(RealProvider, "_ask_anew", answer)
    provider = RealProvider(None, None, None)

    replies = [asyncio.run(provider.ask("ValidateResourceConfig", b"it", Setup(cwd=cwd))) for cwd in (tmp_path, None)]

    assert [reply.message for reply in replies] == [b"found the file", b"no such file"]


def test_a_provider_that_never_finishes_starting_is_given_up(monkeypatch):
    async def start():
        silent = SimpleNamespace(up=asyncio.Event(), ask=lambda method, request: asyncio.Event().wait())
        silent.up.set()
        return await real_providers._configure(silent, b"")

    monkeypatch.setattr(real_providers, "_TIMEOUT_SECONDS", 0)

    assert "cannot be mocked" in messages.error_in(methods.CONFIGURE, asyncio.run(start()))
