"""Which engine a test runs on, and the marker that skips it on others or under a mock."""

from __future__ import annotations

import pytest

from pytest_tfharness.engine.discovery import find_engine
from pytest_tfharness.engine.home import Home
from pytest_tfharness.model.choices import mock_names
from pytest_tfharness.model.engine import Engine
from pytest_tfharness.model.errors import UsageError, suggest
from pytest_tfharness.testrun import options
from pytest_tfharness.testrun.setup import setup_of
from pytest_tfharness.testrun.tracebacks import skip_test

_NAMES = {"terraform": "terraform", "opentofu": "opentofu", "tofu": "opentofu"}
# The engine of an item that is no Python test, and so has no `tf` parameter to name it.
SPEC = pytest.StashKey[str]()


class Engines:
    def __init__(self, config: pytest.Config, home: Home) -> None:
        self._specs: list[str | None] = [*options.engines(config)] or [None]
        self._home = home
        self._opt_outs = setup_of(config).opt_outs
        self._mock = ",".join(mock_names(options.choices(config)))
        self._found: dict[str | None, Engine | str] = {}

    def get(self, spec: object) -> Engine:
        key = str(spec) if spec else self._specs[0]
        if key not in self._found:
            try:
                self._found[key] = find_engine(key, self._home)[0]
            except UsageError as error:
                self._found[key] = str(error)
        if isinstance(found := self._found[key], str):
            raise UsageError(found)
        return found

    def of(self, item: pytest.Item) -> Engine:
        return self.get(item.callspec.params.get("tf") if hasattr(item, "callspec") else item.stash.get(SPEC, None))

    def header(self) -> str:
        described = []
        for spec in self._specs:
            try:
                described.append(str(self.get(spec)))
            except UsageError:
                described.append(f"{spec or 'engine'} not usable")
        return f"tfharness: {', '.join(described)}" + (f"; mocking {self._mock}" if self._mock else "")

    def gate(self, item: pytest.Item) -> None:
        for mark in item.iter_markers("tfharness"):
            if mark.args:
                raise UsageError('the tfharness marker takes keywords, as in tfharness(terraform=">=1.5").')
            for name, wanted in mark.kwargs.items():
                if name == "mock":
                    self._gate_mock(wanted)
                    continue
                if name in self._opt_outs:
                    if wanted is not False:
                        raise UsageError(f"the tfharness marker takes only {name}=False. {self._opt_outs[name]}")
                    continue
                if name not in _NAMES:
                    hint = suggest(name, [*_NAMES, "mock", *self._opt_outs])
                    raise UsageError(f'the tfharness marker has no argument "{name}".{hint}')
                engine = self.of(item)
                if not _allows(wanted, engine.version) and engine.name == _NAMES[name]:
                    reason = f"needs {name} {wanted}, and this is {engine.version}" if wanted else f"not for {name}"
                    skip_test(reason)

    def _gate_mock(self, wanted: object) -> None:
        if wanted is not False:
            raise UsageError(
                "the tfharness marker takes only mock=False. To mock a provider, use tf.workspace(mock=...)."
            )
        if self._mock:
            skip_test(f"needs real providers, and --tfh-mock is {self._mock}")


def _allows(wanted: object, version: str) -> bool:
    if isinstance(wanted, bool):
        return wanted
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return SpecifierSet(str(wanted)).contains(version.partition("-")[0])
    except InvalidSpecifier:
        raise UsageError(f'the tfharness marker takes False or a range such as ">=1.5,<2", not {wanted!r}.') from None
