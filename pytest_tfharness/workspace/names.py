"""What a workspace's stack and providers could hold, for telling an empty selection from a misspelt one."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping

from pytest_tfharness.config.declared import declared_in
from pytest_tfharness.debug import swallowed
from pytest_tfharness.model.addresses import without_keys
from pytest_tfharness.model.errors import HarnessError
from pytest_tfharness.model.selection import Names
from pytest_tfharness.model.values import json_document
from pytest_tfharness.workspace.runner import Runner

_BUILT_IN = {"terraform.io/builtin/terraform": ("terraform_data", "terraform_remote_state")}
# The types of each provider's binary, by its key, for all the workspaces of this process.
_by_binary: dict[str, frozenset[str]] = {}


class StackNames(Names):
    """It does nothing until a selection has come up empty."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._from_engine: dict[str, frozenset[str]] = {}

    def blocks(self) -> Collection[str] | None:
        declared = declared_in(self._runner.copy.configuration())
        return None if declared.unread else declared.blocks | set(map(without_keys, self._runner.state.met.copy()))

    def types_with_prefix(self, prefix: str) -> Mapping[str, Collection[str]]:
        if prefix == "terraform":
            return _BUILT_IN
        configuration = self._runner.copy.configuration()
        found = {}
        for address, local_names in configuration.providers.items():
            # The types of google-beta start with "google".
            words = [*local_names, address.rpartition("/")[2], *configuration.types.get(address, ())]
            if prefix in (re.split("[-_]", word.rpartition(".")[2])[0] for word in words):
                found[address] = self._types_of(address)
        return found if all(found.values()) else {}

    def _types_of(self, address: str) -> frozenset[str]:
        """Empty if they cannot be had. The relay has usually stored the schema. Otherwise the engine is asked."""
        from pytest_tfharness.relay.processes.launch import binary_key
        from pytest_tfharness.relay.processes.schema_cache import SchemaCache

        if not (binary := self._runner.copy.provider_binaries().get(address)):
            return self._ask_engine(address)
        if not _by_binary.get(key := binary_key(binary)):
            stored = SchemaCache(self._runner.state.session.group.home.schemas).type_names(key)
            _by_binary[key] = stored or self._ask_engine(address)
        return _by_binary[key]

    def _ask_engine(self, address: str) -> frozenset[str]:
        runner = self._runner
        if address not in self._from_engine and not runner.state.fate:
            with swallowed(HarnessError):
                command = runner.prepare(["providers", "schema", "-json"], runner.variables.last_applied(), None)
                printed = runner.start(command, internal=True).finish().result.stdout
                schemas = json.loads(json_document(printed, "format_version") or "{}").get("provider_schemas") or {}
                for provider, schema in schemas.items():
                    kinds = (schema.get(kind) or () for kind in ("resource_schemas", "data_source_schemas"))
                    self._from_engine[provider] = frozenset(name for names in kinds for name in names)
        return self._from_engine.get(address, frozenset())
